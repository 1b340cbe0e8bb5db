"""From audio files to features in the store, in chunks, with every bad recording reported."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ivlib.corpora.audio import Header, Recording, load, probe
from ivlib.errors import MAX_RECORDING_HOURS, MIN_SPEECH_FRAMES, InputError
from ivlib.numerics.arrays import Floats, Integers
from ivlib.numerics.features import FrontEnd
from ivlib.system import store
from ivlib.system.runner import Runner

CHUNK_RECORDINGS = 128
CHUNK_SECONDS = 2 * 3600
STEP = 1 / 256  # features are stored as 16-bit multiples of this

log = logging.getLogger(__name__)


class BadRecordingsError(InputError):
    """Recordings that cannot be used, each with its cause."""

    def __init__(self, faults: dict[Recording, str]) -> None:
        self.faults = faults
        names = (item.path if item.path.endswith(item.id) else f"{item.id} ({item.path})" for item in faults)
        lines = "\n".join(f"  {name}: {cause}" for name, cause in zip(names, faults.values(), strict=True))
        super().__init__(f"{len(faults)} bad recording{'s' * (len(faults) > 1)}:\n{lines}")


class Chunk(NamedTuple):
    """An entry of features, and the rows and ids of its usable recordings."""

    path: Path
    rows: tuple[int, ...]
    ids: tuple[str, ...]

    @property
    def key(self) -> tuple[str, tuple[int, ...]]:
        return store.key(self.path), self.rows

    def spans(self) -> list[tuple[int, int]]:
        """Where each usable recording starts and stops among the chunk's frames."""
        offsets = store.read(self.path, "offsets").tolist()
        return [(offsets[row], offsets[row + 1]) for row in self.rows]


@dataclass(frozen=True)
class Speech:
    """The stored features of a list of recordings. `ids` and `frames` cover the usable ones, in the list's order."""

    front_end: FrontEnd
    chunks: list[Chunk]
    ids: list[str]
    frames: Integers

    def only(self, ids: set[str]) -> "Speech":
        """The same speech, with just these recordings."""
        kept = ([pair for pair in zip(chunk.rows, chunk.ids, strict=True) if pair[1] in ids] for chunk in self.chunks)
        chunks = [
            Chunk(chunk.path, *zip(*pairs, strict=True))
            for chunk, pairs in zip(self.chunks, kept, strict=True)
            if pairs
        ]
        rows = [row for row, name in enumerate(self.ids) if name in ids]
        return Speech(self.front_end, chunks, [self.ids[row] for row in rows], self.frames[rows])

    def mean_cepstra(self) -> Floats:
        """The means that the front end keeps, shape (recordings, kept_means)."""
        return self.in_order([store.read(chunk.path, "means")[list(chunk.rows)] for chunk in self.chunks])

    def in_order(self, by_chunk: Sequence[Floats]) -> Floats:
        """Join arrays that have a row for each recording of a chunk into one, in the order of `ids`."""
        position = {name: row for row, name in enumerate(name for chunk in self.chunks for name in chunk.ids)}
        return np.concatenate(by_chunk)[[position[name] for name in self.ids]]


def probe_all(recordings: Sequence[Recording]) -> tuple[dict[Recording, Header], dict[Recording, str]]:
    """The header of each readable recording, and the fault of each other one."""
    headers, faults = {}, {}
    for recording in recordings:
        try:
            headers[recording] = probe(recording)
        except InputError as error:
            faults[recording] = str(error)
    return headers, faults


def header_fault(header: Header, rate: int) -> str:
    """Why a model at `rate` cannot take a recording, or "" if it can."""
    if header.seconds > MAX_RECORDING_HOURS * 3600:
        return f"lasts {header.seconds / 3600:.1f} hours, past the limit of {MAX_RECORDING_HOURS}; cut it into segments"
    if header.rate < rate:
        remedy = "; train a model with --rate 8000" if header.rate >= 8000 else ""
        return f"sampled at {header.rate} Hz, below the model's {rate} Hz{remedy}"
    return ""


