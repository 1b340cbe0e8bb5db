"""Stored vectors: NumPy archives, and Kaldi's ark and scp. Nothing in them is ever run or unpickled.

In a manifest, each row's vector, (K,) or (parts, K), is its cell of the column `vector`.
"""

import io
import zipfile
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy import kaldiio
lazy from kaldiio import matio  # its general readers would run commands, and unpickle

from ivlib.corpora.audio import RECORDING_COLUMNS
from ivlib.corpora.columns import checked
from ivlib.corpora.names import as_text, on_disk
from ivlib.errors import InputError
from ivlib.files import atomic

KALDI_SUFFIXES = (".ark", ".scp")
VECTOR_NAMES = ("ivectors", "vectors")
MEASURES = ("long_term", "precisions", "streams")  # arrays (n, any) that go with i-vectors
SETTINGS = ("n_partitions", "extractor")  # single values
NOT_LABELS = {"ids", "vector", *VECTOR_NAMES, *RECORDING_COLUMNS}


def read_archive(path: Path) -> pd.DataFrame:
    """The manifest of an .npz file: `ids`, `ivectors` or `vectors`, and any array with a value for each id."""
    arrays = _read_arrays(path)
    names = [name for name in VECTOR_NAMES if name in arrays]
    if "ids" not in arrays or len(names) != 1:
        raise InputError(
            f"{path}: stored vectors need the array `ids`, and either `vectors` or `ivectors`; "
            f"this file has {', '.join(list(arrays)[:8]) or 'no arrays'}"
        )
    ids, vectors = arrays["ids"], arrays[names[0]]
    if vectors.ndim not in (2, 3) or vectors.dtype.kind not in "fiu" or ids.shape != vectors.shape[:1]:
        raise InputError(
            f"{path}: `{names[0]}` must be numbers in the shape (n, K) or (n, parts, K), for `ids` in the shape (n,); "
            f"they are {vectors.dtype} in the shape {vectors.shape}, and {ids.shape}"
        )
    columns: dict[str, Any] = {"id": ids, "path": as_text(str(path.resolve())), "vector": list(vectors)}
    for name, array in arrays.items():
        if name in NOT_LABELS:
            continue
        if array.shape == ids.shape:
            columns["sex" if name == "gender" and "sex" not in arrays else name] = array
        elif name in SETTINGS and array.size == 1:
            columns[name] = array.item()
        elif name in MEASURES and array.ndim == 2 and len(array) == len(ids):
            columns[name] = list(array)
        elif name in (*MEASURES, "speaker", "session", "sex", "role"):
            raise InputError(f"{path}: `{name}` has the shape {array.shape}, but there are {len(ids)} ids")
    return checked(pd.DataFrame(columns), path, "row")


def read_arks(paths: pd.Series, offsets: pd.Series, source: Path) -> pd.Series:
    """The vector or matrix at each offset of an ark file, binary or text. Both are indexed by the lines of `source`."""
    _need_kaldiio(source)
    found = {}
    for path, positions in offsets.groupby(paths):
        line = positions.index[0]
        try:
            with open(on_disk(path), "rb") as file:
                for line, position in positions.items():
                    file.seek(position)
                    binary = file.read(2) == b"\0B"
                    file.seek(position)
                    found[line] = matio.read_matrix_or_vector(file) if binary else matio.read_ascii_mat(file)
        except OSError as error:
            raise InputError(f"{source}, line {line}: {path} cannot be read ({error.strerror})") from None
        except Exception:  # kaldiio fails in many ways
            raise InputError(f"{source}, line {line}: {path} holds no Kaldi vector there, or is cut short") from None
    return pd.Series(found, dtype=object)


def vector_files(path: Path, ids: Iterable[str]) -> list[Path]:
    """The files that `write_vectors` would write, once it is known that their format can hold these ids."""
    if path.suffix.lower() not in KALDI_SUFFIXES:
        return [path]
    _need_kaldiio(path)
    for name in ids:
        if " " in name or not name.isprintable():
            raise InputError(f"{path}: Kaldi's ids cannot hold spaces or control characters, as {name!r} does")
    return [path if path.suffix.lower() == suffix else path.with_suffix(suffix) for suffix in KALDI_SUFFIXES]


def write_vectors(path: Path, vectors: NDArray[np.floating], table: Mapping[str, NDArray[Any]]) -> None:
    """Write a vector or a matrix for each row of a table, atomically.

    A name that ends in .ark or .scp gives both those files. Any other gives an archive, with the table's labels too.
    """
    ids = np.asarray(table["id"], str)
    files = [file.resolve() for file in vector_files(path, ids.tolist())]
    if len(files) == 1:
        labels = {name: column for name, column in table.items() if name not in NOT_LABELS and column.size}
        _write_arrays(files[0], {"ids": ids, "ivectors": vectors, **labels})
        return
    ark, scp = files
    index = io.StringIO()
    with atomic(scp) as scp_scratch, atomic(ark) as ark_scratch:
        kaldiio.save_ark(str(ark_scratch), dict(zip(ids.tolist(), vectors, strict=True)), scp=index)
        scp_scratch.write_text(index.getvalue().replace(str(ark_scratch), str(ark)), encoding="utf-8", newline="\n")


def _need_kaldiio(path: Path) -> None:
    if not find_spec("kaldiio"):
        raise InputError(f"{path}: ark and scp files need the kaldiio package: pip install kaldiio")


def _read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Every array of an archive, with bytes as text."""
    name = ""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {}
            for name in archive.files:
                array = np.asarray(archive[name])
                arrays[name] = np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
            return arrays
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except Exception as error:  # a damaged archive fails in many ways, in zipfile, zlib or NumPy
        if "allow_pickle" in str(error):
            advice = "save text as np.array(values, dtype=str), and vectors as one array of numbers"
            raise InputError(f"{path}: `{name}` holds Python objects, which are never unpickled; {advice}") from None
        raise InputError(f"{path}: not an .npz archive, or a damaged one ({error})") from None


def _write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """`np.savez` would take a user's column named `file` for its own argument."""
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array.astype(str) if array.dtype == object else array, allow_pickle=False)
