"""Training the total variability matrix, T. Each worker sums the E step over its share of the recordings."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ivlib.errors import MAX_COMPONENTS, MAX_RANK, InputError, check_count
from ivlib.numerics import principal, total_variability
from ivlib.numerics.alignment import Mixture, Statistics
from ivlib.numerics.arrays import Floats, Integers
from ivlib.numerics.total_variability import Extractor
from ivlib.system.aligned import Aligner, extractor_arrays, extractor_of
from ivlib.system.hearing import Utterance
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech
from ivlib.system.store import Arrays, Store, code, digest, entry
from ivlib.system.ubm_training import train_mixture

NUMERICS = ("packed", "principal", "scatter", "tempered", "total_variability")
CODE = (*(f"numerics/{name}" for name in NUMERICS), "system/aligned", "system/extractor_training")
MAX_SUMS_BYTES = 8 * 2**30  # for the E step's sums, of which each worker has a copy
MAX_SAMPLE_BYTES = 2**29  # for the statistics from which T starts
EARLY_RECORDINGS_A_DIMENSION = 16  # every iteration but the last takes a new sample, of so many times the rank
PRINCIPAL_RECORDINGS_A_DIMENSION = 8
LEAST_SHARE = 64  # recordings; fewer are not worth a worker's copy of the sums


def check_sizes(components: int | None, rank: int | None, dimension: int) -> None:
    """Refuse sizes past the limits. None stands for a size that is yet to be chosen."""
    supervector = MAX_RANK if components is None else components * dimension
    components, rank = (1 if size is None else size for size in (components, rank))
    check_count("the number of components", components, 1, MAX_COMPONENTS)
    check_count("the rank", rank, 1, min(MAX_RANK, supervector))
    if (size := _sums_bytes(components, dimension, rank)) > MAX_SUMS_BYTES:
        raise InputError(
            f"{components} components at rank {rank} need {size / 2**30:.0f} GiB of sums, "
            f"past the limit of {MAX_SUMS_BYTES // 2**30} GiB; lower one of them"
        )


def train_extractor(
    speech: Speech,
    components: int,
    rank: int,
    runner: Runner,
    *,
    iterations: int = 5,
    seed: int = 0,
    principal_start: bool = False,
) -> Extractor:
    """Train a UBM and T on the speech, or fetch them from the store. A killed run resumes at its last iteration.

    T starts at random, or along the principal axes. The last iteration takes every recording.
    """
    check_sizes(components, rank, speech.front_end.dimension)
    store, early = speech.store, EARLY_RECORDINGS_A_DIMENSION * rank
    mixture = train_mixture(speech, components, runner, seed)
    key = digest(code(*CODE), mixture.means, speech.utterances, int(rank), int(seed), iterations, principal_start)
    steps = [entry("iterations", key, step) for step in range(iterations + 1)]

    def sample(number: int, most: int) -> list[Utterance]:
        rows = np.random.default_rng([seed, number]).permutation(len(speech.utterances))[:most]
        return [speech.utterances[row] for row in np.sort(rows)]

    def start() -> Arrays:
        rng = np.random.default_rng(seed)
        if not principal_start:
            return extractor_arrays(total_variability.initialise(mixture, rank, rng))
        room = max(2 * rank, MAX_SAMPLE_BYTES // (4 * mixture.means.size))
        chosen = sample(0, min(PRINCIPAL_RECORDINGS_A_DIMENSION * rank, room))
        return extractor_arrays(principal.start(mixture, _gathered(mixture, store, chosen, runner), rank, rng))

    def iterate(number: int) -> Arrays:
        aligner = Aligner(store, extractor_of(store.read(steps[number - 1])))
        chosen = sample(number, early if number < iterations else len(speech.utterances))
        sums = _summed(_expect_share, aligner, chosen, runner)
        aligner.release()
        return extractor_arrays(total_variability.maximise(mixture, sums))

    def train() -> Arrays:
        store.ensure(steps[0], start)
        with runner.bar(total=iterations, desc="Total variability") as bar:
            for number in range(1, iterations + 1):
                store.ensure(steps[number], partial(iterate, number))
                bar.update()
        return extractor_arrays(total_variability.diagonalise(extractor_of(store.read(steps[-1]))))

    return extractor_of(store.ensure_by_steps(f"total_variability/{key}", train, steps))


def refine(
    extractor: Extractor, speech: Speech, folds: Integers, runner: Runner, by_em: bool = True
) -> dict[int | None, Extractor]:
    """T after one more step on the speech: under None with all of it, and under each fold's number without that fold.

    T fits its training speakers so closely that their i-vectors are far longer than a stranger's. A step without them
    takes that out. The step is of EM or of `principal`. It leaves all these matrices with the same coordinates.
    """
    store, aligner = speech.store, Aligner(speech.store, extractor)
    method, of_share = (total_variability, _expect_share) if by_em else (principal, _project_share)
    key = digest(code(*CODE), aligner.name, speech.utterances, folds, by_em)
    steps = {fold: entry("sums", key, fold) for fold in np.unique(folds).tolist()}

    def sums_of(fold: int) -> Arrays:
        return vars(_summed(of_share, aligner, speech.take(folds == fold).utterances, runner))

    def without(fold: int | None) -> Floats:
        others = (method.Sums(**store.read(step)) for other, step in steps.items() if other != fold)
        return np.asarray(method.solve_loadings(extractor.ubm, reduce(operator.iadd, others)).loadings)

    def solve() -> Arrays:
        for fold, step in runner.bar(steps.items(), desc="Held-out speakers"):
            store.ensure(step, partial(sums_of, fold))
        aligner.release()
        return dict(zip(map(str, left_out), runner.local().map(without, left_out), strict=True))

    left_out = [None, *steps]
    found = store.ensure_by_steps(f"refined/{key}", solve, list(steps.values()))
    return {fold: Extractor(extractor.ubm, found[str(fold)]) for fold in left_out}


def _summed(of_share: Callable[..., Any], aligner: Aligner, utterances: list[Utterance], runner: Runner) -> Any:
    """A step's sums. Each worker takes one share of the recordings, so that it returns its large sums only once."""
    copies = MAX_SUMS_BYTES // _sums_bytes(*aligner.extractor.loadings.shape)
    workers = min(runner.workers, copies, 1 + len(utterances) // LEAST_SHARE)
    shares = [utterances[worker::workers] for worker in range(workers)]
    return reduce(operator.iadd, aligner.suited(runner, len(utterances)).map(partial(of_share, aligner), shares))


def _expect_share(aligner: Aligner, utterances: list[Utterance]) -> total_variability.Sums:
    return total_variability.expect(aligner.ready(), aligner.all_statistics(utterances))


def _project_share(aligner: Aligner, utterances: list[Utterance]) -> principal.Sums:
    return principal.project(aligner.extractor, aligner.all_statistics(utterances))


def _gathered(mixture: Mixture, store: Store, utterances: list[Utterance], runner: Runner) -> Statistics:
    """The statistics of every utterance, all in memory."""
    count, no_loadings = len(utterances), np.zeros((*mixture.means.shape, 1), np.float32)
    aligner = Aligner(store, Extractor(mixture, no_loadings))
    found = Statistics(*(np.empty((count, size), np.float32) for size in (len(mixture.means), mixture.means.size)))
    spans = [slice(start, start + LEAST_SHARE) for start in range(0, count, LEAST_SHARE)]
    shares = aligner.suited(runner, count).map(
        partial(_share_statistics, aligner), [utterances[span] for span in spans]
    )
    for span, share in zip(spans, shares, strict=True):
        found.counts[span], found.sums[span] = share
    aligner.release()
    return found


def _share_statistics(aligner: Aligner, utterances: list[Utterance]) -> Statistics:
    return Statistics.joined(aligner.all_statistics(utterances))


def _sums_bytes(components: int, dimension: int, rank: int) -> int:
    return 4 * components * rank * ((rank + 1) // 2 + dimension)
