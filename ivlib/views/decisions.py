"""What `verify` and `identify` print."""

import math

from ivlib.system.model import Model
from ivlib.system.verification import Match, Verdict
from ivlib.views.terminal import printable

WEAK = math.log(10)  # a ratio under ten to one, either way
LIMITS = {
    "length": "length: a side has only a few seconds of speech",
    "noise": "noise or reverberation",
    "bandwidth": "bandwidth: a side has a narrow band, as on a telephone line",
    "speech": "doubt that a side holds any speech",
    "channel": "the channel: a side's spectrum is unlike those that the model learnt from",
}


def verdict_in_words(model: Model, verdict: Verdict, p_target: float) -> str:
    if verdict.llr is None:
        return f"Score: {verdict.score:.3f}\n{_why_no_ratio(model)}"
    lines = [
        f"Log-likelihood ratio: {verdict.llr:.2f}",
        f"Prior of the same speaker: {p_target:g}, so the threshold is {verdict.threshold:.2f}",
        f"Decision: {'same speaker' if verdict.same_speaker else 'different speakers'}",
    ]
    if abs(verdict.llr) < WEAK:
        lines.append("The evidence is weak: under ten to one. Do not rely on this decision.")
    if verdict.limits:
        lines.append(f"It is limited by {'; and by '.join(LIMITS[name] for name in verdict.limits)}.")
    return "\n".join(lines)


def ranking_in_words(model: Model, matches: list[Match]) -> str:
    best = matches[0].llr
    lines = [f"{'Raw score' if best is None else 'Log-likelihood ratio':>20}  Speaker"]
    lines += [f"{score if llr is None else llr:20.2f}  {printable(speaker)}" for speaker, llr, score in matches]
    if best is None:
        lines.append(_why_no_ratio(model))
    elif not any(match.llr for match in matches):
        lines.append("There is no evidence: the recording does not sound like speech.")
    elif best == 0:
        lines.append("No ratio is above 0, and one of 0 means that a speaker's recordings do not sound like speech.")
    elif best < 0:
        lines.append("No ratio is above 0, so the recording may be of none of them.")
    elif best < WEAK:
        lines.append("The evidence is weak: even the first has under ten to one.")
    return "\n".join(lines)


def _why_no_ratio(model: Model) -> str:
    if model.calibration:
        return "No decision: the model learnt from synthetic voices, so it knows nothing of real ones."
    return "No decision: the model is not calibrated. Train it on more speakers, each with several recordings."
