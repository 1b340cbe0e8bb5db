"""A trained model at work on a corpus: its embeddings, and the scores of a trial list.

These are also the methods of `Model`. Lists are imported late, since `verify` needs none and must start quickly.
"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
lazy import pandas as pd

from ivlib.errors import InputError
from ivlib.numerics.arrays import Floats
from ivlib.numerics.backend import Scoring
from ivlib.system import recipes
from ivlib.system.comparison import Comparison, can_judge, check_sexes, enrolment_parts, open_for_trials
from ivlib.system.embeddings import Columns, Embeddings
from ivlib.system.runner import Runner
from ivlib.system.store import Store
lazy from ivlib.corpora.located import locate
lazy from ivlib.corpora.manifests import Corpus, as_manifest
lazy from ivlib.corpora.trials import as_trials
lazy from ivlib.system.model import Model

log = logging.getLogger(__name__)


def embed(
    model: Model,
    manifest: Corpus,
    n_partitions: int | None = None,
    n_resamplings: int | None = None,
    *,
    runner: Runner | None = None,
    skip_bad: bool = False,
) -> Embeddings:
    """The raw vectors of a corpus's usable recordings, with their table. N or R adds UP-AVR's parts."""
    partitioning = recipes.partitioning(n_partitions, n_resamplings, model.partitioning.seed)
    columns = Columns.of(as_manifest(manifest))
    source = model.embedder.open(columns, runner or Runner(), Store(), partitioning.least_frames, skip_bad)
    embeddings = source.embed(partitioning)
    settings = {"n_partitions": partitioning.n_partitions, "extractor": model.embedder.fingerprint}
    columns = embeddings.columns.adding(**{name: np.full(len(embeddings), value) for name, value in settings.items()})
    return Embeddings(embeddings.parts, columns)


def extract(
    model: Model,
    manifest: Corpus,
    n_partitions: int = 1,
    n_resamplings: int = 0,
    *,
    runner: Runner | None = None,
    skip_bad: bool = False,
) -> tuple[list[str], Floats]:
    """`embed` as plain values: the ids of the usable recordings, and their vectors (recordings, R N + 1, K)."""
    embeddings = embed(model, manifest, n_partitions, n_resamplings, runner=runner, skip_bad=skip_bad)
    return embeddings.ids, embeddings.parts


def score(
    model: Model,
    manifest: Corpus,
    trials: pd.DataFrame | Path | str,
    scoring: Scoring | str | None = None,
    *,
    runner: Runner | None = None,
    skip_bad: bool = False,
    source: Path | str = "",
) -> Floats:
    """A score for each trial, by the model's own scoring unless another, or the name of a method, is given.

    A calibrated model's own scores are log-likelihood ratios. An enrolment may name a speaker, and only the recordings
    that the trials need are read. With `skip_bad`, a trial that lacks a side scores NaN. Errors begin with `source`.
    """
    source = source or (trials if isinstance(trials, str | Path) else "the trial list")
    scoring = replace(model.scoring, method=scoring) if isinstance(scoring, str) else scoring or model.scoring
    manifest, runner = as_manifest(manifest), runner or Runner()
    located = locate(as_trials(trials), manifest, source)
    check_sexes(model, manifest["sex"].to_numpy(str)[located.members])
    needed = np.flatnonzero(located.named(len(manifest)))
    least_frames = enrolment_parts(model, scoring).least_frames
    columns = Columns.of(manifest).take(needed)
    opened = open_for_trials(model, columns, runner, Store(), least_frames, skip_bad)
    located, scorable = located.among(needed[opened.rows], len(manifest))
    if not scorable.any():
        raise InputError(f"{source}: every trial names a bad recording")
    tests = opened.embed()
    if enrolment_parts(model, scoring).n_resamplings:
        enrolled = opened.take(located.members).embed(model.partitioning)
    else:
        enrolled = tests.take(located.members)
    comparison = Comparison(model, enrolled, located.sizes, tests, (located.enrol, located.test))
    ratios = comparison.ratios(runner) if model.calibrated and scoring == model.scoring else None
    kind = "raw scores, not likelihood ratios" if ratios is None else "calibrated log-likelihood ratios"
    log.info("The scores are %s (%s, norm %s).", kind, scoring.method, scoring.norm)
    if not can_judge(model, opened.columns):
        log.warning("The model learnt from synthetic voices, so its scores say nothing about real ones.")
    scores = np.full(len(scorable), np.nan)
    scores[scorable] = comparison.scores(scoring) if ratios is None else ratios
    return scores
