"""A worker's part of the front end: from one recording to the store's entry for each version of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ivlib.corpora.audio import Recording, load
from ivlib.errors import InputError
from ivlib.numerics import quality
from ivlib.numerics.arrays import Floats, Integers, kernel
from ivlib.numerics.bands import analyse
from ivlib.numerics.effects import Effect, changed
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.spectra import FRAMES_PER_SECOND
from ivlib.numerics.voicing import speechlikeness
from ivlib.system.store import Arrays, Store, entry

STEP = 1 / 256  # features are stored as 16-bit multiples of this
MEASURES = ("speech_seconds", "snr", "contrast", "treble", "bandwidth", "speechlikeness")
NOTHING, CHANNEL, EVERYTHING = range(3)  # how much of a recording's quality is measured; the rest is left at 0


class Version(NamedTuple):
    front_end: FrontEnd
    effect: Effect
    measured: int = EVERYTHING


@dataclass(frozen=True, order=True)
class Utterance:
    """A usable recording: its id, the entry of its features, their number of frames, and what they are made from."""

    id: str
    features: str
    frames: int
    source: tuple[Recording, Version] = field(repr=False, compare=False)

    def read(self, store: Store) -> Integers:
        """The stored frames. They are computed again if they have been damaged."""
        if not (found := store.find(self.features)):
            recording, version = self.source
            with threadpool_limits(1):  # as a worker has, so that they round as they did
                ((_, found),) = read_features(recording, {self.features: version})
            store.write(self.features, found)
        return found["frames"]


class Summary(NamedTuple):
    """What is known of a recording once it has been read: its MEASURES, and more. `fault` is "" if it could be."""

    fault: str
    frames: int = 0
    measures: Floats = np.zeros(len(MEASURES))
    means: Floats = np.empty(0)
    covariance: Floats = np.empty(0)

    @classmethod
    def of(cls, features: Arrays) -> "Summary":
        return cls(
            "", int(features["measures"][-1]), features["measures"][:-1], features["means"], features["covariance"]
        )

    @classmethod
    def find(cls, store: Store, name: str) -> "Summary | None":
        features = store.find(name, before="frames")
        return cls.of(features) if features else None

    @staticmethod
    def columns(summaries: list["Summary"]) -> dict[str, Any]:
        measures = np.reshape([summary.measures for summary in summaries], (-1, len(MEASURES)))
        columns = dict(zip(MEASURES, measures.T, strict=True))
        columns["long_term"] = np.array([summary.means for summary in summaries])
        if summaries and len(summaries[0].covariance):
            columns["covariance"] = np.array([summary.covariance for summary in summaries])
        return columns


def store_features(store: Store, task: Mapping[Recording, Mapping[str, Version]]) -> dict[str, Summary]:
    """Summarise the named entries, and compute those that are missing. A fault is not stored, as it may be mended."""
    summaries: dict[str, Summary] = {}
    with store.locked(entry("features", [name for versions in task.values() for name in versions])):
        for recording, versions in task.items():
            summaries |= {name: found for name in versions if (found := Summary.find(store, name))}
            missing = {name: version for name, version in versions.items() if name not in summaries}
            try:
                for name, features in read_features(recording, missing) if missing else ():
                    store.write(name, features)
                    summaries[name] = Summary.of(features)
            except InputError as error:
                summaries |= dict.fromkeys(missing, Summary(str(error)))
    return summaries


def read_features(recording: Recording, versions: Mapping[str, Version]) -> Iterator[tuple[str, Arrays]]:
    """Each version's entry. Its `measures` end in the number of `frames`, which `restore` makes floats again."""
    shared = next(iter(versions.values())).front_end
    samples = load(recording, shared.rate)
    effects = dict.fromkeys(version.effect for version in versions.values())
    speeds = sorted({effect.speed for effect in effects})
    by_speed = dict(zip(speeds, analyse(samples, shared.scale, speeds), strict=True))
    is_screened = any(version.measured == EVERYTHING for version in versions.values())
    likeness = speechlikeness(samples, shared.rate) if is_screened else 0.0
    del samples
    for effect in effects:
        own = {name: version for name, version in versions.items() if version.effect == effect}
        bands = changed(by_speed[effect.speed], effect)
        speech, qualities = bands.speech(shared.vad_weight), np.zeros((3, 4))
        if speech.any() and any(version.measured for version in own.values()):
            qualities[CHANNEL:, :3] = quality.measures(bands)
            qualities[EVERYTHING, 3] = quality.with_benefit_of_doubt(likeness, bands, qualities[CHANNEL, 0])
        seconds = np.count_nonzero(speech) / FRAMES_PER_SECOND
        for name, version in own.items():
            frames, means, snr, covariance = version.front_end.describe_bands(bands, speech)
            measures = np.array([seconds, snr, *qualities[version.measured], len(frames)])
            yield name, {"measures": measures, "means": means, "covariance": covariance, "frames": _rounded(frames)}


def restore(stored: Integers) -> Floats:
    return stored * np.float32(STEP)


@kernel
def _rounded(frames: Floats) -> Integers:
    values, out = frames.ravel(), np.empty(frames.size, np.int16)
    for i in range(len(values)):
        out[i] = min(max(np.rint(values[i] * np.float32(1 / STEP)), np.float32(-32767)), np.float32(32767))
    return out.reshape(frames.shape)
