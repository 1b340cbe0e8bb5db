"""Training the UBM, on a sample of frames that the workers share through the store."""

import itertools
import operator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ivlib.errors import NotEnoughDataError
from ivlib.numerics import ubm
from ivlib.numerics.alignment import Mixture
from ivlib.numerics.partitioning import recording_rng
from ivlib.system.aligned import mixture_arrays, mixture_of
from ivlib.system.hearing import restore
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech
from ivlib.system.store import Arrays, Store, code, digest

CODE = ("numerics/arrays", "numerics/alignment", "numerics/ubm", "numerics/partitioning", "system/ubm_training")
TASK_FRAMES = 2 * ubm.BLOCK


def train_mixture(speech: Speech, components: int, runner: Runner, seed: int = 0) -> Mixture:
    """Train a UBM on frames drawn from all the speech, or fetch it from the store."""
    available = sum(utterance.frames for utterance in speech.utterances)
    if available < ubm.MIN_FRAMES_PER_COMPONENT * components:
        raise NotEnoughDataError(
            f"{available} speech frames support at most {available // ubm.MIN_FRAMES_PER_COMPONENT} components "
            f"({ubm.MIN_FRAMES_PER_COMPONENT} frames each), not {components}"
        )
    store, front_end = speech.store, speech.front_end
    key = digest(code(*CODE), speech.utterances, int(components), int(seed))
    sample = f"sample/{key}"
    schedule = list(ubm.schedule(components))
    size = min(available, schedule[-1][1])

    def train() -> Arrays:
        store.ensure(sample, partial(_draw_frames, speech, size, available, seed))
        work = sum(count * min(frames, size) for count, frames in schedule)
        with runner.bar(total=work, desc="UBM", unit_scale=True) as bar:

            def e_step(mixture: Mixture, frames: int) -> ubm.Moments:
                edges = [*range(0, min(frames, size), TASK_FRAMES), min(frames, size)]
                sums = runner.map(partial(_expect_frames, mixture, store, sample), list(itertools.pairwise(edges)))
                bar.update(len(mixture.weights) * edges[-1])
                return reduce(operator.add, sums)

            rng = np.random.default_rng(seed)
            mixture = ubm.train_ubm(e_step, front_end.dimension, components, rng, front_end.aligning)
            return mixture_arrays(replace(mixture, temperature=front_end.temperature))

    return mixture_of(store.ensure_by_steps(f"ubm/{key}", train, [sample]))


def _draw_frames(speech: Speech, size: int, available: int, seed: int) -> Arrays:
    """`size` frames in random order. Each recording has its own random numbers, so changing one moves no other."""
    cutoff = (1.2 * size + 100) / available
    numbers, drawn = [], []
    for utterance in speech.utterances:
        own = recording_rng(utterance.id, seed).random(utterance.frames)
        numbers.append(own[own < cutoff])
        drawn.append(utterance.read(speech.store)[own < cutoff])
    return {"frames": np.concatenate(drawn)[np.argsort(np.concatenate(numbers))[:size]]}


def _expect_frames(mixture: Mixture, store: Store, sample: str, span: tuple[int, int]) -> ubm.Moments:
    return ubm.expect(mixture, restore(store.mapped(sample)["frames"][slice(*span)]))
