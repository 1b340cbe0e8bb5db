"""Answers about one recording: whether it is of an enrolled speaker, and which known speaker it is most like.

Files that are given one by one are read once, and nothing of them is stored.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from ivlib.corpora.audio import RECORDING_COLUMNS, Recording
from ivlib.errors import InputError
from ivlib.numerics.arrays import Floats
from ivlib.numerics.calibration import bayes_threshold
from ivlib.system.comparison import Comparison, check_sexes, enrolment_parts, open_for_trials
from ivlib.system.embeddings import Columns, Source
from ivlib.system.runner import Runner
from ivlib.system.store import Memory, Store, digest
lazy from ivlib.corpora.columns import need_labels
lazy from ivlib.corpora.manifests import Corpus, as_manifest, read_corpus
lazy from ivlib.system.model import Model

# Audio, a file of one vector, a vector, or a manifest's row.
Sample = Recording | Path | str | Floats | Mapping[str, Any]


class Verdict(NamedTuple):
    """The raw score. If the model is calibrated, also the natural log-likelihood ratio and the decision.

    `limits` names what holds the evidence back: any of "length", "noise", "bandwidth", "speech" and "channel".
    """

    score: float
    llr: float | None
    threshold: float
    same_speaker: bool | None
    limits: tuple[str, ...] = ()


class Match(NamedTuple):
    """A known speaker, the log-likelihood ratio if the model is calibrated, and the raw score."""

    speaker: str
    llr: float | None
    score: float


def verify(
    model: Model, enrolments: Sample | Sequence[Sample], test: Sample, p_target: float = 0.5, sex: str = ""
) -> Verdict:
    """Whether the test has the speaker of the enrolments, at the prior `p_target` and equal costs of error."""
    threshold = bayes_threshold(p_target)
    if sex not in ("", "m", "f"):
        raise InputError(f"the sex must be m or f; got {sex!r}")
    rows = map(_row, _listed(enrolments))
    distinct = {digest(*map(np.asarray, row.values())): row for row in rows}  # a file given twice is no more evidence
    if not (known := list(distinct.values())):
        raise InputError("verifying needs at least one enrolment recording and a test recording")
    check_sexes(model, np.array([sex or row.get("sex", "") for row in known]))
    partitioning = enrolment_parts(model, model.scoring)
    opened = _open(model, [*known, _row(test)], sex, partitioning.least_frames)
    enrolled = opened.take(np.arange(len(known))).embed(partitioning)
    tested = opened.take(np.array([len(known)])).embed()
    only = np.zeros(1, np.intp)
    comparison = Comparison(model, enrolled, np.array([len(known)]), tested, (only, only))
    score, ratios = float(comparison.scores(model.scoring)[0]), comparison.ratios()
    if ratios is None:
        return Verdict(score, None, threshold, None)
    llr = float(ratios[0]) + 0.0  # so that zero has no sign
    return Verdict(score, llr, threshold, llr > threshold, comparison.limits())


def identify(
    model: Model, known: Corpus, test: Sample, *, runner: Runner | None = None, skip_bad: bool = False
) -> list[Match]:
    """The speakers of a corpus, the likeliest first. Each enrols with all of their recordings.

    A recording with no speaker stands for itself, under its id. The first need not be right: see its ratio.
    """
    need_labels(manifest := as_manifest(known))
    check_sexes(model, manifest["sex"].to_numpy(str))
    tested = _open(model, [_row(test)]).embed()
    partitioning = enrolment_parts(model, model.scoring)
    least_frames = partitioning.least_frames
    opened = open_for_trials(model, Columns.of(manifest), runner or Runner(), Store(), least_frames, skip_bad)
    labels = np.where(opened.columns["speaker"] == "", opened.columns["id"], opened.columns["speaker"]).astype(str)
    speakers, sizes = np.unique(labels, return_counts=True)
    enrolled = opened.embed(partitioning).take(np.argsort(labels, kind="stable"))
    pairs = np.arange(len(speakers)), np.zeros(len(speakers), np.intp)
    comparison = Comparison(model, enrolled, sizes, tested, pairs)
    scores, ratios = comparison.scores(model.scoring), comparison.ratios()
    order = np.argsort(-(scores if ratios is None else ratios), kind="stable")
    llrs = [None] * len(scores) if ratios is None else (ratios + 0.0).tolist()
    return [Match(str(speakers[row]), llrs[row], float(scores[row])) for row in order]


def _listed(samples: Any) -> list[Sample]:
    """One sample, or a list, a table's rows or a column of them, as a list."""
    if hasattr(samples, "iterrows"):
        return [row for _, row in samples.iterrows()]
    if hasattr(samples, "keys"):
        return [samples] if "path" in samples or "vector" in samples else list(samples)
    return list(samples) if isinstance(samples, list | tuple) and not isinstance(samples, Recording) else [samples]


def _row(sample: Sample) -> dict[str, object]:
    """A sample's row of a manifest. Partitions depend on the id, so a file has none: its name changes nothing."""
    if isinstance(sample, Path | str):
        sample = Recording("", str(Path(sample).expanduser().absolute()))
    if hasattr(sample, "keys"):
        given: dict[str, Any] = {**sample}  # type: ignore[dict-item]
        return dict(as_manifest(pd.DataFrame([{"id": given.get("path", "the given vector")} | given])).iloc[0])
    if not isinstance(sample, Recording):
        if np.ndim(sample) != 1:
            raise InputError(f"a vector has one axis; got the shape {np.shape(sample)}. Give several as a list")
        return _row(Recording("", "the given vector")) | {"vector": np.asarray(sample)}
    if not sample.path.lower().endswith((".npz", ".scp")):
        return dict(zip(RECORDING_COLUMNS, sample, strict=True))
    if len(stored := read_corpus(sample.path)) > 1:
        raise InputError(f"{sample.path}: holds {len(stored)} vectors, and one is needed here; `score` takes many")
    return dict(stored.iloc[0])


def _open(model: Model, rows: list[dict[str, object]], sex: str = "", least_frames: int = 1) -> Source:
    if len({"vector" in row for row in rows}) > 1:
        raise InputError("give the enrolments and the test in one form: all as audio, or all as vectors")
    names = [name for name in rows[0] if all(name in row for row in rows)]
    columns = Columns({name: np.fromiter((row[name] for row in rows), object) for name in names})
    return open_for_trials(model, columns.adding(sex=np.full(len(rows), sex)), Runner(1), Memory(), least_frames)
