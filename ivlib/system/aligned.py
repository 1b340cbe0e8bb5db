"""What a worker needs for statistics: the extractor, and each recording's frames aligned to its UBM."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ivlib.numerics import tempered
from ivlib.numerics.alignment import Mixture, Posteriors, Statistics, align, statistics
from ivlib.numerics.arrays import Floats
from ivlib.numerics.partitioning import WHOLE, Cut
from ivlib.numerics.total_variability import Extractor
from ivlib.system.hearing import Utterance, restore
from ivlib.system.runner import Runner
from ivlib.system.store import Arrays, Store, code, digest, entry

CODE = ("numerics/arrays", "numerics/alignment", "numerics/elementary", "numerics/tempered", "system/aligned")
SMALL = 5000  # products to align a frame. Below this, the files and the interpreter take more time than the sums.

_building = threading.Lock()


def mixture_arrays(ubm: Mixture) -> Arrays:
    arrays = {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}
    return arrays | {"aligning": ubm.columns, "temperature": np.array(ubm.temperature, float)}


def extractor_arrays(extractor: Extractor) -> Arrays:
    return {**mixture_arrays(extractor.ubm), "loadings": extractor.loadings}


def mixture_of(arrays: Arrays) -> Mixture:
    return Mixture(
        arrays["weights"], arrays["means"], arrays["variances"], arrays["aligning"], float(arrays["temperature"])
    )


def extractor_of(arrays: Arrays) -> Extractor:
    return Extractor(mixture_of(arrays), arrays["loadings"])


@dataclass
class Aligner:
    """An extractor for workers. Threads share the object itself, and other workers read it from the store."""

    store: Store
    held: Extractor | None

    @cached_property
    def name(self) -> str:
        return entry("extractor", code(*CODE), *extractor_arrays(self.extractor).values())

    def ready(self) -> Extractor:
        """The extractor, with its large tables built once for all the threads of a process."""
        with _building:
            extractor = self.extractor
            extractor.grams  # noqa: B018
            return extractor

    def statistics(self, utterance: Utterance, cuts: Sequence[Cut]) -> Iterable[Statistics]:
        """Those of each cut's parts. The recording is aligned once for them all."""
        frames, ubm = restore(utterance.read(self.store)), self.extractor.ubm
        parts = [cut.parts(len(frames), utterance.id) for cut in cuts]
        if ubm.temperature > 1:
            return tempered.statistics(ubm, frames, parts)
        posteriors = align(ubm, frames)[0] if _is_small(ubm) else self._kept_posteriors(utterance, frames)
        return (statistics(ubm, frames, posteriors, own) for own in parts)

    def all_statistics(self, utterances: Iterable[Utterance]) -> Iterable[Statistics]:
        """Those of whole recordings."""
        return (*self.statistics(utterance, WHOLE.cuts()) for utterance in utterances)

    def suited(self, runner: Runner, recordings: int) -> Runner:
        """Threads suit a large model, since they share its tables."""
        return runner.for_small_steps(recordings) if _is_small(self.extractor.ubm) else runner

    def release(self) -> None:
        """Remove the copy that other processes were given, if there is one."""
        if "name" in vars(self):
            self.store.discard(self.name)

    def _kept_posteriors(self, utterance: Utterance, frames: Floats) -> Posteriors:
        name = entry("posteriors", self._ubm_key, utterance.features, utterance.ear)
        if not (posteriors := self.store.find(name)):
            self.store.write(name, posteriors := align(self.extractor.ubm, frames)[0]._asdict())
        return Posteriors(**posteriors)

    @cached_property
    def _ubm_key(self) -> str:
        return digest(code(*CODE), *mixture_arrays(self.extractor.ubm).values())

    @property
    def extractor(self) -> Extractor:
        return self.held or _read_extractor(self.store.folder, self.name)

    def __getstate__(self) -> dict[str, Any]:
        self.store.ensure(self.name, lambda: extractor_arrays(self.extractor))
        return {"store": self.store, "held": None, "name": self.name}


def _is_small(ubm: Mixture) -> bool:
    return bool(ubm.coefficients.size < SMALL)


@lru_cache(maxsize=1)
def _read_extractor(folder: str, name: str) -> Extractor:
    return extractor_of(Store(folder).read(name))
