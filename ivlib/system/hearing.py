"""A worker's part of the front end: from one recording to the store's entry for each version of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ivlib.corpora.audio import Recording, load
from ivlib.errors import InputError
from ivlib.numerics import quality
from ivlib.numerics.arrays import Floats, Integers, kernel
from ivlib.numerics.bands import Bands, analyse
from ivlib.numerics.effects import Effect, changed
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.spectra import FRAMES_PER_SECOND
from ivlib.numerics.voicing import speechlikeness
from ivlib.system.store import Arrays, Store, entry

STEP = 1 / 256  # features are stored as 16-bit multiples of this
MEASURES = ("speech_seconds", "snr", "contrast", "treble", "bandwidth", "speechlikeness")
NOTHING, CHANNEL, EVERYTHING = range(3)  # how much of a recording's quality is measured; the rest is left at 0


class Ear(NamedTuple):
    front_end: FrontEnd
    measured: int = EVERYTHING


class Version(NamedTuple):
    """A recording under one effect. Its ears share an entry, since making a file costs as much as their features do."""

    effect: Effect
    ears: tuple[Ear, ...]


@dataclass(frozen=True, order=True)
class Utterance:
    """A usable recording: its id, the entry and ear of its features, their number of frames, and their source."""

    id: str
    features: str
    ear: int
    frames: int
    source: tuple[Recording, Version] = field(repr=False, compare=False)

    def read(self, store: Store) -> Integers:
        """The stored frames. They are computed again if they have been damaged."""
        key = f"frames {self.ear}"
        if key not in (found := store.find(self.features, key) or {}):
            recording, version = self.source
            with threadpool_limits(1):  # as a worker has, so that they round as they did
                ((_, found),) = read_features(recording, {self.features: version})
            store.write(self.features, found)
        return found[key]


class Summary(NamedTuple):
    """What an ear knows of a recording once it has been read. `fault` is "" if it could be.

    The `numbers` are the count of its frames, its MEASURES, its long-term means and its covariances.
    """

    fault: str
    numbers: Floats = np.zeros(1 + len(MEASURES))

    @property
    def frames(self) -> int:
        return int(self.numbers[0])

    @property
    def seconds(self) -> float:
        return float(self.numbers[1])

    @classmethod
    def of(cls, features: Arrays | None) -> list[Summary]:
        """Each ear's, from an entry's arrays."""
        return [cls("", numbers) for key, numbers in (features or {}).items() if key.startswith("summary")]

    @classmethod
    def find(cls, store: Store, versions: Mapping[str, Version]) -> dict[str, list[Summary]]:
        """Those of the entries that are there, with one for every ear."""
        found = {name: cls.of(store.find(name, "summary")) for name in versions}
        return {name: own for name, own in found.items() if len(own) == len(versions[name].ears)}

    @classmethod
    def failures(cls, fault: str, versions: Mapping[str, Version]) -> dict[str, list[Summary]]:
        return {name: [cls(fault)] * len(version.ears) for name, version in versions.items()}

    @staticmethod
    def columns(summaries: list[Summary], front_end: FrontEnd) -> dict[str, Any]:
        edges = np.cumsum([1, len(MEASURES), front_end.kept_means, sum(front_end.covariance_sizes)])
        numbers = np.reshape([summary.numbers for summary in summaries], (-1, edges[-1]))
        _, measures, means, covariance = np.hsplit(numbers, edges[:-1])
        columns = dict(zip(MEASURES, measures.T.copy(), strict=True)) | {"long_term": means.astype(np.float32)}
        return columns | ({"covariance": covariance.astype(np.float32)} if front_end.covariances else {})


def store_features(store: Store, task: Mapping[Recording, Mapping[str, Version]]) -> dict[str, list[Summary]]:
    """Summarise the named entries, and compute those that are missing. A fault is not stored, as it may be mended."""
    summaries: dict[str, list[Summary]] = {}
    with store.locked(entry("features", [*versions for versions in task.values()])):
        for recording, versions in task.items():
            summaries |= Summary.find(store, versions)
            missing = {name: version for name, version in versions.items() if name not in summaries}
            try:
                for name, features in read_features(recording, missing) if missing else ():
                    store.write(name, features)
                    summaries[name] = Summary.of(features)
            except InputError as error:
                summaries |= Summary.failures(str(error), missing)
    return summaries


def read_features(recording: Recording, versions: Mapping[str, Version]) -> Iterator[tuple[str, Arrays]]:
    """Each version's entry: each ear's `Summary.numbers`, and its frames, which `restore` makes floats again."""
    ears = [*version.ears for version in versions.values()]
    samples = load(recording, (shared := ears[0].front_end).rate)
    speeds = sorted({version.effect.speed for version in versions.values()})
    by_speed = dict(zip(speeds, analyse(samples, shared.scale, speeds), strict=True))
    likeness = speechlikeness(samples, shared.rate) if any(ear.measured == EVERYTHING for ear in ears) else 0.0
    del samples
    for name, (effect, ears_of_version) in versions.items():
        yield name, _heard(changed(by_speed[effect.speed], effect), ears_of_version, likeness)


def _heard(bands: Bands, ears: Sequence[Ear], likeness: float) -> Arrays:
    speech, qualities = ears[0].front_end.speech(bands), np.zeros((3, 4))
    if speech.any() and any(ear.measured for ear in ears):
        qualities[CHANNEL:, :3] = quality.measures(bands)
        qualities[EVERYTHING, 3] = quality.with_benefit_of_doubt(likeness, bands, qualities[CHANNEL, 0])
    seconds, summaries, stored = np.count_nonzero(speech) / FRAMES_PER_SECOND, {}, {}
    for number, (front_end, measured) in enumerate(ears):
        frames, means, snr, covariance = front_end.describe_bands(bands, speech)
        numbers = [len(frames), seconds, snr], qualities[measured], means, covariance
        summaries[f"summary {number}"], stored[f"frames {number}"] = np.concatenate(numbers), _rounded(frames)
    return summaries | stored


def restore(stored: Integers) -> Floats:
    return stored * np.float32(STEP)


@kernel
def _rounded(frames: Floats) -> Integers:
    values, out = frames.ravel(), np.empty(frames.size, np.int16)
    for i in range(len(values)):
        out[i] = min(max(np.rint(values[i] * np.float32(1 / STEP)), np.float32(-32767)), np.float32(32767))
    return out.reshape(frames.shape)
