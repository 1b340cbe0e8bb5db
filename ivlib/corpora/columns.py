"""The columns of a manifest: their defaults, and the checks that every kind of corpus must pass."""

import math
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from ivlib.corpora.audio import holds_vectors
from ivlib.corpora.names import as_text, composed
from ivlib.errors import InputError

TEXT = ("id", "path", "speaker", "session", "sex", "channel", "role", "voice", "copy_channel", "synthetic")
NUMBERS = {"start": 0.0, "end": math.inf, "voice_speed": 1.0}
COLUMNS = (*TEXT, *NUMBERS)
DOUBT = "why_unlabelled"  # a column that a folder has in the place of speakers that may be wrong
SPELLINGS = {
    "sex": {
        "m": ("m", "male", "man"),
        "f": ("f", "female", "woman"),
        "": ("", "u", "unknown", "other", "na", "n/a", "-", "?"),
    },
    "channel": {"A": ("a", "left", "l"), "B": ("b", "right", "r"), "": ("",)},  # numbers may count from 0 or 1
    "role": {"train": ("train", "training"), "test": ("test", "testing", "eval", "evaluation"), "": ("",)},
    "synthetic": {"yes": ("yes", "true", "1"), "": ("", "no", "false", "0")},
}


def timed_columns(names: Collection[str]) -> list[str]:
    """Which of `offset` and `duration` name a segment. Neither does alone, and beside `onset`, an offset is an end."""
    has_offset = "offset" in names and not {"start", "onset"} & set(names) and bool({"duration", "end"} & set(names))
    has_duration = "duration" in names and "end" not in names and (has_offset or "start" in names)
    return ["offset"] * has_offset + ["duration"] * has_duration


def complete(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy with every column of a manifest, and defaults where values are missing. Other columns follow."""
    timed = [] if holds_vectors(frame) else timed_columns(list(frame))
    if "offset" in timed:
        frame = frame.assign(start=frame["offset"])
    if "duration" in timed:
        frame = frame.assign(end=frame["start"].astype(float) + frame["duration"].astype(float))
    frame = frame.reindex(columns=[*COLUMNS, *(name for name in frame if name not in COLUMNS)])
    for name in TEXT:
        cells = list(map(str, frame[name].astype(object).where(frame[name].notna(), "").tolist()))
        if not "".join(cells).isascii():
            cells = list(map(composed if name in ("speaker", "session", "voice") else as_text, cells))
        frame[name] = pd.Series(cells, frame.index, str)
    for name, default in NUMBERS.items():
        frame[name] = frame[name].astype(float).fillna(default)
    frame["id"] = frame["id"].mask(frame["id"] == "", frame["path"])
    frame["voice"] = frame["voice"].mask(frame["voice"] == "", frame["speaker"])
    return frame


def checked(frame: pd.DataFrame, source: Path | str, unit: str = "line") -> pd.DataFrame:
    """Complete a frame that is indexed by the lines or rows of `source`, settle its spellings, and check it."""
    if frame.empty:
        raise InputError(f"{source}: lists no recordings")
    frame = complete(frame)

    def refuse(bad: pd.Series, cause: str) -> None:
        if bad.any():
            line = bad.idxmax()
            more = f" (and {bad.sum() - 1} more like it)" if bad.sum() > 1 else ""
            raise InputError(f"{source}, {unit} {line}: {cause.format_map(frame.loc[line])}{more}")

    if not holds_vectors(frame):
        refuse(frame["path"] == "", "the path is empty")
    refuse(frame["id"] == "", "the id is empty")
    for name in SPELLINGS:
        frame[name] = respell(frame[name], name, source, unit)
    frame["end"] = frame["end"].replace(-1, math.inf)
    refuse(frame["start"] < 0, "the start, {start:g} s, is negative")
    refuse(frame["end"] <= frame["start"], "the end, {end:g} s, is not after the start, {start:g} s")
    refuse(frame["voice_speed"] <= 0, "voice_speed must be above 0")
    refuse(frame["id"].duplicated(), "the id {id!r} is repeated")

    labelled = frame[(frame["speaker"] != "") & (frame["sex"] != "")]
    sex = frame["speaker"].map(labelled.groupby("speaker")["sex"].first())
    sex = frame["sex"].mask(sex.notna(), sex.astype(str))
    refuse((frame["sex"] != "") & (frame["sex"] != sex), "speaker {speaker!r} is listed as both male and female")
    return frame.assign(sex=sex).reset_index(drop=True)


def need_labels(manifest: pd.DataFrame) -> None:
    """Refuse a corpus whose folders leave it open who the speakers are, unless they have been given since."""
    if DOUBT in manifest and (unknown := manifest[DOUBT][manifest["speaker"] == ""].dropna()).any():
        raise InputError(unknown.max())


def respell(column: pd.Series, name: str, source: Path | str, unit: str = "line") -> pd.Series:
    """Sexes, channels or roles in their standard spelling. The column is indexed by line number."""
    standard = column.str.lower().map({word: key for key, words in SPELLINGS[name].items() for word in words})
    if standard.isna().any():
        line = standard.isna().idxmax()
        expected = " or ".join(filter(None, SPELLINGS[name]))
        raise InputError(f"{source}, {unit} {line}: the {name} must be {expected}; got {column[line]!r}")
    return standard.astype(str)
