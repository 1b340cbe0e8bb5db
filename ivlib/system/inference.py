"""A trained model at work on a corpus: its i-vectors, and the scores of a trial list."""

from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.manifests import recordings
from ivlib.corpora.trials import locate
from ivlib.errors import InputError
from ivlib.numerics import long_term
from ivlib.numerics.arrays import Floats
from ivlib.numerics.backend import Scoring
from ivlib.system.extraction import Extraction, upavr_cuts
from ivlib.system.model import Model
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech, prepare


def extract(
    model: Model,
    manifest: pd.DataFrame,
    n_partitions: int = 1,
    n_resamplings: int = 0,
    *,
    runner: Runner | None = None,
    skip_bad: bool = False,
) -> tuple[list[str], Floats]:
    """The ids of the usable recordings, and their raw i-vectors, shape (recordings, R N + 1, K)."""
    runner, parts = runner or Runner(), upavr_cuts(n_partitions, n_resamplings, model.seed)[-1].n_partitions
    speech = prepare(recordings(manifest), model.front_end, runner, n_partitions=parts, skip_bad=skip_bad)
    return speech.ids, Extraction(model.extractor, speech, runner).ivectors(n_partitions, n_resamplings, model.seed)


def score(
    model: Model,
    manifest: pd.DataFrame,
    trials: pd.DataFrame,
    scoring: Scoring | None = None,
    *,
    runner: Runner | None = None,
    skip_bad: bool = False,
    source: Path | str = "the trial list",
) -> Floats:
    """A score for each trial, by the model's own scoring unless another is given.

    A calibrated model's own scores are log-likelihood ratios. Only recordings that a trial names are read.
    With `skip_bad`, a trial that names a bad recording scores NaN. `source` names the trials in errors.
    """
    runner, scoring = runner or Runner(), scoring or model.scoring
    enrol, test = locate(trials, manifest["id"], source)
    enrolled, tested = (np.bincount(side, minlength=len(manifest)) > 0 for side in (enrol, test))
    repeats = model.n_resamplings if scoring.method != "plda" else 0
    needed, parts = recordings(manifest[enrolled | tested]), model.n_partitions if repeats else 1
    speech = prepare(needed, model.front_end, runner, n_partitions=parts, skip_bad=skip_bad)

    def vectors(speech: Speech, repeats: int) -> Floats:
        ivectors = Extraction(model.extractor, speech, runner).ivectors(parts, repeats, model.seed)
        return long_term.append(ivectors, speech.mean_cepstra())

    usable = manifest["id"].isin(speech.ids).to_numpy()
    scorable, enrolled = usable[enrol] & usable[test], enrolled & usable
    if not scorable.any():
        raise InputError(f"{source}: every trial names a bad recording")
    tests = vectors(speech, 0)
    enrolments = vectors(speech.only(set(manifest["id"][enrolled])), repeats) if repeats else tests[enrolled[usable]]
    enrol_rows, test_rows = (np.cumsum(side, dtype=np.int32) - 1 for side in (enrolled, usable))
    pairs, sexes = (enrol_rows[enrol[scorable]], test_rows[test[scorable]]), manifest["sex"].to_numpy(str)[enrolled]
    scores = np.full(len(trials), np.nan)
    scores[scorable] = model.backend.score(enrolments, tests[:, 0], pairs, scoring, sexes)
    return model.calibration(scores) if model.calibration and model.gives_ratios(scoring) else scores
