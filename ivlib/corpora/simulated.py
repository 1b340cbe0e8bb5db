"""The design that the demo corpus and LibriSpeech share: sessions heard through simulated channels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ivlib.corpora.columns import complete
from ivlib.corpora.protocol import Protocol, cross_session_pairs, trial_table
from ivlib.corpora.rendering import CLEAN, RATE, Reader, render
from ivlib.files import bundled

SHARED_MICROPHONE = "mic4"
# The rendering that each condition enrols, and the one that it tests.
CONDITIONS = {
    "same_microphone": ("shared", "shared"),
    "different_microphone": ("own", "own"),
    "telephone_test": ("own", "telephone"),
}


def simulated_protocol(
    name: str, label: str, read: Reader, stamp: str, *, speeds: Sequence[float], components: int, rank: int
) -> Protocol:
    """The protocol of data_manifests/`name`_*.csv, with its audio rendered from `read` if the cache lacks it."""
    sessions = read_stretches(f"{name}_sessions")
    manifest, long = _session_plan(sessions, speeds), _long_plan(read_stretches(f"{name}_long"))
    paths = render(name, pd.concat([manifest, long]), read, stamp)
    manifest["path"], long["path"] = paths.iloc[: len(manifest)], paths.iloc[len(manifest) :]
    train, test = (sessions[sessions["role"] == role] for role in ("train", "test"))
    trials = _trials(test)
    pairs = trials["target"][trials["same_microphone"]]
    notes = (
        f"Training: {train['speaker'].nunique() * len(speeds)} voices from {train['speaker'].nunique()} speakers, "
        f"{len(train) * len(speeds):,} recordings of about {manifest['seconds'].median():.0f} s.",
        f"Test: {test['speaker'].nunique()} other speakers, {len(test)} recordings, each through its own microphone, "
        "a shared microphone and a telephone channel. All channels are simulated.",
        f"Trials: {pairs.sum():,} target and {(~pairs).sum():,} non-target pairs, the same in each condition. "
        "Each pair is of one sex, and no target lies within a session.",
        f"Model: {RATE // 1000} kHz, {components} components, rank {rank}.",
    )
    conditions = (*CONDITIONS, "pooled")
    return Protocol(name, label, complete(manifest), trials, conditions, complete(long), RATE, components, rank, notes)


def read_stretches(name: str) -> pd.DataFrame:
    """One of the lists of stretches of speech in data_manifests/."""
    return pd.read_csv(bundled("data_manifests") / f"{name}.csv", dtype={"speaker": str, "session": str})


def _session_plan(sessions: pd.DataFrame, speeds: Sequence[float]) -> pd.DataFrame:
    """Each training stretch at each speed, and each test stretch through three channels."""
    train, test = (sessions[sessions["role"] == role] for role in ("train", "test"))
    voices = [_rendering(train, "own", speed) for speed in speeds]
    shared = _rendering(test.assign(microphone=SHARED_MICROPHONE), "shared")
    telephone = _rendering(test.assign(microphone="telephone"), "telephone")
    return pd.concat([*voices, _rendering(test, "own"), shared, telephone], ignore_index=True)


def _long_plan(stretches: pd.DataFrame) -> pd.DataFrame:
    microphones = {"clean": CLEAN, "microphone": stretches["microphone"], "telephone": "telephone"}
    kinds = [_rendering(stretches.assign(microphone=used, speech=kind), kind) for kind, used in microphones.items()]
    return pd.concat(kinds, ignore_index=True)


def _rendering(stretches: pd.DataFrame, rendering: str, speed: float = 1.0) -> pd.DataFrame:
    shift = "" if speed == 1 else f"-x{speed:g}"
    return stretches.assign(
        id=stretches["source"] + f"-{rendering}{shift}",
        rendering=rendering,
        voice=stretches["speaker"] + shift,
        voice_speed=speed,
        seconds=(stretches["source_end"] - stretches["source_start"]) / speed,
    )


def _trials(test: pd.DataFrame) -> pd.DataFrame:
    """The same pairs of stretches in every condition, so that conditions differ in their channels alone.

    Pairs with one microphone as their own are left out everywhere: dropping them only from `different_microphone`
    would give the pooled targets and non-targets different mixes of channels.
    """
    first, second, target = cross_session_pairs(test.assign(id=test["source"]))
    microphone = pd.factorize(test["microphone"])[0]
    differ = microphone[first] != microphone[second]
    renderings = ["own", "shared", "telephone"]
    ids = pd.concat([_rendering(test, rendering)["id"] for rendering in renderings])
    offsets = len(test) * np.array([[renderings.index(side) for side in sides] for sides in CONDITIONS.values()])
    enrol, tested = (offsets[:, :1] + first[differ]).ravel(), (offsets[:, 1:] + second[differ]).ravel()
    trials = trial_table(ids, enrol, tested, np.tile(target[differ], len(CONDITIONS)))
    flags = np.eye(len(CONDITIONS), dtype=bool).repeat(differ.sum(), axis=1)
    return trials.assign(**dict(zip(CONDITIONS, flags, strict=True)), pooled=True)
