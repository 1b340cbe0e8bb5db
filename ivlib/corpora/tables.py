"""The one reader of users' tables: manifests, trial lists, score lists and NIST's keys. It suits millions of lines."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from ivlib.errors import InputError

DELIMITERS = "\t;,| "  # the last stands for any run of spaces and tabs
LINE = "\n"  # the name of the column of line numbers, which no heading can have
WORDS = pa.dictionary(pa.int32(), pa.string())
HEAD_LINES = 100
BLOCK = 1 << 23  # characters at a time
THREADS = 3
LABELS = {
    **dict.fromkeys(("target", "tgt", "true"), True),
    **dict.fromkeys(("nontarget", "non-target", "imp", "impostor", "false"), False),
}


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a user's UTF-8 file, with or without a byte-order mark, and with any line ending."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None


def heading(cell: str) -> str:
    """`Start time (s)` becomes `start_time`."""
    return re.sub(r"_(s|secs?|seconds)$", "", re.sub(r"[\W_]+", "_", cell.lower()).strip("_"))


def to_number(text: str) -> float:
    """A number with a decimal point or comma, or NaN."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


@dataclass(frozen=True)
class Table:
    """How a file begins: the number of its `first` line that counts, the cells from there on, and the named columns."""

    path: Path
    delimiter: str
    first: int
    head: list[list[str]]
    named: dict[str, int]  # empty if there is no header
    title: list[list[str]]  # the lines above the header

    @classmethod
    def open(cls, path: Path, headings: Mapping[str, str], needed: Collection[str] = ()) -> Table:
        """Find the header: the line, under any delimiter, that names the most columns and at least those `needed`.

        `headings` gives the column that each heading names; of two for one column, the earlier wins. With no header,
        the delimiter is the one that makes most lines look like trials.
        """
        with open_text(path) as file:
            filled = ((number, line) for number, line in enumerate(file, 1) if line.strip(DELIMITERS + '"\n'))
            lines = dict(islice(filled, HEAD_LINES))
        if not lines:
            raise InputError(f"{path}: the list is empty")
        marks = DELIMITERS.strip(" " if "path" in needed else "")  # a path may hold spaces

        def header(number: int, mark: str) -> list[str]:
            return _cells(lines[number].removeprefix("# "), mark)

        def named(place: tuple[int, str]) -> int:
            names = {headings.get(heading(cell), "") for cell in header(*place)} - {""}
            return len(names) * (names >= set(needed))

        if not named(place := max(product(lines, marks), key=named)):
            bare = [re.sub(r'"[^"]*"', "x", line) for line in lines.values()]
            delimiter = max(marks, key=lambda mark: sum(_fit(_cells(line, mark), mark) for line in bare))
            return cls(path, delimiter, min(lines), [_cells(line, delimiter) for line in lines.values()], {}, [])
        (first, delimiter), found, columns = place, [*map(heading, header(*place))], dict[str, int]()
        for word, name in headings.items():
            if word in found and name not in columns:
                if found.count(word) > 1:
                    raise InputError(f"{path}, line {first}: two columns are named {word!r}")
                columns[name] = found.index(word)
        cells, row = [_cells(line, delimiter) for line in lines.values()], [*lines].index(first)
        return cls(path, delimiter, first, [header(*place), *cells[row + 1 :]], columns, cells[:row])

    def read(self, columns: Mapping[str, int], optional: Collection[str] = (), number: str = "") -> pd.DataFrame:
        """The columns at these positions, with a row for each line that is not blank, indexed by line number.

        They are categorical text, except the one that `number` names. Only the `optional` ones may have empty cells.
        """
        schema = pa.schema({LINE: pa.int32()} | {name: pa.float64() if name == number else WORDS for name in columns})

        def parse(first: int, text: str) -> pa.Table:
            rows = self._rows(first, text, columns, optional, number)
            return self._bare(first, text, columns, schema) or pa.Table.from_pylist(list(rows), schema)

        with open_text(self.path) as file, ThreadPoolExecutor(THREADS) as threads:
            parts: list[Future[pa.Table]] = []
            for block in _blocks(file, self.first + bool(self.named)):
                parts.append(threads.submit(parse, *block))
                if len(parts) > THREADS:
                    parts[-1 - THREADS].result()  # so that few blocks of text are held, and a fault ends the reading
        table, parts = pa.concat_tables([schema.empty_table(), *(part.result() for part in parts)]), []
        if not table:
            raise InputError(f"{self.path}: the list is empty")
        frame = table.drop_columns(LINE).to_pandas(split_blocks=True)
        frame.index = pd.Index(table[LINE].to_numpy(), copy=False)
        del table
        pa.default_memory_pool().release_unused()
        return frame

    def meanings(self, column: pd.Series, words: Mapping[str, Any], expected: str) -> NDArray[Any]:
        """Look up each word of a column from `read`, in any letter case."""
        known, codes = column.cat.categories.str.lower(), column.cat.codes.to_numpy()
        if not known.isin(words).all():
            unknown = ~known.isin(words)[codes]
            self.refuse(column.index, unknown, f"expected {expected}; got {column.iloc[unknown.argmax()]!r}")
        return np.array([words[word] for word in known])[codes]

    def refuse(self, lines: Any, bad: Any, cause: str) -> None:
        if np.any(bad):
            raise InputError(f"{self.path}, line {lines[np.argmax(bad)]}: {cause}")

    def _bare(self, first: int, text: str, columns: Mapping[str, int], schema: pa.Schema) -> pa.Table | None:
        """A block of full lines with no quotes, padding or header, as programs write them, by Arrow's quick reader."""
        marks = {'"', " ", "\t", "\xa0"} - {self.delimiter}
        if any(mark in text for mark in marks) or (self.named and self.delimiter.join(self.head[0]) in text):
            return None
        types = {str(position): schema.field(name).type for name, position in columns.items()}
        names = list(map(str, range(len(self.head[0]))))
        with suppress(pa.ArrowInvalid):
            found = arrow_csv.read_csv(
                pa.py_buffer(text.encode()),
                arrow_csv.ReadOptions(use_threads=False, block_size=2 * BLOCK + 4096, column_names=names),
                arrow_csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=types, include_columns=types, strings_can_be_null=True, null_values=[""]
                ),
            )
            if all(not one.null_count and (one.type == WORDS or np.isfinite(one).all()) for one in found.columns):
                return pa.table([np.arange(first, first + len(found), dtype=np.int32), *found.columns], schema=schema)
        return None

    def _rows(
        self, first: int, text: str, columns: Mapping[str, int], optional: Collection[str], number: str
    ) -> Iterator[dict[str, Any]]:
        """Any other block, line by line, with its faults. Joined files repeat the header."""
        reader, line, width = _reader(text + "\n\n", self.delimiter), first, len(self.head[0])
        places = columns.items()
        last = text.count("\n") + 2  # only an open quote carries a row this far
        try:
            for row in reader:
                cells = [cell.strip() for cell in row] + [""] * (width + 3 - len(row))  # even a first line may be short
                if row and reader.line_num == last:
                    raise csv.Error
                if any(cells[width:]):
                    mark = {" ": "a space", "\t": "a tab"}.get(self.delimiter, repr(self.delimiter))
                    raise InputError(
                        f"more cells than the {width} of line {self.first}; if a value holds {mark}, put it in quotes"
                    )
                if any(cells) and not (self.named and cells[:width] == self.head[0]):
                    values = (self._value(name, cells[at], name in optional, name == number) for name, at in places)
                    yield dict(zip(columns, values, strict=True)) | {LINE: line}
                line = first + reader.line_num
        except (InputError, csv.Error) as error:
            cause = error if isinstance(error, InputError) else "a double quote is never closed"
            raise InputError(f"{self.path}, line {line}: {cause}") from None

    def _value(self, name: str, cell: str, is_optional: bool, is_number: bool) -> str | float:
        if not cell and not is_optional:
            raise InputError(f"the {name} is missing")
        if "\n" in cell and (name in self.named or not is_optional or (self.delimiter == "\t" and "\t" in cell)):
            raise InputError("a cell runs over two lines; is a double quote left open?")
        if is_number and not math.isfinite(value := to_number(cell)):
            raise InputError(f"the {name} {cell!r} is not a finite number")
        return value if is_number else cell


