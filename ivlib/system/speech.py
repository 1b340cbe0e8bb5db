"""From audio files to features in the store. Each recording has an entry of its own, whatever lists it is on."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ivlib.corpora.audio import Header, Recording, probe, recordings
from ivlib.corpora.names import on_disk
from ivlib.errors import MAX_RECORDING_HOURS, MIN_SPEECH_FRAMES, InputError
from ivlib.files import bundled
from ivlib.numerics.arrays import Integers, Mask
from ivlib.numerics.effects import Effect
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.spectra import FRAMES_PER_SECOND
from ivlib.system.embeddings import Columns
from ivlib.system.faults import usable_rows
from ivlib.system.hearing import EVERYTHING, MEASURES, Summary, Utterance, Version, store_features
from ivlib.system.runner import Runner
from ivlib.system.store import Store, code, digest, entry

NUMERICS = ("spectra", "vad", "bands", "effects", "features", "covariance", "quality", "voicing")
CODE = (
    "corpora/audio",
    "corpora/compressed",
    "corpora/channels",
    *(f"numerics/{name}" for name in NUMERICS),
    "system/hearing",
)
TASK_RECORDINGS = 32

_real_folder = lru_cache(maxsize=1024)(os.path.realpath)


@dataclass(frozen=True)
class Speech:
    """The usable recordings of a manifest: their `rows` in it, their columns, and their features in a store."""

    front_end: FrontEnd
    store: Store
    utterances: list[Utterance]
    columns: Columns
    rows: Integers

    def take(self, rows: Integers | Mask) -> "Speech":
        utterances = [self.utterances[row] for row in np.arange(len(self.rows))[rows]]
        return replace(self, utterances=utterances, columns=self.columns.take(rows), rows=self.rows[rows])


class Request(NamedTuple):
    """Some recordings, and the front end for them. A column `effect` makes them copies."""

    manifest: Columns
    front_end: FrontEnd
    measured: int = EVERYTHING


def prepare(
    requests: Sequence[Request],
    runner: Runner,
    store: Store,
    least_frames: int = 1,
    skip_bad: bool = False,
    least_rate: int = 0,
) -> list[Speech]:
    """Put the features of each request in the store, unless they are there. A recording is decoded once for them all.

    The first request's bad recordings raise one error that lists them, unless `skip_bad` is set and some are good. The
    other requests just lose those rows. All share a scale and a VAD. A file may be sampled at `least_rate` and up, if
    that is given, and otherwise at their rate and up.
    """
    stamps = {path: _stamp(path) for path in {path for request in requests for path in request.manifest["path"]}}
    listed = [_entries(request, stamps) for request in requests]
    absolute = {path: _absolute(path) for path in map(on_disk, stamps)}
    wanted = defaultdict[Recording, dict[str, Version]](dict)
    for name, item, version in chain(*listed):
        wanted[Recording("", absolute[item.path], *item[2:])][name] = version

    found = {name: one for versions in wanted.values() for name in versions if (one := Summary.find(store, name))}
    headers = {item: header_of(item) for item, versions in wanted.items() if not versions.keys() <= found.keys()}
    faults = {item: _header_fault(header, least_rate or requests[0].front_end.rate) for item, header in headers.items()}
    found = {name: Summary(fault) for item, fault in faults.items() if fault for name in wanted[item]} | found
    items = [item for _, item, _ in listed[0]]
    if any(map(_too_long, headers.values())) and not skip_bad:  # refused before anything is decoded
        usable_rows(items, [found[name].fault if name in found else "" for name, _, _ in listed[0]], skip_bad)

    readable = [(item, wanted[item]) for item in sorted(wanted) if not faults.get(item)]  # a file's segments in a row
    size = min(TASK_RECORDINGS, 1 + len(readable) // (4 * runner.workers))
    tasks = [dict(readable[start : start + size]) for start in range(0, len(readable), size)]
    work = [task for task in tasks if any(item in headers for item in task)]  # other runs make the same, to share locks
    for made in runner.for_small_steps(len(headers)).map(partial(store_features, store), work, "Features"):
        found |= made

    speeches: list[Speech] = []
    for request, entries in zip(requests, listed, strict=True):
        causes = [found[name].fault or _length_fault(found[name], least_frames) for name, _, _ in entries]
        rows = np.flatnonzero(np.equal(causes, "")) if speeches else usable_rows(items, causes, skip_bad)
        usable = [entries[row] for row in rows]
        columns = request.manifest.take(rows).adding(**Summary.columns([found[name] for name, _, _ in usable]))
        utterances = [Utterance(item.id, name, found[name].frames, (item, version)) for name, item, version in usable]
        speeches.append(Speech(request.front_end, store, utterances, columns, rows))
    return speeches


def feature_entries(request: Request) -> list[str]:
    """Where the features of each recording are kept. That depends on its file's state, and not on its id."""
    return [name for name, _, _ in _entries(request, {path: _stamp(path) for path in set(request.manifest["path"])})]


