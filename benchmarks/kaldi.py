"""Driving Kaldi: its binary files, and the time of its programs without their start-up and reading."""

import re
import struct
from pathlib import Path

import kaldiio
import numpy as np

from benchmarks.measure import Cost, run
from ivlib.numerics.alignment import Mixture
from ivlib.numerics.arrays import Floats

ALIGN = "gmm-global-get-post --n=20 --min-post=0.025"  # the pruning of Kaldi's speaker recipes
PRIOR_OFFSET = 1e4
PAIR = struct.Struct("<bibf")  # a component and its weight, each after its size in bytes


def net_cost(command: str, folder: Path) -> Cost:
    """The cost of a command on the set `all`, less that on the set `none`, and less the time to read its input.

    The command names its files as `$set.feats` and `$set.post`. `none` is a token input, such as one frame.
    """
    readers = {"feats": "feat-to-len", "post": "post-to-weights"}
    inputs = [kind for kind in readers if re.search(rf"cs:\$set\.{kind}", command)]
    reading = "; ".join(f"{readers[kind]} ark:$set.{kind} ark:/dev/null" for kind in inputs) or ":"

    def difference(commands: str) -> Cost:
        start_up = min(run(f"set=none; {commands}", folder) for _ in range(2))  # the first also warms up
        return run(f"set=all; {commands}", folder).less(start_up)

    return difference(command).less(difference(reading))


def write_inputs(folder: Path, features: list[Floats], posteriors: list[list[bytes]] | None = None) -> None:
    """Write the sets `all` and `none`. Posteriors have one of `encode`'s results for each frame."""
    for name, count, length in (("all", len(features), None), ("none", 1, 1)):
        kaldiio.save_ark(str(folder / f"{name}.feats"), {f"{i:06}": features[i][:length] for i in range(count)})
        if posteriors:
            entries = (
                b"%06d \0B" % i + _integer(len(frames[:length])) + b"".join(frames[:length])
                for i, frames in enumerate(posteriors[:count])
            )
            (folder / f"{name}.post").write_bytes(b"".join(entries))


def encode(component: int, weight: float) -> bytes:
    """The posteriors of a frame with one component."""
    return _integer(1) + PAIR.pack(4, component, 4, weight)


def decode(frame: bytes) -> dict[int, float]:
    return {component: weight for _, component, _, weight in PAIR.iter_unpack(frame[5:])}


def read_posteriors(path: Path) -> list[list[bytes]]:
    """Each recording's frames, still encoded."""
    data, position, recordings = path.read_bytes(), 0, []
    while position < len(data):
        position = data.index(b" \0B", position) + 8
        frames = []
        for _ in range(struct.unpack_from("<i", data, position - 4)[0]):
            end = position + 5 + PAIR.size * struct.unpack_from("<i", data, position + 1)[0]
            frames.append(data[position:end])
            position = end
        recordings.append(frames)
    return recordings


def read_arrays(path: Path) -> list[Floats]:
    return [array for _, array in kaldiio.load_ark(str(path))]


def write_mixture(path: Path, mixture: Mixture) -> None:
    fields = {
        b"<WEIGHTS> ": mixture.weights,
        b"<MEANS_INVVARS> ": mixture.means / mixture.variances,
        b"<INV_VARS> ": 1 / mixture.variances,
    }
    body = b"".join(token + _array(values.astype(np.float32)) for token, values in fields.items())
    path.write_bytes(b"\0B<DiagGMM> " + body + b"</DiagGMM> ")


def read_means(path: Path, shape: tuple[int, ...]) -> Floats:
    scaled, precisions = (
        _matrices(path, token, 1, shape, np.float32)[0] for token in (b"<MEANS_INVVARS>", b"<INV_VARS>")
    )
    return scaled / precisions


def write_extractor(path: Path, mixture: Mixture, loadings: Floats) -> None:
    """The same model in Kaldi's form, which keeps the means as one more factor, first, with a large prior mean."""
    blocks = np.dstack([mixture.means / PRIOR_OFFSET, loadings * np.sqrt(mixture.variances)[:, :, None]])
    lower = np.tril_indices(blocks.shape[1])
    with path.open("wb") as file:
        file.write(b"\0B<IvectorExtractor> <w> " + _array(np.empty((0, 0))) + b"<w_vec> " + _array(mixture.weights))
        file.writelines([b"<M> ", _integer(len(blocks)), *map(_array, blocks), b"<SigmaInv> "])
        file.writelines(b"DP " + _integer(len(row)) + np.diag(1 / row)[lower].tobytes() for row in mixture.variances)
        file.write(b"<IvectorOffset> " + struct.pack("<bd", 8, PRIOR_OFFSET) + b"</IvectorExtractor> ")


def read_cross_sums(path: Path, shape: tuple[int, ...]) -> Floats:
    """The E step's sums of f w', shape (C, D, K), without the factor that holds the means."""
    size, dimension, rank = shape
    return _matrices(path, b"<Y> " + _integer(size), size, (dimension, rank + 1), np.float64)[:, :, 1:]


def _integer(value: int) -> bytes:
    return struct.pack("<bi", 4, value)


def _array(values: Floats) -> bytes:
    kind = (b"F" if values.dtype == np.float32 else b"D") + (b"M " if values.ndim == 2 else b"V ")
    return kind + b"".join(map(_integer, values.shape)) + values.tobytes()


def _matrices(path: Path, token: bytes, count: int, shape: tuple[int, ...], dtype: type) -> Floats:
    """The matrices that follow a token, each after its 13 bytes of header."""
    data = path.read_bytes()
    start = data.index(b"M ", data.index(token) + len(token)) - 1
    return np.frombuffer(data, [("header", "V13"), ("values", dtype, shape)], count, start)["values"]
