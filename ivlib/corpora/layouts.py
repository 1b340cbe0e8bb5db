"""What each column of a trial list or a score list means: by its heading, or else by its place and its words.

A *layout* gives the positions of `enrol` and `test`, and of any `side`, `label` and `score`.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.tables import HEAD_LINES, LABELS, Table, heading, to_number
from ivlib.errors import InputError

Layout = dict[str, int]

NAMES = {
    "enrol": ("enrol", "enroll", "enrolment", "enrollment", "model"),
    "test": ("test", "segment", "probe"),
    "side": ("side", "channel"),
    "label": ("label", "targettype", "target_type", "target", "is_target", "key", "truth", "same"),
    "score": ("score", "llr"),
}
ENDINGS = ("", "id", "_id", "_file", "_path", "_wav", "_utt")
HEADINGS = {word + end: name for name, words in NAMES.items() for word in words for end in ENDINGS}
DIGITS = {"1": True, "0": False, "1.0": True, "0.0": False}
LABEL_WORDS = LABELS | DIGITS
SIDE_WORDS = {"a": np.int8(0), "b": np.int8(1)}


def open_list(path: Path) -> Table:
    """A line is no header if it, or one above it, holds a value, or if its first word is an id further down."""
    table = Table.open(path, HEADINGS, ["enrol", "test"])
    header, *below = table.head
    above = [cell for cells in table.title if len(cells) == len(header) for cell in cells]
    words = {*map(str.lower, header)} - {"target"} | {*map(str.lower, above)}
    is_data = any(_is_number(word) or word in LABELS for word in words)
    if table.named and (is_data or any(cells[0] == header[0] != "" and cells != header for cells in below)):
        return Table.open(path, {})
    if "side" in table.named and any(
        cell.lower() not in SIDE_WORDS for cell in _column(table, table.named["side"])[1:2]
    ):
        return replace(table, named={name: at for name, at in table.named.items() if name != "side"})  # another channel
    return table


def trial_layout(table: Table) -> Layout:
    """With no header: `enrol test`, `1|0 enrol test`, or `enrol test`, perhaps a side or a score, and a label."""
    if table.named:
        return {name: position for name, position in table.named.items() if name != "score"}
    (layout, after), line = _ids(table), table.head[0]
    if len(line) == after:
        return layout
    if any(HEADINGS.get(heading(cell)) == "label" for cell in line[after:] if cell.lower() not in LABELS):
        raise InputError(f"{table.path}, line {table.first}: a header must name the columns enrol and test; got {line}")
    for position in (after, after + 1) if _all(table, after, _is_number) else (after,):
        if 2 * sum(cell.lower() in LABELS for cell in _column(table, position)) >= len(table.head):
            return layout | {"label": position}
    first, last = (sum(cell in DIGITS for cell in _column(table, position)) for position in (0, after))
    if first == last == HEAD_LINES:  # the ids are numbers too, so only the whole list can tell
        first, last = table.read({"label": 0, "test": after}).isin(list(DIGITS)).sum()
    if not first and not last:
        raise InputError(
            f"{table.path}, line {table.first}: found no label in {line[:6]}; expected `enrol test target|nontarget`, "
            "`1|0 enrol test`, or a header that names the columns enrol, test and label"
        )
    if first == last:
        raise InputError(f"{table.path}: ambiguous, since either end could be the label; use target and nontarget")
    return {"label": 0, "enrol": 1, "test": 2} if first > last else layout | {"label": after}


def score_layouts(table: Table, enrolments: Collection[str]) -> list[Layout]:
    """The layouts that may fit, the likeliest first. With numbers for ids, the score may be at either end.

    With no header, the score comes before the ids, or after them and any side. A label may come before or after it.
    """
    if table.named:
        if "score" not in table.named:
            raise InputError(f"{table.path}, line {table.first}: the header names no column score or LLR")
        return [{name: position for name, position in table.named.items() if name != "label"}]
    (layout, after), line = _ids(table), table.head[0]

    def is_label(position: int) -> bool:
        return _all(table, position, lambda cell: cell.lower() in {*LABEL_WORDS, "-1"})

    if len(line) > after + 1 and not _all(table, after + 1, lambda cell: cell.lower() in LABELS):
        is_split = table.delimiter == "," and "." not in "".join(_column(table, after) + _column(table, after + 1))
        if is_split or (is_label(after) and is_label(after + 1)):  # the first at a decimal comma
            raise InputError(f"{table.path}: cannot tell the score in {line[:6]}; add a header, and use decimal points")
        after += is_label(after)
    layouts = [layout | {"score": after}, {"score": 3 * (len(line) > 3 and is_label(0)), "enrol": 1, "test": 2}]
    first, *others = sorted(layouts[: 1 + (len(line) > 2)], key=lambda one: line[one["enrol"]] not in enrolments)
    return [first, *(one for one in others if _all(table, one["score"], _is_number))]


def with_sides(table: Table, rows: pd.DataFrame, always: bool = False) -> pd.DataFrame:
    """Name each test `segment:A` or `segment:B`, if the list has a second side or if that is `always` wanted."""
    if "side" in rows and ((side := table.meanings(rows["side"], SIDE_WORDS, "the side A or B")).any() or always):
        names = [f"{segment}:{channel}" for segment in rows["test"].cat.categories for channel in "AB"]
        tests = pd.Categorical.from_codes(2 * rows["test"].cat.codes.to_numpy(np.int32) + side, names)
        return rows.assign(test=tests.remove_unused_categories())
    return rows


def _ids(table: Table) -> tuple[Layout, int]:
    """The ids at the start of a line with any side, and the position after them."""
    may_end_in_an_id = len(table.head[0]) == 3 and _all(table, 0, _is_number)  # as in `1 a b`
    if not may_end_in_an_id and _all(table, 2, lambda cell: cell.lower() in SIDE_WORDS):
        return {"enrol": 0, "test": 1, "side": 2}, 3
    return {"enrol": 0, "test": 1}, 2


def _column(table: Table, position: int) -> list[str]:
    return [cells[position] for cells in table.head if len(cells) > position]


def _all(table: Table, position: int, test: Callable[[str], object]) -> bool:
    return position < len(table.head[0]) and all(map(test, _column(table, position)))


def _is_number(cell: str) -> bool:
    return not np.isnan(to_number(cell)) or cell.lower() == "nan"