def _blocks(file: TextIO, first: int) -> Iterator[tuple[int, str]]:
    """Runs of whole lines from the first on, each with the number of its own first."""
    line = 1 + len(list(islice(file, first - 1)))
    while text := file.read(BLOCK) + file.readline():
        if '"' in text and text.count('"') % 2:  # a quoted cell goes on
            text += file.read()
        yield line, text
        line += text.count("\n")


def _reader(text: str, delimiter: str) -> Any:
    text = text.replace("\t", " ") if delimiter == " " else text
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _cells(line: str, delimiter: str) -> list[str]:
    line = line[:20_000].rstrip(f" \t\n{delimiter}") or "-"
    return [cell.strip() for cell in next(_reader(line, delimiter))]


def _fit(cells: list[str], delimiter: str) -> int:
    """How like a trial a line is: two ids with a label are best, and spaces within a cell count against."""
    others, is_spaced = [cells[0], *cells[2:]], delimiter != "\t" and any(" " in cell for cell in cells[:3])
    if len(cells) < 2 or "" in cells[:2]:
        return 0
    if len(cells) == 2:
        return 4 - 2 * is_spaced
    if any(cell.lower() in LABELS for cell in others):
        return 6 - is_spaced
    return 6 - 3 * is_spaced if any(not math.isnan(to_number(cell)) for cell in others) else 1
