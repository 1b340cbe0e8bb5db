"""Stored vectors as a source of embeddings."""

from dataclasses import dataclass, replace

import numpy as np

from ivlib.corpora.audio import recordings
from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics.arrays import Floats, Integers, Mask
from ivlib.numerics.partitioning import WHOLE, Partitioning
from ivlib.system.embeddings import Columns, Embeddings
from ivlib.system.faults import usable_rows
from ivlib.system.store import digest


@dataclass(frozen=True)
class StoredVectors:
    """The `Source` of a manifest's own vectors, `parts` (n, parts, K). They were partitioned when they were made."""

    parts: Floats
    columns: Columns
    rows: Integers

    @classmethod
    def of(cls, manifest: Columns, skip_bad: bool) -> StoredVectors:
        """A vector that is not finite, or is all zeros, is a bad recording."""
        columns = Columns(manifest)
        parts = _stacked(columns, "vector")
        parts = parts[:, None] if parts.ndim == 2 else parts
        if parts.ndim != 3 or not parts.size:
            raise InputError(f"{_origin(columns)}: a vector must be (K,) or (parts, K); got {parts.shape[1:]}")
        del columns["vector"]
        columns["long_term"] = np.empty((len(parts), 0), np.float32)
        columns |= {
            name: _stacked(manifest, name) for name in ("long_term", "precisions", "streams") if name in manifest
        }
        scored = [parts, *(columns[name] for name in ("long_term", "streams") if name in columns)]
        finite = np.all([np.isfinite(one).all(axis=tuple(range(1, one.ndim))) for one in scored], axis=0)
        faults = {"its vector holds NaN or infinity": ~finite, "its vector is all zeros": ~parts[:, 0].any(axis=1)}
        causes = np.select(list(faults.values()), list(faults), "").tolist()
        rows = usable_rows(recordings(columns), causes, skip_bad)
        return cls(parts, columns, np.arange(len(parts))).take(rows)

    @property
    def origin(self) -> str:
        """Where the vectors come from, for messages."""
        return _origin(self.columns)

    @property
    def extractor(self) -> str:
        """The fingerprint of the extractor that made the vectors, or "" if the file does not give it."""
        return str(self.columns["extractor"][0]) if "extractor" in self.columns else ""

    @property
    def key(self) -> str:
        return digest(self.parts, self.columns["long_term"], self.columns.get("precisions"))

    def take(self, rows: Integers | Mask) -> StoredVectors:
        return StoredVectors(self.parts[rows], self.columns.take(rows), self.rows[rows])

    def offered(self, wanted: Partitioning) -> Partitioning:
        """A file that does not give its N is taken to have the wanted one, if that fits, or else a single cut."""
        spare = self.parts.shape[1] - 1
        if not spare or not wanted.n_resamplings:
            return WHOLE
        stated = int(self.columns["n_partitions"][0]) if "n_partitions" in self.columns else wanted.n_partitions
        size = stated if stated > 0 and spare % stated == 0 else spare
        repeats = min(wanted.n_resamplings, spare // size)
        return replace(wanted, n_partitions=size, n_resamplings=repeats, first_in_order=False)

    def embed(self, partitioning: Partitioning = WHOLE) -> Embeddings:
        if partitioning.n_resamplings and (offered := self.offered(partitioning)) != partitioning:
            asked = f"N = {partitioning.n_partitions} and R = {partitioning.n_resamplings}"
            held = f"parts for N = {offered.n_partitions} and R = {(self.parts.shape[1] - 1) // offered.n_partitions}"
            raise NotEnoughDataError(
                f"{self.origin} has {held if offered.n_resamplings else 'no parts'}, so it cannot give "
                f"{'parts in the order of time' if partitioning.first_in_order else f'UP-AVR with {asked}'}; "
                "parts are made from the audio, when the vectors are extracted"
            )
        return Embeddings(self.parts[:, : partitioning.size], self.columns)

    def unheard(self, folds: Integers, wanted: Mask, partitioning: Partitioning) -> Floats:
        """The embedder cannot be trained again, so the vectors stay as they are."""
        return self.embed(partitioning).parts[wanted]


def _origin(columns: Columns) -> str:
    return str(columns["path"][0]) or "the table"


def _stacked(columns: Columns, name: str) -> Floats:
    """A column with an array in each cell, as one array."""
    shapes = [np.shape(cell) for cell in columns[name]]
    if odd := [row for row, shape in enumerate(shapes) if shape != shapes[0]]:
        first, other = (f"{shapes[row]} for {columns['id'][row]}" for row in (0, odd[0]))
        raise InputError(f"{_origin(columns)}: every `{name}` must have one shape; got {first}, and {other}")
    try:
        return np.array(list(columns[name]), np.float32)
    except TypeError, ValueError:
        raise InputError(f"{_origin(columns)}: every `{name}` must be an array of numbers") from None
