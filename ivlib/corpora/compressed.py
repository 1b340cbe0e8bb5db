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
STARTS = {b"OggS": rb"OggS\0\x02", b"fLaC": rb"fLaC[\0\x80]\0\0\x22", b"RIFF": rb"RIFF....WAVE"}
MP3_BYTES = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0f]....(....)", re.DOTALL)  # the size that an encoder states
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
    starts = [found.start() for found in re.finditer(STARTS[data[:4]], data, re.DOTALL)] if data[:4] in STARTS else []
    starts = [start for before, start in pairwise(starts) if start - before > 256]  # a nearer one is another track
    return [data[start:stop] for start, stop in pairwise([0, *starts, len(data)])]


def _survey(link: bytes) -> tuple[int, int, float]:
    with _opened(link) as (container, stream):
        rate, channels, kind = stream.codec_context.sample_rate, stream.codec_context.channels, container.format.name
        first = next(packets := container.demux(stream))
        seconds = float(sum(packet.duration or 0 for packet in chain([first], packets)) * stream.time_base)
    if not rate or not channels:
        raise InputError("cannot be decoded as audio (it states no rate, or no channels)")
    if _is_cut(link, kind, first.pos or 0, seconds):
        raise InputError(f"the file is cut short, at {seconds:.2f} s")
    return rate, channels, seconds


def _is_cut(link: bytes, kind: str, start: int, seconds: float) -> bool:
    """FFmpeg reads a cut file without an error. `start` is where its first packet lies."""
    if link[:4] == b"RIFF" and link[start - 8 : start - 4] == b"data":
        return len(link) - start + 1 < int.from_bytes(link[start - 4 : start], "little") < PLACEHOLDER_BYTES
    if kind == "ogg":  # a page has a header of 27 bytes, which ends in its number of sizes
        page = link[link.rfind(b"OggS") :]
        return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    if kind == "mp3":
        return any(found.start() + int.from_bytes(found[1]) > len(link) + 512 for found in MP3_BYTES.finditer(link))
    with _opened(link, seekable=False) as (container, stream):  # so that FFmpeg cannot guess a length from the size
        whole = (container.duration or 0) / av.time_base * (len(container.streams) == 1)
        stated = float(stream.duration * stream.time_base) if stream.duration else whole
        return seconds + SLACK < stated and stated * (stream.codec_context.bit_rate or 0) / 8 < PLACEHOLDER_BYTES


@contextmanager
def _opened(link: bytes, seekable: bool = True) -> Iterator[tuple[Any, Any]]:
    """The container and its first stream of sound. The content tells the format, and the name does not."""
    options, file = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}, io.BytesIO(link)
    try:
        with av.open(
            file if seekable else SimpleNamespace(read=file.read), "r", container_options=options
        ) as container:
            if not container.streams.audio:
                raise InputError("holds no audio")
            if not container.streams.audio[0].codec_context:
                raise InputError("cannot be decoded as audio (FFmpeg does not know its codec)")
            yield container, container.streams.audio[0]
    except av.FFmpegError as error:
        raise InputError(f"cannot be decoded as audio ({error.strerror})") from None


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
    for frame in chain(frames, [None]):
        for block in floats.resample(frame):
            yield np.asarray(block.to_ndarray(), np.float32).reshape(-1, channels)
