"""The length study of Section III: the same trials, with both sides cut to each length."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ivlib.errors import MAX_RECORDING_HOURS, NotEnoughDataError, check_range
from ivlib.numerics.arrays import Floats
from ivlib.numerics.splits import Pairs, cross_session_pairs
from ivlib.study import methods
from ivlib.study.folds import TrainedFold
from ivlib.study.results import Result, interval_columns
from ivlib.study.study import Study
from ivlib.system.embedders import IVectorEmbedder
from ivlib.system.embeddings import Columns
from ivlib.system.faults import BadRecordingsError
from ivlib.system.speech import Request, feature_entries
from ivlib.system.store import Arrays, Memory, Store, entry
from ivlib.system.tested import Counts, Tested

LADDER = (2, 4, 8, 15, 30, 60, 120, 180, 300, 480)  # seconds; the paper's longest recordings last 8 minutes
SHORT_LADDER = (1, 2, 3, 5)
SLACK = 0.01  # seconds by which a recording may fall short of a length, since durations are rounded
BATCH = 256  # cuts whose features are in memory at a time


@dataclass(frozen=True)
class LengthScores:
    """The cosine scores at each length, of the trials of all the folds. Each kind of speech is a condition."""

    tested: Tested
    scores: dict[float, Floats]

    @classmethod
    def of(cls, study: Study, ivectors: Mapping[float, list[Floats]]) -> LengthScores:
        """Score the cross-session pairs of `embed_cuts` at each length, with LDA + WCCN and no normalisation.

        A recording with no speech in one cut is left out at all lengths. Long pairs are scarce, so the folds' trials
        are measured as one list.
        """
        tables: list[pd.DataFrame] = []
        pairs = []
        scores: dict[float, list[Floats]] = {length: [] for length in sorted(ivectors)}
        for fold in study.folds:
            vectors = {length: ivectors[length][fold.number] for length in scores}
            usable = np.all([np.isfinite(own[:, 0]) for own in vectors.values()], axis=0)
            if not usable.any():
                continue
            long = reaching(fold.fold.long, max(ivectors))[usable]
            own = _pairs(long, study.recipe.seed)
            backend = fold.backend(methods.PI_LDA)
            for length, sides in vectors.items():
                scores[length].append(
                    backend.score(sides[usable], sides[usable], own[:2], sexes=long["sex"].to_numpy(str))
                )
            start = sum(map(len, tables))
            pairs.append((own.enrol + start, own.test + start, own.target))
            tables.append(long)
        if not tables:
            raise NotEnoughDataError(f"no test recording lasts {max(ivectors):g} s")
        columns, joined = Columns.of(pd.concat(tables)), Pairs.joined(pairs)
        kinds = {kind: (columns["speech"] == kind)[joined.enrol] for kind in pd.unique(columns["speech"])}
        tested = Tested(columns, joined, kinds, [study.recipe.seed])
        return cls(tested, {length: np.concatenate(own) for length, own in scores.items()})

    @property
    def counts(self) -> Counts:
        return min(self.tested.counts.values())

    def steps(self) -> pd.DataFrame:
        """For each kind of speech, the paired fall in old minDCF from each length to the next."""
        results = {seconds: self.result(seconds) for seconds in self.scores}
        rows = []
        for speech, counts in self.tested.counts.items():
            for shorter, longer in itertools.pairwise(results):
                row = {"speech": speech, "from_seconds": shorter, "to_seconds": longer, "target_pairs": counts.targets}
                rows.append(row | results[longer].gain_over(results[shorter], "min_dcf_old", speech))
        return pd.DataFrame(rows)

    def result(self, seconds: float) -> Result:
        return Result(list(self.tested.conditions), self.tested.rates(self.scores[seconds])[None])

    def errors(self) -> pd.DataFrame:
        """The error rates and the Fisher score of each kind of speech at each length."""
        rows = []
        for seconds, scores in self.scores.items():
            result = self.result(seconds)
            for speech, chosen in self.tested.conditions.items():
                fisher = self.tested.trusted(self.tested.bootstraps[speech].fisher_score(scores[chosen]), speech)
                row = {"speech": speech, "seconds": seconds, "target_pairs": self.tested.counts[speech].targets}
                rows.append(row | result.columns(speech) | interval_columns(fisher_score=fisher))
        return pd.DataFrame(rows)

    def means(self) -> pd.DataFrame:
        """The mean and the standard deviation of each kind of score, for each kind of speech at each length."""
        rows = []
        for speech, chosen in self.tested.conditions.items():
            target = self.tested.pairs.target[chosen]
            for seconds, scores in self.scores.items():
                means = self.tested.trusted(self.tested.bootstraps[speech].means(scores[chosen]), speech)
                for name, mean, kind in zip(("Intra-speaker", "Inter-speaker"), means, (target, ~target), strict=True):
                    row = {"speech": speech, "seconds": seconds, "pairs": name, **interval_columns(score=mean)}
                    rows.append(row | {"score_sd": scores[chosen][kind].std()})
        return pd.DataFrame(rows)


def reached(study: Study) -> pd.Series:
    """For each length that has both kinds of trial, the target pairs whose recordings both reach it."""
    study.need_audio("the length study")
    ladder = LADDER if study.protocol.long["seconds"].median() + SLACK >= LADDER[2] else SHORT_LADDER
    counts = {}
    for length in ladder:
        pairs = [_pairs(reaching(fold.long, length), study.recipe.seed) for fold in study.protocol.folds]
        target = np.concatenate([own.target for own in pairs])
        kinds = study.protocol.long["speech"].nunique()
        if target.any() and not target.all():
            counts[length] = target.sum() // kinds
    if len(counts) < 2:
        raise NotEnoughDataError("the length study needs test speakers with two sessions of 2 s or more")
    return pd.Series(counts)


def usual_lengths(study: Study) -> list[int]:
    """The lengths, in seconds, that half of the target pairs reach, and at least two."""
    counts = reached(study)
    return list(counts.index[: max(2, np.count_nonzero(counts >= counts.max() / 2))])


def reaching(manifest: pd.DataFrame, seconds: float) -> pd.DataFrame:
    return manifest[manifest["seconds"] + SLACK >= seconds]


def cut(manifest: pd.DataFrame, seconds: float) -> pd.DataFrame:
    """The manifest of the first `seconds` of each recording."""
    check_range("a length in seconds", seconds, 0.2, MAX_RECORDING_HOURS * 3600)
    kept = manifest["seconds"].clip(upper=seconds)
    return manifest.assign(end=manifest["start"] + kept, seconds=kept)


def embed_cuts(study: Study, seconds: float, longest: float) -> list[Floats]:
    """For each fold, the i-vectors of the first `seconds` of its `long` recordings that reach `longest`.

    The whole front end runs on each cut. One with no speech gets NaN.
    """
    study.need_audio("the length study")
    return [_vectors(study, fold, cut(reaching(fold.fold.long, longest), seconds)) for fold in study.folds]


def _pairs(long: pd.DataFrame, seed: int) -> Pairs:
    """The pairs within each kind of speech, as positions in `long`.

    Where simulated microphones vary, pairs that share one are left out, since no target does.
    """
    found = [Pairs(np.empty(0, int), np.empty(0, int), np.empty(0, bool))]
    for rows in long.groupby("speech").indices.values():
        kind = long.iloc[rows]
        enrol, test, target = cross_session_pairs(kind["speaker"], kind["session"], kind["sex"], seed=seed)
        microphone = pd.factorize(kind["copy_channel"])[0]
        apart = (microphone[enrol] != microphone[test]) | (microphone.max() == 0)
        found.append(Pairs(rows[enrol], rows[test], target).take(apart))
    return Pairs.joined(found)


def _vectors(study: Study, fold: TrainedFold, cuts: pd.DataFrame) -> Floats:
    """The i-vector of each cut, or NaN for one with no speech. The store keeps these, but not their features."""
    embedder = fold.embedder
    assert isinstance(embedder, IVectorEmbedder)

    def compute() -> Arrays:
        vectors = np.full((len(cuts), embedder.dimension), np.nan, np.float32)
        for start in range(0, len(cuts), BATCH):
            try:
                batch = Columns.of(cuts[start : start + BATCH])
                source = embedder.open(batch, study.runner, Memory(), skip_bad=True)
            except BadRecordingsError:
                continue
            vectors[start + source.rows] = source.embed().vectors
        return {"vectors": vectors}

    store = Store()
    name = entry("cuts", fold.test.key, feature_entries(Request(Columns.of(cuts), embedder.front_end)))
    return store.read(store.ensure(name, compute))["vectors"]
