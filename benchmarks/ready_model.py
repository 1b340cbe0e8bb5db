"""Remake the ready model: the default recipe on LibriSpeech's dev speakers, with its large arrays rounded."""

import numpy as np

import ivlib
from ivlib.corpora.librispeech import utterance_protocol
from ivlib.numerics.arrays import Floats
from ivlib.system.model import READY


def _rounded(array: Floats) -> Floats:
    """In steps of at most a 64th of its spread, and in 16 bits, so that it packs small."""
    step = 2 ** np.floor(np.log2(array.std() / 64)) if array.size else 1
    return (np.round(array / step) * step).astype(np.float16)


if __name__ == "__main__":
    ivlib.train(utterance_protocol()[0]).save(READY)
    with np.load(READY) as archive:
        arrays = dict(archive)
    rounded = {name: _rounded(array) for name, array in arrays.items() if name.endswith(("loadings", "vectors"))}
    rounded |= {
        name: array.astype(np.float16) for name, array in arrays.items() if array.ndim == 2 and min(array.shape) > 100
    }
    np.savez_compressed(READY, **arrays | rounded)
    print(f"Wrote {READY}: {READY.stat().st_size / 1e6:.1f} MB")
