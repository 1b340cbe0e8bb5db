"""Vectors that carry their table, and what is asked of anything that makes them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from ivlib.numerics import long_term
from ivlib.numerics.arrays import Floats, Integers, Mask
from ivlib.numerics.labelled import Labelled
from ivlib.numerics.partitioning import WHOLE, Partitioning
from ivlib.numerics.quality import Quality
lazy from ivlib.corpora.vectors import write_vectors


class Columns(dict[str, NDArray[Any]]):
    """Arrays with a row for each recording: a table that spares `verify` the time to import pandas."""

    @classmethod
    def of(cls, manifest: Any) -> Columns:
        return cls({name: np.asarray(manifest[name]) for name in manifest})

    @classmethod
    def joined(cls, tables: list[Columns]) -> Columns:
        return cls({name: np.concatenate([table[name] for table in tables]) for name in tables[0]})

    def take(self, rows: Integers | Mask) -> Columns:
        return Columns({name: column[rows] for name, column in self.items()})

    def adding(self, **columns: NDArray[Any]) -> Columns:
        return Columns({**self, **columns})

    def frame(self) -> pd.DataFrame:
        """The columns that have one value in each row, as a table of pandas."""
        return pd.DataFrame({name: column for name, column in self.items() if column.ndim == 1})

    def quality(self) -> Quality:
        return Quality(*(np.asarray(self[name], float) for name in Quality._fields))

    def labelled(self, vectors: Floats) -> Labelled:
        """Vectors of these rows, with their labels."""
        names = {"voices": "voice", "speeds": "voice_speed", "sexes": "sex", "sessions": "session"}
        known = {field: self[name] for field, name in (names | {"precisions": "precisions"}).items() if name in self}
        return Labelled.of(vectors, self["speaker"], **known)


@dataclass(frozen=True)
class Embeddings:
    """The raw vectors of n recordings, `parts` (n, R N + 1, K), with the whole recording first.

    `columns` has the manifest's columns and what was measured on the way. For i-vectors, that is their
    `Quality`, `snr` in dB, the mean cepstra `long_term` (n, S), the diagonals of the posterior `precisions` (n, K), and
    all the further views of a model with `streams`, side by side.
    """

    parts: Floats
    columns: Columns

    def __len__(self) -> int:
        return len(self.parts)

    @property
    def ids(self) -> list[str]:
        return list(self.columns["id"].tolist())

    @property
    def vectors(self) -> Floats:
        """The whole recordings' vectors, shape (n, K)."""
        return self.parts[:, 0]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each recording, with the columns that hold one value each."""
        return self.columns.frame()

    def as_manifest(self) -> pd.DataFrame:
        """`table`, with the parts in the column `vector`, and the other arrays beside them."""
        arrays = {name: list(column) for name, column in self.columns.items() if column.ndim > 1}
        return self.table.assign(vector=list(self.parts), **arrays)

    def save(self, path: Path | str) -> None:
        """Write the file that `ivlib extract` would."""
        write_vectors(Path(path).expanduser(), self.parts if self.parts.shape[1] > 1 else self.vectors, self.columns)

    def take(self, rows: Integers | Mask) -> Embeddings:
        return Embeddings(self.parts[rows], self.columns.take(rows))

    def with_long_term(self) -> Floats:
        """What a model's back end sees: `parts`, each followed by the long-term means. Shape (n, R N + 1, K + S)."""
        return long_term.append(self.parts, self.columns["long_term"])


class Source(Protocol):
    """The usable recordings of a corpus, ready to be embedded. `rows` are their positions in its manifest."""

    @property
    def columns(self) -> Columns: ...

    @property
    def rows(self) -> Integers: ...

    @property
    def key(self) -> str:
        """A hash of all that the embeddings depend on."""

    def take(self, rows: Integers | Mask) -> Self: ...

    def offered(self, wanted: Partitioning) -> Partitioning:
        """The partitioning nearest to the wanted one that `embed` can do."""

    def embed(self, partitioning: Partitioning = WHOLE) -> Embeddings: ...

    def unheard(self, folds: Integers, wanted: Mask, partitioning: Partitioning) -> Floats:
        """`parts` of the wanted rows, as if each one's fold had been kept out of the embedder's training."""