def header_of(recording: Recording) -> Header | str:
    """A recording's header, or why it cannot be read."""
    try:
        return probe(recording)
    except InputError as error:
        return str(error)


def parts_fault(frames: int, n_partitions: int) -> str:
    """Why so few frames will not do, or "" if they will."""
    if frames < n_partitions:
        return f"too little speech: {frames} frames cannot be cut into {n_partitions} parts"
    return ""


def _length_fault(summary: Summary, n_partitions: int) -> str:
    frames = round(summary.measures[MEASURES.index("speech_seconds")] * FRAMES_PER_SECOND)
    if frames == 0:
        return "no speech found: it is silent, or too short"
    if frames < MIN_SPEECH_FRAMES:
        return f"too little speech: {frames} frames, and {MIN_SPEECH_FRAMES} are needed"
    return parts_fault(summary.frames, n_partitions)


def _entries(request: Request, stamps: Mapping[str, object]) -> list[tuple[str, Recording, Version]]:
    """Each row's entry in the store, with what it is made from."""
    manifest, front_end, measured = request
    settings, paths = digest(code(*CODE), _channel_recipes(), front_end, measured), manifest["path"]
    effects = [one if isinstance(one, Effect) else Effect() for one in manifest.get("effect", paths)]  # not a user's
    return [
        (entry("features", (settings, stamps[path], item[2:], *effect)), item, Version(front_end, effect, measured))
        for path, item, effect in zip(paths, recordings(manifest), effects, strict=True)
    ]


@cache
def _channel_recipes() -> bytes:
    return (bundled("data_manifests") / "channels.csv").read_bytes()


def _absolute(path: str) -> str:
    """A worker's process may be in another folder."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _stamp(path: str) -> tuple[object, ...]:
    """What tells one file, and one state of it, from any other. A link has the stamp of its target."""
    try:
        status = os.stat(path := on_disk(path))
    except (OSError, ValueError):
        return (path,)
    folder, name = os.path.split(os.path.abspath(path))
    real = os.path.realpath(path) if os.path.islink(path) else os.path.join(_real_folder(folder), name)
    return real, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _too_long(header: Header | str) -> bool:
    return isinstance(header, Header) and header.seconds > MAX_RECORDING_HOURS * 3600


def _header_fault(header: Header | str, rate: int) -> str:
    """Why a model at `rate` cannot take a recording, or "" if it can."""
    if isinstance(header, str):
        return header
    if _too_long(header):
        return f"lasts {header.seconds / 3600:.1f} hours, past the limit of {MAX_RECORDING_HOURS}; cut it into segments"
    if header.rate < rate:
        remedy = "; train again, by the default recipe or with --rate 8000" if header.rate >= 8000 else ""
        return f"sampled at {header.rate} Hz, below the {rate} Hz that the model needs{remedy}"
    return ""
