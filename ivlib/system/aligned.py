"""What a worker needs for statistics: the extractor, and each recording's frames with their posteriors."""

import threading
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

from ivlib.numerics.alignment import Mixture, Posteriors, Statistics, align, statistics
from ivlib.numerics.arrays import Floats
from ivlib.numerics.total_variability import Extractor
from ivlib.system.hearing import Utterance, restore
from ivlib.system.runner import Runner
from ivlib.system.store import Arrays, Store, code, digest, entry

CODE = ("numerics/arrays", "numerics/alignment", "system/aligned")
SMALL = 5000  # products to align a frame. Below this, the files and the interpreter take more time than the sums.

_building = threading.Lock()


def mixture_arrays(ubm: Mixture) -> Arrays:
    return {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances, "aligning": ubm.columns}


def extractor_arrays(extractor: Extractor) -> Arrays:
    return {**mixture_arrays(extractor.ubm), "loadings": extractor.loadings}


def mixture_of(arrays: Arrays) -> Mixture:
    return Mixture(*(arrays[field.name] for field in fields(Mixture)))


def extractor_of(arrays: Arrays) -> Extractor:
    return Extractor(mixture_of(arrays), arrays["loadings"])


@dataclass
class Aligner:
    """An extractor for workers. Threads share the object itself, and other workers read it from the store."""

    store: Store
    held: Extractor | None

    @cached_property
    def name(self) -> str:
        return entry("extractor", code(*CODE), *extractor_arrays(self._extractor()).values())

    def ready(self) -> Extractor:
        """The extractor, with its large tables built once for all the threads of a process."""
        with _building:
            extractor = self._extractor()
            extractor.grams  # noqa: B018
            return extractor

    def align(self, utterance: Utterance) -> tuple[Floats, Posteriors]:
        """A recording's frames and posteriors. It is aligned once for each UBM, unless that is quicker than a file."""
        frames, ubm = restore(utterance.read(self.store)), self.ready().ubm
        if _is_small(ubm):
            return frames, align(ubm, frames)[0]
        name = entry("posteriors", self._ubm_key, utterance.features)
        if not (posteriors := self.store.find(name)):
            self.store.write(name, posteriors := align(ubm, frames)[0]._asdict())
        return frames, Posteriors(**posteriors)

    def statistics(self, utterance: Utterance) -> Statistics:
        return statistics(self.ready().ubm, *self.align(utterance))

    def suited(self, runner: Runner, recordings: int) -> Runner:
        """Threads suit a large model, since they share its tables."""
        return runner.for_small_steps(recordings) if _is_small(self._extractor().ubm) else runner

    def release(self) -> None:
        """Remove the copy that other processes were given, if there is one."""
        if "name" in vars(self):
            self.store.discard(self.name)

    @cached_property
    def _ubm_key(self) -> str:
        return digest(code(*CODE), *mixture_arrays(self.ready().ubm).values())

    def _extractor(self) -> Extractor:
        return self.held or _read_extractor(self.store.folder, self.name)

    def __getstate__(self) -> dict[str, Any]:
        self.store.ensure(self.name, lambda: extractor_arrays(self._extractor()))
        return {"store": self.store, "held": None, "name": self.name}


def _is_small(ubm: Mixture) -> bool:
    return bool(ubm.coefficients.size < SMALL)


@lru_cache(maxsize=1)
def _read_extractor(folder: str, name: str) -> Extractor:
    return extractor_of(Store(folder).read(name))
