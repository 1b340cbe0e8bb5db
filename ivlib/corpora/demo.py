"""The demo corpus: synthetic voices through simulated channels. It needs no download."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ivlib.corpora.protocol import Protocol
from ivlib.corpora.sessions import RATE, Mapper
from ivlib.corpora.simulated import simulated_protocol
lazy from ivlib.corpora.voices import synthesise

ABOUT = "The speech is synthetic. It shows how the methods behave, not how well they do on real voices."


def demo_protocol(name: str, data_dir: str | Path | None, mapper: Mapper) -> Protocol:
    stamp = "".join(Path(__file__).with_name(file).read_text(encoding="utf-8") for file in ("demo.py", "voices.py"))
    return simulated_protocol(name, "synthetic demo corpus", ABOUT, _speak, stamp, mapper, synthetic=True)


def _speak(speaker: str, session: str, seconds: float) -> tuple[NDArray[np.float32], int]:
    return synthesise(int(speaker.removeprefix("v")), int(session.rpartition("-")[2]), seconds, RATE), RATE
