"""From stored features to stored i-vectors. A recording is aligned once; each part is a sum over its posteriors."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from ivlib.errors import MAX_PARTITIONS, MAX_RESAMPLINGS, InputError, check_range
from ivlib.numerics.alignment import Mixture, Posteriors, Statistics, align, statistics
from ivlib.numerics.arrays import Floats, Integers
from ivlib.numerics.partitioning import contiguous_parts, shuffled_parts
from ivlib.numerics.total_variability import Extractor
from ivlib.system import store
from ivlib.system.runner import Runner
from ivlib.system.speech import Chunk, Speech, length_fault, restore

Aligned = tuple[Chunk, Path]  # a chunk, and the entry of its posteriors


@dataclass(frozen=True)
class Cut:
    """One partitioning into N parts: the repeat with this number, or contiguous pieces if it has none."""

    n_partitions: int
    repeat: int | None = None
    seed: int = 0

    def parts(self, n_frames: int, recording: str) -> Integers:
        if self.repeat is None:
            return contiguous_parts(n_frames, self.n_partitions)
        return shuffled_parts(n_frames, self.n_partitions, recording=recording, repeat=self.repeat, seed=self.seed)


WHOLE = Cut(1)


def upavr_cuts(n_partitions: int, n_resamplings: int, seed: int) -> list[Cut]:
    """The cuts that give UP-AVR's R N + 1 i-vectors, the whole recording first."""
    check_range("the number of partitions, N,", n_partitions, 1, MAX_PARTITIONS)
    check_range("the number of resamplings, R,", n_resamplings, 0, MAX_RESAMPLINGS)
    return [WHOLE, *(Cut(int(n_partitions), repeat, int(seed)) for repeat in range(n_resamplings))]


@dataclass(frozen=True)
class Extraction:
    """The i-vectors of some speech under one extractor, each computed when it is first asked for."""

    extractor: Extractor
    speech: Speech
    runner: Runner

    def ivectors(self, n_partitions: int = 1, n_resamplings: int = 0, seed: int = 0) -> Floats:
        """UP-AVR i-vectors, shape (recordings, R N + 1, K), the whole recording first."""
        return self._stack(upavr_cuts(n_partitions, n_resamplings, seed))

    def pieces(self, n_partitions: int) -> Floats:
        """The i-vectors of each recording and of its N contiguous pieces, shape (recordings, N + 1, K)."""
        check_range("the number of partitions, N,", n_partitions, 1, MAX_PARTITIONS)
        return self._stack([WHOLE, Cut(int(n_partitions))])

    def counts(self) -> Floats:
        """Each recording's occupation counts, shape (recordings, C), from which its posterior precision follows."""
        return self.speech.in_order([store.read(path, "counts").copy() for path in self._entries([WHOLE])[0]])

    def _stack(self, cuts: list[Cut]) -> Floats:
        by_chunk = zip(*self._entries(cuts), strict=True)
        return self.speech.in_order([np.hstack([store.read(path, "ivectors") for path in paths]) for paths in by_chunk])

    def _entries(self, cuts: list[Cut]) -> list[list[Path]]:
        shortest = int(self.speech.frames.argmin())
        if fault := length_fault(int(self.speech.frames[shortest]), cuts[-1].n_partitions):
            raise InputError(f"{self.speech.ids[shortest]}: {fault}")
        model, chunks = store.key(self._model), self.speech.chunks
        entries = [[store.entry("ivectors", model, chunk.key, cut) for chunk in chunks] for cut in cuts]
        missing = [
            (i, cut, path)
            for cut, paths in zip(cuts, entries, strict=True)
            for i, path in enumerate(paths)
            if not path.exists()
        ]
        if missing:
            store.ensure(self._model, partial(extractor_arrays, self.extractor))
            aligned = align_all(self.extractor.ubm, self.speech, self.runner)
            tasks = [(aligned[i], cut, path) for i, cut, path in missing]
            list(self.runner.map(partial(_store_ivectors, self._model), tasks, "I-vectors"))
        return entries

    @cached_property
    def _model(self) -> Path:
        return extractor_entry(self.extractor)


def align_all(ubm: Mixture, speech: Speech, runner: Runner) -> list[Aligned]:
    """Put every chunk's posteriors in the store."""
    name = store.key(store.entry("ubm", *mixture_arrays(ubm).values()))
    aligned = [(chunk, store.entry("posteriors", name, store.key(chunk.path))) for chunk in speech.chunks]
    list(runner.map(partial(_store_posteriors, ubm), [task for task in aligned if not task[1].exists()], "Alignment"))
    return aligned


def utterances(aligned: Aligned) -> Iterator[tuple[str, Floats, Posteriors]]:
    """The id, frames and posteriors of each usable recording of a chunk."""
    chunk, path = aligned
    frames = store.read(chunk.path, "frames")
    posteriors = Posteriors(*(store.read(path, name) for name in Posteriors._fields))
    for name, (start, stop) in zip(chunk.ids, chunk.spans(), strict=True):
        yield name, restore(frames[start:stop]), posteriors.between(start, stop)


def mixture_arrays(ubm: Mixture) -> store.Arrays:
    return {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances, "aligning": ubm.columns}


def extractor_arrays(extractor: Extractor) -> store.Arrays:
    return {**mixture_arrays(extractor.ubm), "loadings": extractor.loadings}


def extractor_entry(extractor: Extractor) -> Path:
    """Where workers find an extractor, once it has been put there."""
    return store.entry("extractor", *extractor_arrays(extractor).values())


def read_mixture(path: Path) -> Mixture:
    return Mixture(*(np.array(store.read(path, field.name)) for field in fields(Mixture)))


def read_extractor(path: Path) -> Extractor:
    return Extractor(read_mixture(path), np.array(store.read(path, "loadings")))


def shared_extractor(path: Path) -> Extractor:
    """A stored extractor, with its large tables built once for all the threads of a process."""
    with _loading:
        extractor = _latest_extractor(path)
        extractor.grams  # noqa: B018
        return extractor


_loading = threading.Lock()
_latest_extractor = lru_cache(maxsize=1)(read_extractor)


def _store_posteriors(ubm: Mixture, task: Aligned) -> None:
    chunk, path = task
    store.ensure(path, lambda: align(ubm, restore(store.read(chunk.path, "frames")))[0]._asdict())


def _store_ivectors(model: Path, task: tuple[Aligned, Cut, Path]) -> None:
    aligned, cut, path = task

    def compute() -> store.Arrays:
        extractor, counts = shared_extractor(model), []

        def parts() -> Iterator[Statistics]:
            for name, frames, posteriors in utterances(aligned):
                found = statistics(extractor.ubm, frames, posteriors, cut.parts(len(frames), name))
                counts.append(found.counts[0])
                yield found

        ivectors = extractor.ivectors(parts()).reshape(-1, cut.n_partitions, extractor.rank)
        return {"ivectors": ivectors, "counts": np.array(counts)} if cut == WHOLE else {"ivectors": ivectors}

    store.ensure(path, compute)
