"""Calibration, on training speakers who are strangers to the back ends and to T alike."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ivlib.errors import NotEnoughDataError
from ivlib.numerics import covariance, traits
from ivlib.numerics.arrays import Floats, Integers, Labels, Mask
from ivlib.numerics.backend import Backend
from ivlib.numerics.calibration import Calibration, calibrate_held_out, hold_out
from ivlib.numerics.cues import Cues
from ivlib.numerics.effects import CALL, LINE, MICROPHONE, ROOM, TUNE
from ivlib.numerics.features import COVARIANCES
from ivlib.numerics.fusion import CLOSENESS, SCORES, SHARED_TRAITS, Fusion, Kind, Weigher
from ivlib.numerics.labelled import Labelled
from ivlib.numerics.projections import ShrinkageWCCN
from ivlib.numerics.splits import Pairs, cross_session_pairs, spans_sessions
from ivlib.numerics.total_variability import Extractor
from ivlib.numerics.traits import Familiar, Gauge
from ivlib.system.copies import CLEAN, VOICE
from ivlib.system.embeddings import Columns, Embeddings, Source
from ivlib.system.extraction import as_strangers
from ivlib.system.recipes import Recipe
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech

APART = "apart"  # a pair whose sides are in different scenes
ONE_LINE = "one line"  # such a pair, with one side clean and the other on a line
KINDS = {
    CLEAN: Kind(6, SCORES),
    APART: Kind(4.5, SCORES, -1),
    ONE_LINE: Kind(1.5, SCORES, -1),
    ROOM: Kind(3, SHARED_TRAITS),
    LINE: Kind(1.5, CLOSENESS),
    CALL: Kind(1.5, CLOSENESS),
    MICROPHONE: Kind(3, SHARED_TRAITS),
    VOICE: Kind(1, SHARED_TRAITS),
    TUNE: Kind(1.5, SHARED_TRAITS),
}
MOST_PAIRS = 4000  # of each kind and class, in each fold
FEW_PAIRS = 30  # a kind with fewer of either class counts for less
CAUTION = 0.75  # scales ratios that were learnt within sessions, where a voice varies too little

log = logging.getLogger(__name__)


def calibration_of(training: Labelled, source: Source, recipe: Recipe, kept_means: int) -> Calibration:
    """One scale and one offset, from the training recordings as they are."""
    folds = hold_out(training, recipe.seed)
    numbers = np.argmax([fold.members for fold in folds], axis=0)
    scored = np.isin(np.arange(len(training)), np.concatenate([fold.scored for fold in folds]))
    unheard = training.vectors.copy()
    unheard[scored, :, : unheard.shape[2] - kept_means] = source.unheard(numbers, scored, recipe.partitioning)
    fit: Callable[[Labelled], Backend] = partial(recipe.fit_backend, kept_means=kept_means)
    return calibrate_held_out(training, folds, fit, recipe.scoring, unheard)


class View(NamedTuple):
    """What one back end sees: its training vectors with their folds, and its vectors of the `copies.scenes`.

    `say` is its weight in its stream.
    """

    training: Labelled
    folds: Integers
    kept_means: int
    scenes: Floats
    recipe: Recipe
    say: float = 1.0
    least_shrinkage: float = 0.0

    def backend(self, without: int | None = None) -> Backend:
        """Fitted to every fold, or to all but one."""
        return self.recipe.fit_backend(self.training[self.folds != without], self.kept_means, self.least_shrinkage)


def views_of(
    training: Labelled,
    speech: Speech,
    folds: Integers,
    extractors: Mapping[int | None, Extractor],
    scenes: Speech,
    recipe: Recipe,
    runner: Runner,
) -> list[View]:
    """A stream's i-vectors and its covariances. A scene's i-vector is from a T that has not heard its fold."""
    front_end, shrunk = speech.front_end, replace(recipe, projection=ShrinkageWCCN(covariance.SHRINKAGE))
    unheard = Embeddings(as_strangers(extractors, scenes, scenes.columns["fold"], runner), scenes.columns)
    views = [View(training, folds, front_end.kept_means, unheard.with_long_term()[:, 0], recipe)]
    edges = np.cumsum(front_end.covariance_sizes)[:-1]
    covariances = (np.hsplit(one.columns["covariance"], edges) for one in (speech, scenes))
    for name, own, of_scenes in zip(front_end.covariances, *covariances, strict=True):
        labelled = speech.columns.labelled(own)
        views.append(View(labelled, folds, 0, of_scenes, shrunk, COVARIANCES[name], covariance.SHRINKAGE))
    return views


def fusion_of(streams: Sequence[Sequence[View]], scenes: Columns, recipe: Recipe, runner: Runner) -> Weigher:
    """The gauge and the fusion, from the scenes' copies and their pairs."""
    pairs, kinds = _pairs(scenes, recipe.seed)
    whole, inner = (
        Familiar.fit(view.training.vectors[:, 0, -view.kept_means :], view.folds)
        for view in (streams[traits.CLEAN][0], streams[traits.NARROW][0])
    )
    effects = scenes["kind"], np.array([effect.speed for effect in scenes["effect"]])
    of_scenes = [[view.scenes for view in views] for views in streams]
    gauge, found = Gauge.fit((whole, inner), scenes.quality(), of_scenes, *effects, scenes["fold"])
    cues, rows = _cues([*views for views in streams], scenes, pairs, runner), found.as_rows()
    says = block_diag(*([view.say for view in views] for views in streams))
    names, speakers = np.unique(scenes["speaker"].astype(str), return_inverse=True)
    shares = _shares(kinds, pairs.target, speakers[pairs.enrol])
    sides = rows[pairs.enrol], rows[pairs.test]
    fusion = Fusion.fit(cues, says, sides, pairs.target, kinds, shares, KINDS, len(names))
    labelled = scenes.take(scenes["session"] != "")
    if len(labelled["id"]) and spans_sessions(labelled["speaker"], labelled["session"]):
        return Weigher(gauge, fusion)
    log.info("No speaker is known to have two sessions, so the ratios are made more cautious.")
    return Weigher(gauge, replace(fusion, caution=CAUTION))


