"""The length study of Section III: the same trials, with both sides cut to each length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ivlib.corpora.manifests import recordings
from ivlib.corpora.protocol import cross_session_pairs, trial_table
from ivlib.errors import MAX_RECORDING_HOURS, NotEnoughDataError, check_range
from ivlib.numerics.arrays import Floats
from ivlib.numerics.backend import COSINE, Backend
from ivlib.numerics.bootstrap import Bootstrap
from ivlib.system.extraction import Extraction
from ivlib.system.speech import prepare
from ivlib.system.study import Study

LADDER = (2, 4, 8, 15, 30, 60, 120, 180, 300, 480)  # seconds; the paper's longest recordings last 8 minutes
SLACK = 0.01  # seconds by which a recording may fall short of a length, since durations are rounded


@dataclass(frozen=True)
class LengthScores:
    """The recordings that were used, their trials, the draws of their speakers, and the scores at each length."""

    manifest: pd.DataFrame
    trials: pd.DataFrame
    bootstrap: Bootstrap
    scores: dict[float, Floats]


def fitted_lengths(long: pd.DataFrame) -> list[int]:
    """The lengths, in seconds, that at least half of the recordings reach. Short recordings get finer steps."""
    typical = long["seconds"].median() + SLACK
    ladder = LADDER if typical >= LADDER[2] else (1, 2, 3, 5)
    lengths = [length for length in ladder if length <= typical]
    if len(lengths) < 2:
        raise NotEnoughDataError("the length study needs half of the test recordings to last 2 s or more")
    return lengths


def cut(manifest: pd.DataFrame, seconds: float) -> pd.DataFrame:
    """The manifest of the first `seconds` of each recording."""
    check_range("a length in seconds", seconds, 0.2, MAX_RECORDING_HOURS * 3600)
    kept = manifest["seconds"].clip(upper=seconds)
    return manifest.assign(end=manifest["start"] + kept, seconds=kept)


def score_lengths(study: Study, backend: Backend, long: pd.DataFrame, lengths: Sequence[float]) -> LengthScores:
    """Cosine scores of the cross-session pairs in `long` at each length. The whole front end runs on each cut.

    A recording that is too short for the longest cut, or has no speech in any one of them, is left out at all lengths.
    """
    long = long[long["seconds"] + SLACK >= max(lengths)]
    if long.empty:
        raise NotEnoughDataError(f"no test recording lasts {max(lengths):g} s")
    vectors = {}
    for length in sorted(lengths):
        speech = prepare(recordings(cut(long, length)), study.front_end, study.runner, skip_bad=True)
        vectors[length] = pd.DataFrame(Extraction(study.extractor, speech, study.runner).ivectors()[:, 0], speech.ids)
        long = long[long["id"].isin(speech.ids)].reset_index(drop=True)

    enrol, test, target = cross_session_pairs(long, seed=study.seed)
    scores = {}
    for length, table in vectors.items():
        sides = np.ascontiguousarray(table.loc[long["id"]])
        scores[length] = backend.score(sides, sides, (enrol, test), COSINE, long["sex"].to_numpy(str))
    bootstrap = Bootstrap(long["speaker"], long["sex"], enrol, test, target, seed=study.seed)
    return LengthScores(long, trial_table(long["id"], enrol, test, target), bootstrap, scores)
