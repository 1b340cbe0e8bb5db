"""Training the UBM and the total variability matrix. Both E steps are sums over chunks of the store."""

import itertools
import operator
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

import numpy as np

from ivlib.errors import MAX_COMPONENTS, MAX_RANK, InputError, NotEnoughDataError, check_range
from ivlib.numerics import total_variability, ubm
from ivlib.numerics.alignment import Mixture, statistics
from ivlib.numerics.arrays import Floats
from ivlib.numerics.partitioning import recording_rng
from ivlib.numerics.total_variability import Extractor, Sums
from ivlib.system import store
from ivlib.system.extraction import (
    Aligned,
    Extraction,
    align_all,
    extractor_arrays,
    extractor_entry,
    mixture_arrays,
    read_extractor,
    read_mixture,
    shared_extractor,
    utterances,
)
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech, restore

UBM_TASK_FRAMES = 2 * ubm.BLOCK
MAX_SUMS_BYTES = 8 * 2**30  # for the E step's sums, of which each worker has a copy


def check_sizes(components: int | None, rank: int | None, dimension: int) -> None:
    """Refuse sizes past the limits. None stands for a size that is yet to be chosen."""
    supervector = MAX_RANK if components is None else components * dimension
    components, rank = (1 if size is None else size for size in (components, rank))
    check_range("the number of components", components, 1, MAX_COMPONENTS)
    check_range("the rank", rank, 1, min(MAX_RANK, supervector))
    if (size := _sums_bytes(components, rank, dimension)) > MAX_SUMS_BYTES:
        raise InputError(
            f"{components} components at rank {rank} need {size / 2**30:.0f} GiB of sums, "
            f"past the limit of {MAX_SUMS_BYTES // 2**30} GiB; lower one of them"
        )


def train_extractor(
    speech: Speech, components: int, rank: int, runner: Runner, *, iterations: int = 5, seed: int = 0
) -> Extractor:
    """Train a UBM and T on the speech, or fetch them from the store. A killed run resumes at its last iteration."""
    check_sizes(components, rank, speech.front_end.dimension)
    mixture = train_mixture(speech, components, runner, seed)
    inputs = (mixture.means, [chunk.key for chunk in speech.chunks], int(rank), int(seed))
    steps = [store.entry("iterations", *inputs, iterations, step) for step in range(iterations + 1)]

    def train() -> store.Arrays:
        aligned = align_all(mixture, speech, runner)
        rng = np.random.default_rng(seed)
        store.ensure(steps[0], lambda: extractor_arrays(total_variability.initialise(mixture, rank, rng)))

        def iterate(previous: Path) -> store.Arrays:
            return extractor_arrays(total_variability.maximise(mixture, _expect(previous, aligned, runner)))

        with runner.bar(total=iterations, desc="Total variability") as bar:
            for previous, step in itertools.pairwise(steps):
                store.ensure(step, partial(iterate, previous))
                bar.update()
        return extractor_arrays(total_variability.diagonalise(shared_extractor(steps[-1])))

    return read_extractor(_keep_only(store.entry("total_variability", *inputs, iterations), train, steps))


def unseen_ivectors(
    extractor: Extractor, folds: list[Speech], scored: list[Speech], upavr: tuple[int, int, int], runner: Runner
) -> Floats:
    """The i-vectors of each `scored[f]`, one after another, as if `folds[f]` had been kept out of T's training.

    T fits its training speakers so closely that their i-vectors are far longer than a stranger's. One M step on the
    other folds' sums takes that out, and keeps the coordinates. `upavr` is N, R and the seed.
    """
    model = extractor_entry(extractor)
    keys = [[chunk.key for chunk in speech.chunks] for speech in (*folds, *scored)]
    steps = [store.entry("sums", store.key(model), keys, fold) for fold in range(len(folds))]

    def expect(speech: Speech) -> store.Arrays:
        sums = _expect(model, align_all(extractor.ubm, speech, runner), runner)
        return {"weighted": sums.weighted, "cross": sums.cross, "second": sums.second}

    def extract() -> store.Arrays:
        store.ensure(model, partial(extractor_arrays, extractor))
        found = []
        with runner.bar(total=2 * len(folds), desc="Calibration") as bar:
            for step, speech in zip(steps, folds, strict=True):
                store.ensure(step, partial(expect, speech))
                bar.update()
            for step, speech in zip(steps, scored, strict=True):
                others = (_read_sums(path) for path in steps if path != step)
                blind = total_variability.solve_loadings(extractor.ubm, reduce(operator.iadd, others))
                found.append(Extraction(blind, speech, runner).ivectors(*upavr))
                store.discard(extractor_entry(blind))
                bar.update()
        return {"ivectors": np.concatenate(found)}

    with store.locked(store.entry("calibration", store.key(model))):  # runs with another N or R share the steps
        return store.read(_keep_only(store.entry("unseen", store.key(model), keys, upavr), extract, steps), "ivectors")


