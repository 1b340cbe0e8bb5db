"""The ready model on other speech and on noises, for its card: python -m benchmarks.card OCEAN DIGITS NOISES

OCEAN is speechocean762's folder, DIGITS the Free Spoken Digit Dataset's, and NOISES is ESC-10's. IVLIB_DATA names the
folder that holds LibriSpeech/.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import soxr

import ivlib
from benchmarks.conditions import errors
from benchmarks.rough import RATE, tune
from ivlib.corpora.librispeech import utterance_protocol
from ivlib.corpora.manifests import read_corpus
from ivlib.corpora.protocol import cross_session_trials
from ivlib.numerics.arrays import Floats

CODECS: dict[str, dict[str, Any]] = {
    "Opus at 12 kbit/s": {"samplerate": 16000, "format": "OGG", "subtype": "OPUS", "compression_level": 0.976},
    "GSM at 8 kHz": {"samplerate": 8000, "format": "WAV", "subtype": "GSM610"},
}
WITH_MUSIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "after a synthetic tune": lambda speech, music: np.append(music, speech),
    "under that tune, at 0 dB": lambda speech, music: speech + np.resize(music, len(speech)),
}


def corpora(test: pd.DataFrame, ocean: Path, digits: Path, scratch: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for name, codec in CODECS.items():
        coded = test.assign(path=f"{scratch}/{codec['subtype']}-" + test["id"])
        for source, path in zip(test["path"], coded["path"], strict=True):
            soundfile.write(path, soxr.resample(*soundfile.read(source), codec["samplerate"]), **codec)
        yield f"LibriSpeech in {name}", coded

    for number, (name, change) in enumerate(WITH_MUSIC.items()):
        mixed = test.assign(path=f"{scratch}/{number}-" + test["id"] + ".wav")
        for source, path in zip(test["path"], mixed["path"], strict=True):
            speech = soundfile.read(source)[0]
            soundfile.write(path, change(speech, speech.std() * tune()), RATE, "FLOAT")
        yield f"LibriSpeech {name}", mixed

    readers = read_corpus(ocean / "test").groupby("speaker").head(8)
    ages = readers["speaker"].map(dict(map(str.split, (ocean / "test/spk2age").read_text().splitlines()))).astype(int)
    yield "Mandarin-speaking adults", readers[ages >= 16]
    yield "Children", readers[ages < 13]

    speakers = sorted({path.stem.split("_")[1] for path in digits.glob("recordings/*.wav")})
    for speaker, take in product(speakers, range(20, 40)):
        (scratch / "digits" / speaker).mkdir(parents=True, exist_ok=True)
        said = np.random.default_rng(take).permutation(10)[:8]
        words = [soundfile.read(digits / f"recordings/{digit}_{speaker}_{take}.wav")[0] for digit in said]
        soundfile.write(scratch / f"digits/{speaker}/{take}.wav", np.concatenate(words), 8000)
    yield "Strings of digits", read_corpus(scratch / "digits").assign(sex="m")


def main(ocean: Path, digits: Path, noises: Path) -> None:
    model, test, rows = ivlib.load(), utterance_protocol()[1][::16], list[dict[str, Any]]()
    with tempfile.TemporaryDirectory() as scratch:
        for name, manifest in corpora(test, ocean, digits, Path(scratch)):
            trials = cross_session_trials(manifest.reset_index(drop=True), 20_000).assign(condition=name)
            rows += errors(manifest, trials, model.score(manifest, trials, skip_bad=True))
    print(pd.DataFrame(rows).round(2).to_string(index=False))

    sounds, voices = [str(path) for path in sorted(noises.glob("*/[345]-*.ogg"))], list(test["path"][::10])
    manifest = pd.DataFrame({"path": sounds + voices})
    for name, others in {"another noise": sounds, "a voice": voices}.items():
        trials = pd.DataFrame(
            [pair for pair in product(sounds, others) if len(set(pair)) == 2], columns=["enrol", "test"]
        )
        ratios = np.nan_to_num(model.score(manifest, trials, skip_bad=True))
        shares = f"{np.mean(ratios < -1):.2%} below -1 and {np.mean(ratios > 1):.2%} above 1"
        print(f"{len(sounds)} noises against {name}: {shares}, from {ratios.min():.1f} to {ratios.max():.1f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
