"""What each column of a trial list or a score list means: by its heading, or else by its place and its words.

A *layout* gives the positions of `enrol` and `test`, and of any `side`, `label` and `score`.
"""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.tables import HEAD_LINES, LABELS, Table, to_number
from ivlib.errors import InputError

Layout = dict[str, int]

NAMES = {
    "enrol": ("enrol", "enroll", "enrolment", "enrollment", "model", "utt1", "file1", "audio1", "path1"),
    "test": ("test", "segment", "probe", "utt2", "file2", "audio2", "path2"),
    "side": ("side", "channel"),
    "label": ("label", "targettype", "target_type", "target", "is_target", "key", "same", "same_speaker"),
    "score": ("score", "llr", "scores"),
}
HEADINGS = {word + end: name for name, words in NAMES.items() for word in words for end in ("", "id", "_id")}
DIGITS = {"1": True, "0": False}
LABEL_WORDS = LABELS | DIGITS | {"yes": True, "no": False, "same": True, "different": False}
SIDE_WORDS = {"a": np.int8(0), "b": np.int8(1)}


def open_list(path: Path) -> Table:
    return Table.open(path, HEADINGS, ["enrol", "test"])


def trial_layout(table: Table) -> Layout:
    """With no header: `enrol test`, `1|0 enrol test`, or `enrol test`, perhaps a side or a score, and a label."""
    if table.named:
        return {name: position for name, position in table.named.items() if name != "score"}
    layout, after = _ids(table)
    if len(table.head[0]) == 2:
        return layout
    for position in (after, after + 1) if _all(table, after, _is_number) else (after,):
        if any(cell.lower() in LABELS for cell in _column(table, position)):
            return layout | {"label": position}
    first, last = (sum(cell in DIGITS for cell in _column(table, position)) for position in (0, after))
    if first == last == HEAD_LINES:  # the ids are numbers too, so only the whole list can tell
        first, last = table.read({"label": 0, "test": after}).isin(list(DIGITS)).sum()
    if not first and not last:
        raise InputError(
            f"{table.path}, line {table.first}: found no label in {_shown(table)}; expected "
            "`enrol test target|nontarget`, `1|0 enrol test`, or a header that names the columns enrol, test and label"
        )
    if first == last:
        raise InputError(f"{table.path}: ambiguous, since either end could be the label; use target and nontarget")
    return {"label": 0, "enrol": 1, "test": 2} if first > last else layout | {"label": after}


def score_layouts(table: Table, enrolments: Collection[str]) -> list[Layout]:
    """The layouts that may fit, the likeliest first. With numbers for ids, the score may be at either end.

    With no header, the score comes before the ids, or after them and any side, with perhaps a label beside it.
    """
    if table.named:
        if "score" not in table.named:
            raise InputError(f"{table.path}, line {table.first}: the header names no column score or LLR")
        return [{name: position for name, position in table.named.items() if name != "label"}]
    (layout, after), line = _ids(table), table.head[0]
    if _all(table, after + 1, _is_number):
        is_label, next_is_label = (
            _all(table, at, lambda cell: cell.lower() in LABEL_WORDS) for at in (after, after + 1)
        )
        are_whole = (_all(table, at, re.compile(r"-?\d+").fullmatch) for at in (after, after + 1))
        if (is_label and next_is_label) or (table.delimiter == "," and all(are_whole)):  # split at a decimal comma
            raise InputError(
                f"{table.path}: cannot tell the score in {_shown(table)}; add a header, and use decimal points"
            )
        after += is_label
    layouts = [layout | {"score": after}, {"score": 0, "enrol": 1, "test": 2}][: 1 + (len(line) > 2)]
    layouts.sort(key=lambda one: line[one["enrol"]] not in enrolments)
    return [layouts[0], *(one for one in layouts[1:] if _all(table, one["score"], _is_number))]


def with_sides(table: Table, rows: pd.DataFrame, always: bool = False) -> pd.DataFrame:
    """Name each test `segment:A` or `segment:B`, if the list has a second side or if that is `always` wanted."""
    if "side" in rows and ((side := table.meanings(rows["side"], SIDE_WORDS, "the side A or B")).any() or always):
        names = [f"{segment}:{channel}" for segment in rows["test"].cat.categories for channel in "AB"]
        tests = pd.Categorical.from_codes(2 * rows["test"].cat.codes.to_numpy(np.int32) + side, names)
        return rows.assign(test=tests.remove_unused_categories())
    return rows


def _ids(table: Table) -> tuple[Layout, int]:
    """The ids at the start of a line with any side, and the position after them."""
    if len(table.head[0]) > 3 and _all(table, 2, lambda cell: cell.lower() in SIDE_WORDS):
        return {"enrol": 0, "test": 1, "side": 2}, 3
    return {"enrol": 0, "test": 1}, 2


def _column(table: Table, position: int) -> list[str]:
    return [cells[position] for cells in table.head if len(cells) > position]


def _all(table: Table, position: int, test: Callable[[str], object]) -> bool:
    return position < len(table.head[0]) and all(map(test, _column(table, position)))


def _is_number(cell: str) -> bool:
    return not np.isnan(to_number(cell)) or cell.lower() == "nan"


def _shown(table: Table) -> str:
    return f"the cells {table.head[0][:6]}"
