"""One decision from a few files. They are read once and never stored, so the answer comes quickly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ivlib.corpora.audio import Recording, probe
from ivlib.errors import InputError
from ivlib.numerics import long_term
from ivlib.numerics.alignment import align, statistics
from ivlib.numerics.arrays import Floats
from ivlib.numerics.calibration import bayes_threshold
from ivlib.system.extraction import WHOLE, Cut, upavr_cuts
from ivlib.system.model import Model
from ivlib.system.speech import BadRecordingsError, header_fault, length_fault, read_features, restore


class Verdict(NamedTuple):
    """The raw score. If the model is calibrated, also the natural log-likelihood ratio and the decision."""

    score: float
    llr: float | None
    threshold: float
    same_speaker: bool | None


def verify(
    model: Model, enrolments: Sequence[Recording], test: Recording, p_target: float = 0.5, sex: str = ""
) -> Verdict:
    """Whether the test has the speaker of the enrolments, at the prior `p_target` and equal costs of error."""
    threshold = bayes_threshold(p_target)
    if not enrolments:
        raise InputError("verifying needs at least one enrolment recording and a test recording")
    cuts = upavr_cuts(model.n_partitions, model.n_resamplings, model.seed)
    vectors, faults = [], {}
    for recording, its_cuts in [*((enrolment, cuts) for enrolment in dict.fromkeys(enrolments)), (test, [WHOLE])]:
        try:
            vectors.append(_vectors(model, recording, its_cuts))
        except InputError as error:
            faults[recording] = str(error)
    if faults:
        raise BadRecordingsError(faults)
    only = np.zeros(1, np.intp)
    scores = model.backend.score(np.array([vectors[:-1]]), vectors[-1], (only, only), model.scoring, np.array([sex]))
    if model.calibration is None:
        return Verdict(float(scores[0]), None, threshold, None)
    llr = float(model.calibration(scores)[0])
    return Verdict(float(scores[0]), llr, threshold, llr > threshold)


def _vectors(model: Model, recording: Recording, cuts: list[Cut]) -> Floats:
    if fault := header_fault(probe(recording), model.front_end.rate):
        raise InputError(fault)
    stored, means = read_features(recording, model.front_end)
    frames, ubm = restore(stored), model.extractor.ubm
    if fault := length_fault(len(frames), cuts[-1].n_partitions):
        raise InputError(fault)
    posteriors = align(ubm, frames)[0]
    ivectors = model.extractor.ivectors(
        statistics(ubm, frames, posteriors, cut.parts(len(frames), recording.id)) for cut in cuts
    )
    return long_term.append(ivectors[None], means[None])[0]
