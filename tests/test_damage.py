"""Damaged caches and models, and machines that cannot be written to."""

import errno
import json
import os
import resource
import shutil
import tempfile

import numba.core.caching
import numpy as np
import platformdirs
import pytest
from commands import invoke, refuse, run, scores_in

import ivlib
from ivlib.corpora.catalogue import open_protocol
from ivlib.corpora.manifests import read_corpus
from ivlib.files import cache_dir
from ivlib.numerics.arrays import kernel

pytest_plugins = ["commands"]

HARMS = {
    "zeroed": lambda data: bytes(len(data)),
    "zeroed at the end": lambda data: data[: len(data) * 3 // 4].ljust(len(data), b"\0"),
    "cut": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:-9] + bytes([data[-9] ^ 64]) + data[-8:],
    "a type changed": lambda data: data.replace(b'"<f4"', b'"<i4"'),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_cache_is_computed_again(tiny_corpus, tiny_trials, tmp_path, cache_folder, harm):
    def scores():
        run("train", tiny_corpus, "-o", tmp_path / "m", "--recipe", "paper", "--components", 64, "--rank", 6)
        run("score", tmp_path / "m", tiny_corpus, tiny_trials, "-o", tmp_path / "s")
        return scores_in(tmp_path / "s")

    expected, entries = scores(), list(cache_folder.glob("store/*/*.arrays"))
    assert {"features", "posteriors", "ubm", "ivectors"} <= {path.parent.name for path in entries}
    for path in entries:
        path.write_bytes(HARMS[harm](path.read_bytes()))
    np.testing.assert_allclose(scores(), expected, atol=1e-3)


@pytest.mark.parametrize("name", [b"summary 0", b"frames 1"])
def test_a_damaged_name_among_an_entrys_streams_is_mended(tiny_model, tiny_corpus, cache_folder, name):
    model = ivlib.load(tiny_model)
    expected = model.embed(tiny_corpus).columns["streams"]
    shutil.rmtree(cache_folder / "store/ivectors")
    for path in cache_folder.glob("store/features/*.arrays"):
        path.write_bytes(path.read_bytes().replace(name, b"x" + name[1:], 1))
    np.testing.assert_allclose(model.embed(tiny_corpus).columns["streams"], expected, atol=1e-4)


def test_damaged_built_in_audio_is_made_again(monkeypatch):
    first, second = map(os.fspath, open_protocol("demo").manifest["path"].unique()[:2])
    with open(first, "r+b") as file:
        expected = file.read()
        file.seek(1000)
        file.write(bytes(1000))
    os.unlink(second)
    open_protocol("demo")
    with open(first, "rb") as file:
        assert file.read() == expected and os.path.exists(second)


def test_no_part_of_a_model_can_be_wrong_unnoticed(tiny_model, tmp_path):
    with np.load(tiny_model) as archive:
        sound = dict(archive)
    settings = json.loads(str(sound.pop("settings")))
    changes = [lambda array: array.astype(str), lambda array: array[None]]
    faulty = [
        (sound | {name: change(array)}, settings) for name, array in sound.items() if array.size for change in changes
    ]
    faulty += [(sound | {name: array * np.nan}, settings) for name, array in sound.items() if array.size]
    faulty += [(sound, settings | {name: wrong}) for name in settings for wrong in ("1", [[1]])]
    front_end = settings["front_end"]
    faulty += [
        (sound, settings | {"front_end": front_end | {name: wrong}}) for name in front_end for wrong in ("1", -1)
    ]
    for arrays, its_settings in faulty:
        np.savez(tmp_path / "m.npz", **arrays, settings=json.dumps(its_settings))
        with pytest.raises(ivlib.InputError, match="damaged"):
            ivlib.load(tmp_path / "m.npz")


def test_a_full_disk_names_the_output(tiny_model, tiny_corpus, tiny_trials, tmp_path):
    words, limits = ("score", tiny_model, tiny_corpus, tiny_trials), resource.getrlimit(resource.RLIMIT_FSIZE)
    run(*words, "-o", tmp_path / "first")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        result = invoke(*words, "-o", tmp_path / "scores")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"{tmp_path}/scores: {os.strerror(errno.EFBIG)}" in result.stderr and "cache" not in result.stderr


def test_with_no_home_to_write_in_the_cache_is_temporary(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda name: str(tmp_path / "home/.cache" / name))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("IVLIB_CACHE", "")
    assert cache_dir() == cache_dir() and cache_dir().parent == tmp_path and cache_dir().is_dir()


def test_a_loop_compiles_with_nowhere_to_keep_it(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CompileResultCacheImpl, "_locator_classes", [])

    def doubled(number):
        return 2 * number

    assert kernel(doubled)(4) == 8


def test_a_model_of_men_does_not_take_women_in_silence(tiny_corpus, tiny_trials, tmp_path):
    manifest, files = read_corpus(tiny_corpus), (tiny_corpus / "s0/0.wav", tiny_corpus / "s0/1.wav")
    (model := ivlib.train(manifest.assign(sex="m"), components=8, rank=6)).save(tmp_path / "m.npz")
    assert "men alone" in refuse("verify", tmp_path / "m.npz", *files, "--sex", "f")
    assert "men alone" in run("verify", tmp_path / "m.npz", *files).stderr
    assert not run("verify", tmp_path / "m.npz", *files, "--sex", "m").stderr
    for call, other in ((model.score, tiny_trials), (model.identify, files[0])):
        with pytest.raises(ivlib.InputError, match="labelled as women's"):
            call(manifest.assign(sex="f"), other)
