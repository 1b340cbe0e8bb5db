"""Copies of the training recordings: more voices, rough channels, and the scenes that calibrate a model.

A copy is a row with its source's audio and labels, and an `effect`. Each recording draws its own effects, from its id.
"""

import hashlib
import struct
from collections.abc import Sequence

import numpy as np

from ivlib.numerics.arrays import Integers
from ivlib.numerics.effects import CALL, LINE, MICROPHONE, ROOM, TUNE, Effect
from ivlib.system.embeddings import Columns

ENOUGH = 25  # recordings of a voice; more cost time, and gain little
ROOMS = 1000  # that training draws from; the scenes have others
CLEAN, VOICE = "clean", "voice"  # the latter stands for people unlike any in training, such as children
SCENES = (
    *(CLEAN, ROOM, LINE, MICROPHONE, TUNE, CALL, CLEAN, ROOM, MICROPHONE),
    *(VOICE, ROOM, CLEAN, TUNE, LINE, MICROPHONE, CALL, ROOM),
)
STRANGE_SPEEDS = (0.85, 1.15, 1.25, 1.35)
SCENE_SPEAKERS = 8  # about
SCENE_COPIES = 6000  # to within a factor of 1.5, if there are that many
MOST_TAKES = 16  # of one recording
SHORTENED_SHARE = 0.4


def voices(columns: Columns, speeds: Sequence[float]) -> Columns:
    """Every recording at each speed, the natural one first. A copy at another speed has a new voice."""
    versions = []
    for speed in sorted(map(float, speeds), key=lambda speed: (speed != 1, speed)):
        suffix, effects = "" if speed == 1 else f" at speed {speed}", [Effect(speed)] * len(columns["id"])
        labels = {"id": columns["id"] + suffix, "voice": columns["voice"] + suffix}
        versions.append(columns.adding(**labels, voice_speed=columns["voice_speed"] * speed, effect=_cells(effects)))
    return Columns.joined(versions)


def some_voices(columns: Columns, speeds: Sequence[float], rough_share: float, seed: int) -> Columns:
    """`voices`, with a share of them in a random room each.

    Where speakers have many recordings, each takes only some of the speeds.
    """
    taken = max(1, round(ENOUGH * len(speeds) * len(set(columns["speaker"])) / len(columns["id"])))
    places = np.add.outer(np.arange(len(speeds)), [_draws(name, seed)[0] for name in columns["id"]])
    chosen = voices(columns, speeds).take(places.ravel() % len(speeds) < taken)
    for row, name in enumerate(chosen["id"] if rough_share else ()):
        chance, room, occasion = _draws(f"{name} in a room", seed)
        if chance < rough_share * 2**32:
            chosen["effect"][row] = Effect(chosen["effect"][row].speed, ROOM, room % ROOMS, occasion)
    return chosen


def scenes(columns: Columns, folds: Integers, seed: int) -> Columns:
    """Copies in which several speakers of one fold share a scene: one channel, or one strange kind of voice.

    They gain the columns `fold`, `scene`, `kind` and `original`, the id of their source. A scene has about two
    recordings of each speaker. Counts are powers of two, so that one more recording seldom changes another's copies.
    """
    count = len(folds)
    places = _power_of_two(max(1, count / len(set(columns["speaker"])) / 2))
    companies = _power_of_two(max(1, len(set(columns["speaker"])) / (folds.max() + 1) / SCENE_SPEAKERS))
    takes = min(_power_of_two(SCENE_COPIES / count), MOST_TAKES)
    speakers = np.array([_draws(speaker, seed)[0] for speaker in columns["speaker"]])
    by_speaker = places < 4  # few recordings of each give pairs only if a speaker's all stay
    copies = []
    for take in range(max(1, int(takes))):
        for row, name in enumerate(columns["id"]):
            chance, place, occasion = _draws(f"{name} {take}", seed)
            if (speakers[row] if by_speaker else chance) < takes * 2**32:
                parts = take, place % int(places), speakers[row] % int(companies), folds[row]
                scene = int(np.ravel_multi_index(parts, (MOST_TAKES, int(places), int(companies), folds.max() + 1)))
                copies.append((row, take, scene, _effect(scene, occasion, seed)))
    rows, numbers, shared, effects = zip(*copies, strict=True)
    chosen = columns.take(np.array(rows))
    return chosen.adding(
        id=chosen["id"] + np.array([f" in take {take}" for take in numbers], object),
        original=chosen["id"],
        fold=folds[list(rows)],
        scene=np.array(shared),
        kind=np.take(SCENES, shared, mode="wrap"),
        effect=_cells(effects),
    )


def _effect(scene: int, occasion: int, seed: int) -> Effect:
    kind, channel = SCENES[scene % len(SCENES)], _draws(f"scene {scene}", seed)[0]
    is_shortened, length = occasion % 1000 / 1000 < SHORTENED_SHARE, occasion / 2**32
    seconds = round(0.6 * 10**length, 2) if is_shortened else np.inf
    if kind == CLEAN:
        return Effect(occasion=occasion, seconds=seconds) if is_shortened else Effect()
    speed = STRANGE_SPEEDS[channel % len(STRANGE_SPEEDS)] if kind == VOICE else 1.0
    return Effect(speed, "" if kind == VOICE else kind, channel, occasion, seconds)


def _cells(effects: Sequence[Effect]) -> np.ndarray:
    return np.fromiter(effects, object)


def _draws(name: str, seed: int) -> tuple[int, ...]:
    """Three random numbers below 2**32, which depend on nothing else."""
    return struct.unpack("<3I", hashlib.blake2b(f"{seed} {name!a}".encode(), digest_size=12).digest())


def _power_of_two(value: float) -> float:
    return float(2.0 ** np.round(np.log2(value)))
