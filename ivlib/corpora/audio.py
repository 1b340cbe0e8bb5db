"""Audio files to mono samples. Errors give the cause alone: the caller knows the id and the path."""

import importlib.util
import io
import math
import mmap
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
lazy import desphere

from ivlib.corpora.names import on_disk
from ivlib.errors import InputError
lazy from ivlib.corpora import compressed
lazy from ivlib.corpora.channels import channel

type Samples = NDArray[np.float32]

SUFFIXES = (
    *(".wav", ".flac", ".sph", ".aif", ".aiff", ".aifc", ".caf", ".w64", ".ogg", ".oga", ".opus", ".mp3"),
    *(".m4a", ".m4b", ".aac", ".amr", ".3gp", ".3ga", ".wma", ".webm", ".weba", ".mka", ".mp4"),
)
CHANNELS = ("A", "B")
MISSING = "the file is missing"
BLOCK_FRAMES = 1 << 18
OVERSHOOT_SECONDS = 0.5  # how far a segment may end past its file, as in Kaldi, since lists round their times
PLAIN = re.compile(rb"RIFX|FORM|(?:RIFF|RF64)....WAVE.*?fmt ....(?:[\x01\x03\x06\x07\x38\x40]\x00|\xfe\xff)", re.DOTALL)
UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a FLAC file that was written to a pipe
LOUDEST = 1e12  # far past any float file that is scaled as integers; more would overflow the powers
CANCELLED = 0.2  # the energy of the channels' sum over the sum of their energies; unrelated channels give 1


class Recording(NamedTuple):
    """A stretch of an audio file, in seconds. An `end` of infinity, or Kaldi's -1, is the end of the file."""

    id: str
    path: str
    channel: str = ""  # "A", "B", or "" to mix down
    start: float = 0.0
    end: float = math.inf
    microphone: str = ""  # a simulated channel of `channels`


RECORDING_COLUMNS = ("id", "path", "channel", "start", "end", "copy_channel")  # of a manifest


def recordings(manifest: Any) -> list[Recording]:
    """What `load` needs of each row of a manifest."""
    ids, paths, *others = (manifest[name].tolist() for name in RECORDING_COLUMNS)
    return list(map(Recording, ids, map(on_disk, paths), *others, strict=True))


def holds_vectors(manifest: Any) -> bool:
    """Whether a manifest has stored vectors, one in each cell of its column `vector`, in the place of audio."""
    return "vector" in manifest and not isinstance(next(iter(manifest["vector"]), ""), str)


class Header(NamedTuple):
    """The file's sampling rate, and the length of the chosen segment."""

    rate: int
    seconds: float


class _Layout(NamedTuple):
    rate: int
    channels: int
    frames: int
    coding: str  # "plain", "sphere" or "shorten", which soundfile reads, or "compressed"


def probe(recording: Recording) -> Header:
    """Check a recording against its file, without decoding it."""
    with _plain_errors():
        layout = _layout(recording.path, _state(recording.path))
    first, last = _span(recording, layout)
    return Header(layout.rate, (last - first) / layout.rate)


def has_sides(path: str) -> bool:
    """Whether a file has two channels or more. One that cannot be read will be reported when it is needed."""
    path = on_disk(path)
    with suppress(InputError), _plain_errors():
        return _layout(path, _state(path)).channels > 1
    return False


def load(recording: Recording, rate: int) -> Samples:
    """Mono samples at `rate`, through the recording's microphone if it has one."""
    with _plain_errors():
        samples = _decode(recording, rate, _state(recording.path))
    if not recording.microphone:
        return samples
    occasion = f"{os.path.basename(recording.path)} {recording.start:g}"
    return channel(recording.microphone, rate).record(samples, occasion)


def _decode(recording: Recording, rate: int, state: object) -> Samples:
    layout = _layout(recording.path, state)
    first, last = _span(recording, layout)
    if layout.coding != "compressed" or (first, last) == (0, layout.frames):
        return _mono(recording, rate, layout, first, last)
    whole = _whole(Recording("", recording.path, recording.channel), rate, layout, state)
    return whole[round(first * rate / layout.rate) : round(last * rate / layout.rate)].copy()


@lru_cache(maxsize=2)  # a compressed file cannot be sought exactly, and its segments are read in a row
def _whole(recording: Recording, rate: int, layout: _Layout, state: object) -> Samples:
    return _mono(recording, rate, layout, 0, layout.frames)


def _mono(recording: Recording, rate: int, layout: _Layout, first: int, last: int) -> Samples:
    """Memory stays near the size of the result. Where the channels would cancel, the first is read."""
    if layout.coding == "compressed":
        runs: Iterable[tuple[int, Iterator[Samples]]] = compressed.runs(recording.path, last / layout.rate)
    else:
        runs = [(layout.rate, _plain_blocks(recording.path, layout, first, last))]
    samples, energies = bytearray(), np.zeros(2)
    for its_rate, blocks in runs:
        mixed = (_mixed(block, recording.channel, energies) for block in blocks)
        for block in mixed if its_rate == rate else _resampled(mixed, its_rate, rate):
            samples += block.data
    if energies[0] < CANCELLED * energies[1]:
        return _mono(recording._replace(channel="A"), rate, layout, first, last)
    if not samples:
        raise InputError("holds no audio")
    return np.frombuffer(samples, np.float32)