def _cues(views: Sequence[View], scenes: Columns, pairs: Pairs, runner: Runner) -> Floats:
    """Each fold's pairs, by back ends that were fitted to the other folds: shape (trials, 2, views)."""
    found, folds = np.empty((len(pairs.target), 2, len(views)), np.float32), scenes["fold"][pairs.enrol]

    def fill(fold: int) -> None:
        backends = [view.backend(fold) for view in views]
        rows, own = np.flatnonzero(scenes["fold"] == fold), folds == fold
        vectors = [view.scenes[rows] for view in views]
        cues = Cues.of(backends, vectors, vectors, scenes["sex"][rows].astype(str))
        found[own] = cues(*np.searchsorted(rows, pairs.take(own)[:2]))

    list(runner.local().map(fill, np.unique(folds).tolist()))
    return found


def _pairs(scenes: Columns, seed: int) -> tuple[Pairs, Labels]:
    """A sample of each fold's pairs, and the kind of each. Targets span sessions, if the labels allow it."""
    sessions = scenes["session"] if spans_sessions(scenes["speaker"], scenes["session"]) else scenes["original"]
    sessions = np.where(sessions == "", scenes["original"], sessions)
    rng, found, kinds = np.random.default_rng(seed), [], []
    names, kind = np.array([*KINDS]), np.array([[*KINDS].index(name) for name in scenes["kind"]])
    for fold in np.unique(scenes["fold"]):
        rows = np.flatnonzero(scenes["fold"] == fold)
        labels = scenes["speaker"][rows], sessions[rows], scenes["sex"][rows]
        first, second, target = cross_session_pairs(*labels, np.inf)
        first, second = rows[first], rows[second]
        are_clean, are_strange, are_lines = ((names == name)[kind] for name in (CLEAN, VOICE, LINE))
        together = (scenes["scene"][first] == scenes["scene"][second]) | (are_clean[first] & are_clean[second])
        one_line = (are_clean[first] & are_lines[second]) | (are_lines[first] & are_clean[second])
        mixed = {ONE_LINE: one_line, APART: ~(together | one_line | are_strange[first] | are_strange[second])}
        for number, name in enumerate(names):
            for of_class in (target, ~target):
                chosen = np.flatnonzero(of_class & mixed.get(name, together & (kind[first] == number)))
                chosen = rng.permutation(chosen)[:MOST_PAIRS]
                found.append((first[chosen], second[chosen], target[chosen]))
                kinds.append(np.full(len(chosen), name))
    pairs = Pairs.joined(found)
    if not pairs.has_both_kinds():
        raise NotEnoughDataError("holding speakers out needs some with two or more recordings")
    return pairs, np.concatenate(kinds)


def _shares(kinds: Labels, target: Mask, speakers: Integers) -> Floats:
    """Each kind of pair has its share, and its two classes weigh the same, so that no kind is itself evidence.

    Within a class, each speaker with many pairs weighs about the same, so that no one voice decides.
    """
    shares = np.zeros(len(target))
    for name, (share, *_) in KINDS.items():
        classes = [(kinds == name) & of_class for of_class in (target, ~target)]
        trust = min(1, min(map(np.count_nonzero, classes)) / FEW_PAIRS)
        for members in classes:
            weights = 1 / (np.bincount(speakers[members])[speakers[members]] + FEW_PAIRS / 3)
            shares[members] = share * trust * weights / weights.sum()
    return shares