def train_mixture(speech: Speech, components: int, runner: Runner, seed: int = 0) -> Mixture:
    """Train a UBM on frames drawn from all the speech, or fetch it from the store."""
    available = int(speech.frames.sum())
    if available < ubm.MIN_FRAMES_PER_COMPONENT * components:
        raise NotEnoughDataError(
            f"{available} speech frames support at most {available // ubm.MIN_FRAMES_PER_COMPONENT} components "
            f"({ubm.MIN_FRAMES_PER_COMPONENT} frames each), not {components}"
        )
    inputs = ([chunk.key for chunk in speech.chunks], int(components), int(seed))
    schedule = list(ubm.schedule(components))

    size, sample = min(available, schedule[-1][1]), store.entry("sample", *inputs)

    def train() -> store.Arrays:
        store.ensure(sample, partial(_draw_frames, speech, size, seed))
        work = sum(count * min(frames, size) for count, frames in schedule)
        with runner.bar(total=work, desc="UBM", unit_scale=True) as bar:

            def e_step(mixture: Mixture, frames: int) -> ubm.Moments:
                edges = [*range(0, min(frames, size), UBM_TASK_FRAMES), min(frames, size)]
                sums = runner.map(partial(_expect_frames, mixture, sample), list(itertools.pairwise(edges)))
                bar.update(len(mixture.weights) * edges[-1])
                return reduce(operator.add, sums)

            front_end, rng = speech.front_end, np.random.default_rng(seed)
            return mixture_arrays(ubm.train_ubm(e_step, front_end.dimension, components, rng, front_end.aligning))

    return read_mixture(_keep_only(store.entry("ubm", *inputs), train, [sample]))


def _keep_only(result: Path, compute: Callable[[], store.Arrays], steps: list[Path]) -> Path:
    """Put a result in the store, and only then discard the steps that led to it."""
    store.ensure(result, compute)
    for step in steps:
        store.discard(step)
    return result


def _sums_bytes(components: int, rank: int, dimension: int) -> int:
    return 4 * components * rank * ((rank + 1) // 2 + dimension)


def _draw_frames(speech: Speech, size: int, seed: int) -> store.Arrays:
    """`size` frames in random order. Each recording draws its own lots, so a change to one moves no other's."""
    cutoff, lots, drawn = (1.2 * size + 100) / speech.frames.sum(), [], []
    for chunk in speech.chunks:
        frames = store.read(chunk.path, "frames")
        for name, (start, stop) in zip(chunk.ids, chunk.spans(), strict=True):
            own = recording_rng(name, seed).random(stop - start)
            lots.append(own[own < cutoff])
            drawn.append(frames[start:stop][own < cutoff])
    return {"frames": np.concatenate(drawn)[np.argsort(np.concatenate(lots))[:size]]}


def _expect_frames(mixture: Mixture, sample: Path, span: tuple[int, int]) -> ubm.Moments:
    return ubm.expect(mixture, restore(store.read(sample, "frames")[slice(*span)]))


def _expect(model: Path, aligned: list[Aligned], runner: Runner) -> Sums:
    """The E step of T. Each worker takes one share of the chunks, so that it returns its large sums only once."""
    components, dimension, rank = store.read(model, "loadings").shape
    workers = min(runner.workers, len(aligned), MAX_SUMS_BYTES // _sums_bytes(components, rank, dimension))
    shares = [aligned[worker::workers] for worker in range(workers)]
    return reduce(operator.iadd, runner.map(partial(_expect_chunks, model), shares))


def _read_sums(path: Path) -> Sums:
    return Sums(store.read(path, "weighted"), store.read(path, "cross"), store.read(path, "second"))


def _expect_chunks(model: Path, chunks: list[Aligned]) -> Sums:
    extractor = shared_extractor(model)
    found = (
        statistics(extractor.ubm, frames, posteriors) for chunk in chunks for _, frames, posteriors in utterances(chunk)
    )
    return total_variability.expect(extractor, found)
