"""The demo corpus: synthetic voices through simulated channels. It needs no download."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ivlib.corpora.protocol import Protocol
from ivlib.corpora.rendering import RATE
from ivlib.corpora.simulated import simulated_protocol


def demo_protocol() -> Protocol:
    stamp = "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("demo.py", "voices.py"))
    return simulated_protocol("demo", "synthetic demo corpus", _speak, stamp, speeds=[1.0], components=64, rank=60)


def _speak(speaker: str, session: str, seconds: float) -> tuple[NDArray[np.float32], int]:
    from ivlib.corpora.voices import synthesise  # Numba is slow to import, and a full cache never needs it

    return synthesise(int(speaker.removeprefix("v")), int(session.rpartition("-")[2]), seconds, RATE), RATE