def length_fault(frames: int, n_partitions: int) -> str:
    """Why so few speech frames will not do, or "" if they will."""
    if frames == 0:
        return "no speech found: it is silent, or too short"
    if frames < MIN_SPEECH_FRAMES:
        return f"too little speech: {frames} frames, and {MIN_SPEECH_FRAMES} are needed"
    return f"too little speech: {frames} frames cannot be cut into {n_partitions} parts" * (frames < n_partitions)


def read_features(recording: Recording, front_end: FrontEnd) -> tuple[Integers, Floats]:
    """A recording's features as they are stored, shape (T, D), and its kept means. `restore` gives floats again."""
    frames, means = front_end.features_and_means(load(recording, front_end.rate))
    frames *= 1 / STEP
    return np.clip(np.rint(frames, out=frames), -32767, 32767, out=frames).astype(np.int16), means


def restore(stored: Integers) -> Floats:
    return stored * np.float32(STEP)


def prepare(
    recordings: Sequence[Recording],
    front_end: FrontEnd,
    runner: Runner,
    *,
    n_partitions: int = 1,
    skip_bad: bool = False,
    probed: tuple[dict[Recording, Header], dict[Recording, str]] | None = None,
) -> Speech:
    """Put the features of recordings, whose ids differ, in the store. `probed` is `probe_all`'s result, if at hand.

    Bad recordings raise one error that lists them all, unless `skip_bad` is set and some are good.
    """
    headers, unreadable = probed or probe_all(recordings)
    faults = unreadable | {item: fault for item in headers if (fault := header_fault(headers[item], front_end.rate))}
    if not skip_bad and any(header.seconds > MAX_RECORDING_HOURS * 3600 for header in headers.values()):
        raise BadRecordingsError(faults)
    groups = list(_cut(sorted(item for item in headers if item not in faults), headers))
    tasks = [(store.entry("features", front_end, [(item, _stamp(item)) for item in group]), group) for group in groups]
    list(runner.map(partial(_store_features, front_end), [task for task in tasks if not task[0].exists()], "Features"))

    chunks, frames = [], {}
    for path, group in tasks:
        counts, causes = np.diff(store.read(path, "offsets")).tolist(), store.read(path, "faults").tolist()
        for item, count, cause in zip(group, counts, causes, strict=True):
            if fault := cause or length_fault(count, n_partitions):
                faults[item] = fault
            else:
                frames[item.id] = count
        if rows := tuple(row for row, item in enumerate(group) if item not in faults):
            chunks.append(Chunk(path, rows, tuple(group[row].id for row in rows)))
    faults = {item: faults[item] for item in recordings if item in faults}
    if faults and not (skip_bad and chunks):
        raise BadRecordingsError(faults)
    if faults:
        log.warning("Skipping %s", BadRecordingsError(faults))
    ids = [item.id for item in recordings if item not in faults]
    return Speech(front_end, chunks, ids, np.array([frames[name] for name in ids]))


def _cut(recordings: list[Recording], headers: dict[Recording, Header]) -> Iterator[list[Recording]]:
    group: list[Recording] = []
    seconds = 0.0
    for recording in recordings:
        if group and (len(group) == CHUNK_RECORDINGS or seconds + headers[recording].seconds > CHUNK_SECONDS):
            yield group
            group, seconds = [], 0.0
        group.append(recording)
        seconds += headers[recording].seconds
    if group:
        yield group


def _stamp(recording: Recording) -> tuple[int, int, int]:
    status = os.stat(recording.path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _store_features(front_end: FrontEnd, task: tuple[Path, list[Recording]]) -> None:
    path, recordings = task

    def compute() -> store.Arrays:
        frames: list[Integers] = [np.empty((0, front_end.dimension), np.int16)] * len(recordings)
        means, faults = np.zeros((len(recordings), front_end.kept_means), np.float32), [""] * len(recordings)
        for row, recording in enumerate(recordings):
            try:
                frames[row], means[row] = read_features(recording, front_end)
            except InputError as error:
                if isinstance(error.__context__, OSError):  # it may pass, so it must not be stored
                    raise InputError(f"{recording.path}: {error}") from None
                faults[row] = str(error)
        offsets = np.cumsum([0, *map(len, frames)])
        return {"frames": np.concatenate(frames), "offsets": offsets, "means": means, "faults": np.array(faults)}

    store.ensure(path, compute)
