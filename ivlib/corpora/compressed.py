"""Audio that needs FFmpeg: what phones, browsers and editors write, and files that were joined or streamed."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby, pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ivlib.errors import InputError

# Containers of sound alone. FFmpeg also knows playlists, which would have it open other files and addresses.
CONTAINERS = "wav,w64,aiff,caf,au,voc,ircam,flac,wv,ape,ogg,mp3,aac,ac3,amr,mov,matroska,asf,avi,mpegts"
STARTS = (
    rb"OggS\0\x02",
    rb"fLaC[\0\x80]\0\0\x22",
    rb"RIFF....WAVE",
    rb"RF64....WAVE",
    rb"FORM....AIF",
    rb"\0\0\0.ftyp",
)
MP3_FRAMES = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x07\x0f](....)", re.DOTALL)  # as an encoder states them
PLACEHOLDER_BYTES = 0x7F000000  # programs that write to a pipe declare about 2 or 4 GiB of audio
SLACK = 0.15  # seconds by which coders' padding and rounding can make a stated length wrong
MOST_LOST = 0.02  # of a file, in packets that do not decode, as the tags between joined MP3 files do not
BLOCK_FRAMES = 1 << 16


def survey(path: str) -> tuple[int, int, float]:
    """The lowest rate, the most channels and the seconds of a file, from its packets. Nothing is decoded."""
    rates, channels, seconds = zip(*map(_survey, _links(path)), strict=True)
    return min(rates), max(channels), sum(seconds)


def runs(path: str, seconds: float) -> Iterator[tuple[int, Iterator[NDArray[np.float32]]]]:
    """The file's stretches of one rate and layout: each one's rate, and its blocks (frames, channels)."""
    for link in _links(path):
        with _opened(link) as (container, stream):
            frames = _frames(container, stream, max(SLACK, MOST_LOST * seconds))
            for (rate, channels, _), run in groupby(frames, _setup):
                yield rate, _blocks(run, channels)


def _links(path: str) -> list[bytes]:
    """The file's bytes, or those of each of the files that were joined to make it."""
    data = Path(path).read_bytes()
    start = next((start for start in STARTS if re.match(start, data, re.DOTALL)), None)
    starts = [found.start() for found in re.finditer(start, data, re.DOTALL)] if start else []
    starts = [start for before, start in pairwise(starts) if start - before > 256]  # a nearer one is another track
    return [data[start:stop] for start, stop in pairwise([0, *starts, len(data)])]


def _survey(link: bytes) -> tuple[int, int, float]:
    with _opened(link) as (container, stream):
        rate, channels, kind = stream.codec_context.sample_rate, stream.codec_context.channels, container.format.name
        start = (first := next(packets := container.demux(stream))).pos or 0
        durations = [packet.duration or 0 for packet in chain([first], packets)]
        seconds, span = (float(ticks * stream.time_base) for ticks in (sum(durations), stream.duration or 0))
    if not rate or not channels:
        raise InputError("cannot be decoded as audio (it states no rate, or no channels)")
    if link[:3] == b"RIF" and link[start - 8 : start - 4] == b"data":  # FFmpeg reads a cut file without an error
        size = int.from_bytes(link[start - 4 : start], "little" if link[:4] == b"RIFF" else "big")
        is_cut = len(link) - start + 1 < size < PLACEHOLDER_BYTES
    elif kind == "ogg":  # a page has a header of 27 bytes, which ends in its number of sizes
        page = link[link.rfind(b"OggS") :].ljust(27, b"\1")
        is_cut = len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]) or seconds + SLACK < (1 - MOST_LOST) * span
    elif kind == "mp3":
        is_cut = len(durations) + 2 < sum(map(int.from_bytes, MP3_FRAMES.findall(link)))
    else:
        is_cut = seconds + SLACK < _stated_seconds(link)
    if is_cut:
        raise InputError(f"the file is cut short or damaged: it has only {seconds:.2f} s")
    return rate, channels, seconds


def _stated_seconds(link: bytes) -> float:
    """The length in the header, or 0. Where it cannot seek, FFmpeg makes no guess from the size."""
    with _opened(link, seekable=False) as (container, stream):
        whole = (container.duration or 0) / av.time_base * (len(container.streams) == 1)
        stated = float(stream.duration * stream.time_base) if stream.duration else whole
        return stated * (stated * (stream.codec_context.bit_rate or 0) / 8 < PLACEHOLDER_BYTES)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(
            f"cannot be decoded as audio: it is of no known kind, or is damaged ({error.strerror})"
        ) from None


@contextmanager
def _opened(link: bytes, seekable: bool = True) -> Iterator[tuple[Any, Any]]:
    """The container and its first stream of sound. The content tells the format, and the name does not."""
    options, file = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}, io.BytesIO(link)
    source = file if seekable else SimpleNamespace(read=file.read)
    with _plain_errors(), av.open(source, "r", container_options=options) as container:
        if not container.streams.audio:
            raise InputError("holds no audio")
        if not container.streams.audio[0].codec_context:
            raise InputError("cannot be decoded as audio (FFmpeg does not know its codec)")
        yield container, container.streams.audio[0]


def _setup(frame: Any) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _frames(container: Any, stream: Any, most_lost: float) -> Iterator[Any]:
    lost = 0.0
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if (lost := lost + float((packet.duration or 0) * stream.time_base)) > most_lost:
                raise


def _blocks(frames: Iterator[Any], channels: int) -> Iterator[NDArray[np.float32]]:
    floats = av.AudioResampler("flt", frame_size=BLOCK_FRAMES)
    with _plain_errors():
        for frame in chain(frames, [None]):
            for block in floats.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(-1, channels)
