"""Tiny synthetic corpora, and the command line run in this process. A test file loads it as a plugin.

PYTEST_DONT_REWRITE
"""

import itertools
from functools import cache

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from ivlib.corpora.manifests import as_manifest
from ivlib.corpora.voices import synthesise
from ivlib.system.embeddings import Columns
from ivlib.system.runner import Runner
from ivlib.system.speech import Request, prepare
from ivlib.system.store import Store
from ivlib.views.cli import app

SMALL = ["--components", 8, "--rank", 6, "--speeds", 1]
voice = cache(synthesise)


def write_voice(path, speaker=0, session=0, seconds=3, rate=16000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, voice(speaker, session, seconds, rate), rate, **options)
    return path


def write_corpus(folder, speakers=8, sessions=3, rate=16000):
    for speaker, session in itertools.product(range(speakers), range(sessions)):
        write_voice(folder / f"s{speaker}/{session}.wav", speaker, session, rate=rate)
    return folder


def write_trials(path, corpus):
    """Every pair of a folder's files, in VoxCeleb's form."""
    files = sorted(file.relative_to(corpus) for file in corpus.glob("*/*"))
    path.write_text("".join(f"{int(a.parent == b.parent)} {a} {b}\n" for a, b in itertools.combinations(files, 2)))
    return path


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def speech_of(manifest, front_end):
    return prepare([Request(Columns.of(as_manifest(manifest)), front_end)], Runner(1), Store())[0]


def spy(monkeypatch, module, name):
    """The arguments of each call of a function, from now on."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or function(*args))
    return calls


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def run(*words):
    result = invoke(*words)
    assert result.exit_code == 0, result.stderr
    return result


def refuse(*words, output=None):
    """The message of a command that must fail and write nothing, neither a new output nor over an old one."""
    if output is not None:
        words, before = (*words, "-o", output), sorted(output.parent.iterdir())
        invoke(*words)
        assert sorted(output.parent.iterdir()) == before
        output.write_text("earlier work")
    result = invoke(*words)
    assert (result.exit_code, result.stdout) == (1, "")
    if output is not None:
        assert output.read_text() == "earlier work"
        output.unlink()
    return result.stderr.partition("Error: ")[2]


def extract(model, corpus, output, *options):
    run("extract", model, corpus, "-o", output, *options)
    with np.load(output) as archive:
        return dict(zip(archive["ids"].tolist(), archive["ivectors"], strict=True))


def scores_in(path):
    return np.array([float(line.split()[-1]) for line in path.read_text().splitlines()])


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    """Three short recordings of each of eight synthetic speakers."""
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def tiny_trials(tiny_corpus, tmp_path_factory):
    return write_trials(tmp_path_factory.mktemp("lists") / "trials", tiny_corpus)


@pytest.fixture(scope="session")
def tiny_model(tiny_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    run("train", tiny_corpus, "-o", path, *SMALL)
    return path


@pytest.fixture
def cache_folder(tmp_path_factory, monkeypatch):
    """An empty cache, for this test alone."""
    folder = tmp_path_factory.mktemp("own_cache")
    monkeypatch.setenv("IVLIB_CACHE", str(folder))
    return folder
