"""From audio files to features in the store. Each recording has an entry of its own, whatever lists it is on."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from ivlib.corpora.audio import Header, Recording, probe, recordings
from ivlib.errors import MAX_RECORDING_HOURS, MIN_SPEECH_FRAMES, InputError
from ivlib.files import bundled
from ivlib.numerics.arrays import Integers, Mask
from ivlib.numerics.effects import Effect
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.spectra import FRAMES_PER_SECOND
from ivlib.system.embeddings import Columns
from ivlib.system.faults import usable_rows
from ivlib.system.hearing import EVERYTHING, Ear, Summary, Utterance, Version, store_features
from ivlib.system.runner import Runner
from ivlib.system.store import Store, code, digest, entry

NUMERICS = ("spectra", "vad", "bands", "effects", "tunes", "elementary", "features", "covariance", "quality", "voicing")
CODE = (
    "corpora/audio",
    "corpora/compressed",
    "corpora/channels",
    *(f"numerics/{name}" for name in NUMERICS),
    "system/hearing",
)
TASK_RECORDINGS = 32

_Copy = tuple[Recording, Effect]
_real_folder = lru_cache(maxsize=1024)(os.path.realpath)


@dataclass(frozen=True)
class Speech:
    """The usable recordings of a manifest: their `rows` in it, their columns, and their features in a store."""

    front_end: FrontEnd
    store: Store
    utterances: list[Utterance]
    columns: Columns
    rows: Integers

    def take(self, rows: Integers | Mask) -> Speech:
        utterances = [self.utterances[row] for row in np.arange(len(self.rows))[rows]]
        return replace(self, utterances=utterances, columns=self.columns.take(rows), rows=self.rows[rows])


class Request(NamedTuple):
    """Some recordings, and the front end for them. A column `effect` makes them copies."""

    manifest: Columns
    front_end: FrontEnd
    measured: int = EVERYTHING


class _Row(NamedTuple):
    item: Recording
    name: str
    version: Version
    ear: int

    def utterance(self, frames: int) -> Utterance:
        return Utterance(self.item.id, self.name, self.ear, frames, (self.item, self.version))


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
    listed, wanted = _entries(requests)
    found = Summary.find(store, {name: one for versions in wanted.values() for name, one in versions.items()})
    headers = {item: header_of(item) for item, versions in wanted.items() if not versions.keys() <= found.keys()}
    faults = {item: _header_fault(header, least_rate or requests[0].front_end.rate) for item, header in headers.items()}
    for item in filter(faults.get, faults):
        found |= Summary.failures(faults[item], wanted[item])
    items = [row.item for row in listed[0]]
    if any(map(_too_long, headers.values())) and not skip_bad:  # refused before anything is decoded
        usable_rows(items, [found[row.name][0].fault if row.name in found else "" for row in listed[0]], skip_bad)

    readable = [(item, wanted[item]) for item in sorted(wanted) if not faults.get(item)]  # a file's segments in a row
    size = min(TASK_RECORDINGS, 1 + len(readable) // (4 * runner.workers))
    tasks = [dict(readable[start : start + size]) for start in range(0, len(readable), size)]
    work = [task for task in tasks if any(item in headers for item in task)]  # other runs make the same, to share locks
    for made in runner.for_small_steps(len(headers)).map(partial(store_features, store), work, "Features"):
        found |= made

    speeches: list[Speech] = []
    for request, entries in zip(requests, listed, strict=True):
        summaries = [found[row.name][row.ear] for row in entries]
        causes = [summary.fault or _length_fault(summary, least_frames) for summary in summaries]
        rows = np.flatnonzero(np.equal(causes, "")) if speeches else usable_rows(items, causes, skip_bad)
        measured = Summary.columns([summaries[row] for row in rows], request.front_end)
        utterances = [entries[row].utterance(summaries[row].frames) for row in rows]
        columns = request.manifest.take(rows).adding(**measured)
        speeches.append(Speech(request.front_end, store, utterances, columns, rows))
    return speeches


def feature_entries(request: Request) -> list[str]:
    """Where the features of each recording are kept. That depends on its file's state, and not on its id."""
    return [row.name for row in _entries([request])[0][0]]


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
    frames = round(summary.seconds * FRAMES_PER_SECOND)
    if frames == 0:
        return "no speech found: it is silent, or too short"
    if frames < MIN_SPEECH_FRAMES:
        return f"too little speech: {frames} frames, and {MIN_SPEECH_FRAMES} are needed"
    return parts_fault(summary.frames, n_partitions)


def _entries(requests: Sequence[Request]) -> tuple[list[list[_Row]], dict[Recording, dict[str, Version]]]:
    """Where each request's rows are in the store, and the entries that each stretch of audio is to give."""
    ears_of = defaultdict[_Copy, dict[Ear, int]](dict)
    listed = []
    for manifest, front_end, measured in requests:
        paths, items, ear = manifest["path"], recordings(manifest), Ear(front_end, measured)
        effects = [
            one if isinstance(one, Effect) else Effect() for one in manifest.get("effect", paths)
        ]  # not a user's
        copies = [(Recording("", *item[1:]), effect) for item, effect in zip(items, effects, strict=True)]
        for copy in copies:
            ears_of[copy].setdefault(ear, len(ears_of[copy]))
        listed.append([(item, copy, ears_of[copy][ear]) for item, copy in zip(items, copies, strict=True)])

    stamp, settings = cache(_stamp), cache(partial(digest, code(*CODE), _channel_recipes()))
    wanted, made = defaultdict[Recording, dict[str, Version]](dict), {}
    for (item, effect), ears in ears_of.items():
        version = Version(effect, tuple(ears))
        name = entry("features", (settings(version.ears), stamp(item.path), item[2:], *effect))
        wanted[item._replace(path=_absolute(item.path))][name] = version
        made[item, effect] = name, version
    return [[_Row(item, *made[copy], ear) for item, copy, ear in rows] for rows in listed], wanted


@cache
def _channel_recipes() -> bytes:
    return (bundled("data_manifests") / "channels.csv").read_bytes()


def _absolute(path: str) -> str:
    """A worker's process may be in another folder."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _stamp(path: str) -> tuple[object, ...]:
    """What tells one file, and one state of it, from any other. A link has the stamp of its target."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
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