def _mixed(block: Samples, channel: str, energies: NDArray[np.float64]) -> Samples:
    """One channel of a block (frames, channels), or their mean, which adds to the two `energies` of CANCELLED."""
    if channel or block.shape[1] == 1:
        mono = np.ascontiguousarray(block[:, CHANNELS.index(channel) if block.shape[1] > 1 else 0])
    else:
        mono = sum(block.T[1:], block.T[0])  # far faster than a sum over the short axis
        energies += np.vdot(mono, mono), np.vdot(block, block)
        mono /= block.shape[1]
    if not np.abs(mono).max(initial=0) <= LOUDEST:
        raise InputError(f"holds NaN samples, or ones beyond {LOUDEST:g}")
    return mono


def _plain_blocks(path: str, layout: _Layout, first: int, last: int) -> Iterator[Samples]:
    with open(path, "rb") as file:
        source = io.BytesIO(_unshorten(file.read())) if layout.coding == "shorten" else file.fileno()
        with soundfile.SoundFile(source, closefd=False) as stream:
            if first:
                stream.seek(first)
            stream.seekable = lambda: False  # or soundfile would seek after each read, which is slow in FLAC
            for position in range(first, last, BLOCK_FRAMES):
                wanted = min(BLOCK_FRAMES, last - position)
                if stream.subtype == "PCM_16":  # NumPy converts several times faster than libsndfile
                    block = stream.read(wanted, "int16", always_2d=True) * np.float32(2**-15)
                else:
                    block = stream.read(wanted, "float32", always_2d=True)
                if len(block) < wanted:
                    raise InputError(f"the file is cut short, at {(position + len(block)) / layout.rate:.2f} s")
                yield block


def _state(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=2**15)
def _layout(path: str, state: object) -> _Layout:
    """soundfile takes SPHERE, and one whole FLAC, AIFF or plain WAV that states its length. FFmpeg takes the rest."""
    if not os.path.getsize(path):
        raise InputError("the file is empty")
    with open(path, "rb", buffering=0) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if (head := data[: 1 << 13]).startswith(b"NIST_1A"):
            return _sphere_layout(head.partition(b"end_head")[0], len(data))
        end = 8 + int.from_bytes(
            head[20:28] if head.startswith(b"RF64") else head[4:8],
            "big" if head[:4] in (b"RIFX", b"FORM") else "little",
        )
        is_plain = PLAIN.match(head) and end <= len(data) and head[:4] not in data[end : end + 5]
        if is_plain or (head.startswith(b"fLaC") and data.find(b"fLaC", 4) < 0):
            with soundfile.SoundFile(file.fileno(), closefd=False) as stream:
                if 0 < stream.frames < UNKNOWN_FRAMES:
                    return _Layout(stream.samplerate, stream.channels, stream.frames, "plain")
    if path.lower().endswith((".raw", ".pcm")):
        raise InputError("raw audio has no header to give its rate; convert it to WAV")
    rate, channels, seconds = compressed.survey(path)
    return _Layout(rate, channels, round(seconds * rate), "compressed")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(MISSING) from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})") from None
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot be decoded as audio ({error.error_string.rstrip('.')})") from None


def _sphere_layout(header: bytes, size: int) -> _Layout:
    """What a SPHERE header declares. libsndfile ignores the declared length."""
    fields = {name: int(value) for name, value in re.findall(rb"(\w+) +-[ir] +(\d+)", header)}
    rate, channels = fields.get(b"sample_rate"), fields.get(b"channel_count")
    if not rate or not channels:
        raise InputError("the SPHERE header lacks the sample rate or the channel count")
    if (shorten := b"embedded-shorten" in header) and not importlib.util.find_spec("desphere"):
        raise InputError("shorten-coded SPHERE needs the desphere package: pip install desphere")
    frames = fields.get(b"sample_count") or (size - 1024) // channels // (fields.get(b"sample_n_bytes") or 2)
    return _Layout(rate, channels, frames, "shorten" if shorten else "sphere")


@lru_cache(maxsize=2)  # decoding is slow and cannot seek, and a list names a call's sides and segments in a row
def _unshorten(sphere: bytes) -> bytes:
    try:
        return bytes(desphere.transcode_bytes(sphere))
    except desphere.DesphereError as error:
        raise InputError(f"cannot be decoded as audio ({error})") from None


def _span(recording: Recording, layout: _Layout) -> tuple[int, int]:
    """The segment's first frame and the one after its last, once the channel and the times are checked."""
    if recording.channel not in ("", *CHANNELS[: layout.channels]):
        raise InputError(f"has no channel {recording.channel}: the file has {layout.channels} channel(s)")
    if layout.coding in ("sphere", "shorten") and layout.channels > 1 and not recording.channel:
        raise InputError("a SPHERE file's channels are the two sides of a call; choose channel A or B")
    if not layout.frames:
        raise InputError("holds no audio")
    seconds = layout.frames / layout.rate
    start, end = recording.start, seconds if recording.end in (-1, math.inf) else recording.end
    if start >= seconds or end >= seconds + OVERSHOOT_SECONDS:
        raise InputError(f"the segment from {start:g} to {end:g} s runs past the end of the file, at {seconds:.2f} s")
    if not 0 <= start < end:
        raise InputError(f"the segment from {start:g} to {end:g} s must start at 0 or later, and before its end")
    return round(start * layout.rate), min(round(end * layout.rate), layout.frames)


def _resampled(blocks: Iterator[Samples], source: float, target: int) -> Iterator[Samples]:
    resampler = soxr.ResampleStream(source, target, 1)
    for block in blocks:
        yield resampler.resample_chunk(block)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
