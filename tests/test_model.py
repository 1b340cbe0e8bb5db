"""A model's file."""

import json

import numpy as np
import pytest
from commands import refuse

from ivlib.corpora.manifests import read_corpus
from ivlib.corpora.trials import read_trials
from ivlib.numerics.backend import METHODS, Scoring
from ivlib.system.inference import score
from ivlib.system.model import FORMAT_VERSION, Model
from ivlib.system.recipes import recipe
from ivlib.system.training import train

pytest_plugins = ["commands"]


def test_a_saved_model_scores_as_the_original(tiny_corpus, tiny_trials, tmp_path):
    manifest, trials = read_corpus(tiny_corpus), read_trials(tiny_trials)
    manifest["sex"] = ["mf"[int(speaker[1:]) % 2] for speaker in manifest["speaker"]]
    model = train(manifest, recipe(components=8, rank=6, speeds=(1,), n_partitions=2, seed=5, rate=8000))
    model.save(tmp_path / "m")
    loaded = Model.load(tmp_path / "m")
    assert [group.sex for group in loaded.backend.groups] == ["f", "m"]
    for scoring in (None, *(Scoring(method, "zt") for method in METHODS)):
        expected = score(model, manifest, trials, scoring)
        np.testing.assert_allclose(score(loaded, manifest, trials, scoring), expected, atol=1e-5, equal_nan=False)


def refused(path, corpus):
    message = refuse("verify", path, corpus / "s0/0.wav", corpus / "s0/1.wav")
    assert message.startswith(f"{path}: ")
    return message


@pytest.mark.parametrize("damage", ["empty", "text", "cut", "flipped"])
def test_a_damaged_file(tiny_model, tiny_corpus, tmp_path, damage):
    data = tiny_model.read_bytes()
    middle = data.index(b"loadings.npy") + 1000
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    (tmp_path / "m.npz").write_bytes({"empty": b"", "text": b"a b 1", "cut": data[:middle], "flipped": flipped}[damage])
    assert "damaged" in refused(tmp_path / "m.npz", tiny_corpus)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("settings", lambda text: json.dumps(json.loads(str(text)) | {"format": FORMAT_VERSION + 1}), "upgrade"),
        ("loadings", lambda array: array * np.nan, "NaN"),
        ("loadings", lambda array: array[1:], "loadings has a wrong"),
        ("fusion/experts", lambda array: array[1:], "experts has a wrong"),
        ("settings", lambda text: json.dumps(json.loads(str(text)) | {"calibration": [np.nan, 0]}), "NaN"),
        ("offset", lambda array: array.astype(object), "pickle"),
    ],
)
def test_a_sound_archive_with_wrong_contents(tiny_model, tiny_corpus, tmp_path, name, change, cause):
    with np.load(tiny_model, allow_pickle=False) as archive:
        np.savez(tmp_path / "m.npz", **{**archive, name: change(archive[name])})
    assert cause in refused(tmp_path / "m.npz", tiny_corpus)


def test_a_missing_file(tiny_corpus, tmp_path):
    assert "cannot be read" in refused(tmp_path / "m.npz", tiny_corpus)
