"""CSV manifests, as people and spreadsheets save them."""

import csv
import os
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.audio import holds_vectors
from ivlib.corpora.columns import COLUMNS, NUMBERS, TEXT, checked, complete, respell, timed_columns
from ivlib.corpora.names import as_text
from ivlib.corpora.tables import Table, heading, to_number
from ivlib.errors import InputError
from ivlib.files import atomic

HEADINGS = {name: name for name in COLUMNS} | {  # where a file has two headings for a column, the earlier here wins
    **dict.fromkeys(("file_path", "filepath", "audio_path", "audio_filepath", "file", "file_name", "filename"), "path"),
    **dict.fromkeys(("speaker_id", "speakerid", "spk", "spk_id"), "speaker"),
    **dict.fromkeys(("session_id", "sessionid"), "session"),
    **dict.fromkeys(("start_time", "begin"), "start"),
    **dict.fromkeys(("end_time", "stop"), "end"),
    **{"wav": "path", "gender": "sex", "offset": "offset", "duration": "duration"},
}
OTHER_UNIT = re.compile(r"(.+)_(ms|milliseconds|min|minutes|samples?|frames?)")
GROUPED = re.compile(r"^\d{1,3}([.,\s])\d{3}(?!\1)[.,]\d+$")  # 1,200.5 or 1.200,5 or 1 200,5
FORMULA = re.compile(r"'*[=+\-@]")  # a spreadsheet would run such a cell, so it is written behind one more apostrophe


def read_manifest(path: Path) -> pd.DataFrame:
    """Read a CSV manifest. Columns that a manifest does not define are kept, as text."""
    table = Table.open(path, HEADINGS, ["path"])
    if not table.named:
        raise InputError(f"{path}: found no header with a `path` column")
    header, named = table.head[0], table.named
    words = [unit[1] if (unit := OTHER_UNIT.fullmatch(word)) else word for word in map(heading, header)]
    timed = {"start", "end", *timed_columns([HEADINGS.get(word, word) for word in words])}
    for word in map(heading, header):
        if (unit := OTHER_UNIT.fullmatch(word)) and HEADINGS.get(unit[1]) in timed - set(named):
            raise InputError(f"{path}, line {table.first}: {word!r} is not in seconds; give times in seconds")
    others = {cell: i for i, cell in enumerate(header) if cell and i not in named.values() and cell not in COLUMNS}
    frame = table.read(named | others, optional=named | others).apply(_unguarded)
    numeric = [name for name in sorted({*NUMBERS, *timed}, reverse=True) if name in frame]
    frame[numeric] = _numbers(table, frame[numeric])
    unnamed = frame["id"] == "" if "id" in frame else True
    frame = complete(frame)
    shared = frame[frame["id"].duplicated(keep=False) & unnamed]
    frame.loc[shared.index, "id"] = _longer_ids(path, shared)
    folder = as_text(str(path.parent.resolve()))
    frame["path"] = [written and _absolute(written, folder) for written in frame["path"].tolist()]
    return checked(frame, path)


def write_manifest(path: str | Path, frame: pd.DataFrame) -> None:
    """Write a manifest's standard columns, atomically, so that `read_corpus` gives them back."""
    if holds_vectors(frame):
        raise InputError(f"{path}: a CSV manifest cannot hold stored vectors; save them as an .npz file")
    table = complete(frame)[list(COLUMNS)]
    for name in TEXT:
        table[name] = ["'" * bool(FORMULA.match(cell)) + cell for cell in table[name].tolist()]
    table["end"] = table["end"].replace(np.inf, np.nan)
    table = table.drop(columns=[name for name in ("copy_channel", "synthetic") if table[name].eq("").all()])
    with atomic(Path(path)) as scratch:
        table.to_csv(scratch, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _unguarded(column: pd.Series) -> pd.Series:
    cells = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in column.tolist()]
    return pd.Series(cells, column.index, str)


def _numbers(table: Table, cells: pd.DataFrame) -> pd.DataFrame:
    """`1,234` or `1.234` is refused where the rest of the file leaves open whether it is over a thousand."""
    texts = cells.map(partial(GROUPED.sub, lambda match: match[0].replace(match[1], "")))
    doubtful = {cell for cell in texts.to_numpy().flat if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)}
    marks = {mark for cell in set(texts.to_numpy().flat) - doubtful for mark in ".," if mark in cell}
    open_to_doubt = [cell for cell in doubtful if cell[-4] not in (marks or (".," if table.delimiter == ";" else "."))]
    numbers = texts.map(to_number)
    for name, column in texts.items():
        bad, advice = column.isin(open_to_doubt), "use decimal points and no thousands separators"
        table.refuse(column.index, bad, f"{column[bad.idxmax()]!r} may be a decimal or over a thousand; {advice}")
        bad = numbers[name].isna() & ~column.str.lower().isin(["", "na", "n/a", "nan"])
        table.refuse(column.index, bad, f"the {name} must be a plain number; got {column[bad.idxmax()]!r}")
    return numbers


def _longer_ids(path: Path, rows: pd.DataFrame) -> pd.Series:
    """Tell apart rows that share a file: `call.sph:A`, and if that is not enough, `call.sph:A:0-2.5`."""
    ids = rows["id"] + (":" + respell(rows["channel"], "channel", path)).replace(":", "")
    ends = rows["end"].replace(-1, np.inf)
    spans = [f":{start:.12g}-{end:.12g}".replace("inf", "end") for start, end in zip(rows["start"], ends, strict=True)]
    return ids.mask(ids.duplicated(keep=False), ids + pd.Series(spans, rows.index, str).replace(":0-end", ""))


def _absolute(written: str, folder: str) -> str:
    if os.path.isabs(written):
        return written
    return os.path.normpath(os.path.join(folder, os.path.expanduser(written.replace("\\", "/"))))
