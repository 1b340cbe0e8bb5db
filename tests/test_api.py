"""The Python interface, as the manual shows it today, and as it was released."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import SMALL, run, scores_in, write_trials
from sklearn.preprocessing import Normalizer, StandardScaler

import ivlib
from ivlib.corpora.manifests import read_corpus
from ivlib.numerics.projections import ShrinkageLDA

pytest_plugins = ["commands"]
HERE = Path(__file__).parent
SIZES = {"components": 8, "rank": 6, "speeds": [1]}


@pytest.fixture
def desk(tiny_corpus, tmp_path, monkeypatch):
    """A working folder with all that the manual's programs name."""
    for name in ("training", "test", "known"):
        (tmp_path / name).symlink_to(tiny_corpus)
    write_trials(tmp_path / "trials.txt", tiny_corpus)
    shutil.copy(tiny_corpus / "s0/0.wav", tmp_path / "known.wav")
    shutil.copy(tiny_corpus / "s0/1.wav", tmp_path / "unknown.wav")
    monkeypatch.chdir(tmp_path)


def run_program(text):
    names = {}
    exec(text, names)
    return names


def test_the_released_program_on_audio_runs_unchanged(desk, capsys):
    names = run_program((HERE / "released/program_audio_0.1.0.txt").read_text())
    assert len(names["ids"]) == 24 and names["ivectors"].shape[:2] == (24, 9)
    printed = capsys.readouterr().out
    assert "'targets': 24" in printed and "same_speaker=True" in printed


def test_the_released_programs_on_embeddings_run_unchanged():
    names = run_program((HERE / "released/program_embeddings_0.1.0.txt").read_text())
    assert names["scores"] == pytest.approx([3.869, -1.730], abs=0.01)  # as 0.1.0 gave


def test_the_manuals_programs_run(desk):
    programs = re.findall(r"```python\n(.*?)```", (HERE.parent / "docs/python.md").read_text(), re.DOTALL)
    names = run_program("\n".join(programs))
    assert len(programs) >= 4
    assert names["table"]["fall_low"].notna().all()


def test_the_four_lines_give_what_the_commands_do(desk):
    model = ivlib.train("training", recipe="default", **SIZES)
    scores = model.score("test", "trials.txt")
    run("train", "training", "-o", "m.npz", *SMALL)
    run("score", "m.npz", "test", "trials.txt", "-o", "scores.txt")
    np.testing.assert_allclose(scores, scores_in(Path("scores.txt")), atol=1e-4)
    assert ivlib.evaluate("trials.txt", scores)["eer"] == ivlib.evaluate("trials.txt", "scores.txt")["eer"] < 0.3
    assert model.verify("known.wav", "unknown.wav").llr == pytest.approx(scores[0], abs=1e-3)
    assert ivlib.load("m.npz").verify(["known.wav"] * 2, Path("unknown.wav")).llr == pytest.approx(scores[0], abs=1e-3)


def test_tables_serve_as_paths_do(desk, tiny_model):
    model = ivlib.load(tiny_model)
    corpus = pd.DataFrame({"id": [7, 8, 9], "path": ["known.wav", "unknown.wav", "test/s1/0.wav"], "age": [30, 31, 60]})
    trials = pd.DataFrame({"enrol": [7, 7], "test": [8, 9], "target": [1, 0]}, index=[5, 5])
    scores = model.score(corpus[::-1], trials)
    np.testing.assert_allclose(scores, model.score("test", "trials.txt")[[0, 2]], atol=1e-3)
    assert ivlib.evaluate(trials, scores)["eer"] == 0
    embeddings = model.embed(corpus)
    assert embeddings.vectors.shape == (3, 6) and embeddings.table["age"].tolist() == [30, 31, 60]
    assert embeddings.table["speech_seconds"].between(1, 3).all()


def test_rows_of_a_table_enrol_as_their_paths_do(desk, tiny_model):
    model, paths = ivlib.load(tiny_model), ["test/s0/0.wav", "test/s0/2.wav"]
    table, expected = pd.DataFrame({"path": paths}), model.verify(paths, "unknown.wav").llr
    for given in (table, table["path"], table.to_dict("records")):
        assert model.verify(given, {"path": "unknown.wav"}).llr == pytest.approx(expected, abs=1e-4)
    assert model.verify(table.iloc[0], "unknown.wav").llr != pytest.approx(expected, abs=0.01)


def test_embeddings_are_a_corpus_and_can_be_saved(desk, tiny_model):
    model = ivlib.load(tiny_model)
    embeddings, expected = model.embed("test"), model.score("test", "trials.txt")
    embeddings.save("vectors.npz")
    for corpus in (embeddings, "vectors.npz"):
        np.testing.assert_allclose(model.score(corpus, "trials.txt"), expected, atol=1e-3)


def test_the_two_seeds_are_apart(tiny_corpus):
    def parts(**seeds):
        model = ivlib.train(tiny_corpus, **SIZES, **seeds)
        return model.embedder.fingerprint, model.backend.groups[0].z_cohort.speakers.tolist()

    base, other_draws, other_extractor = parts(), parts(seed=1, extractor_seed=0), parts(extractor_seed=1)
    assert other_draws[0] == base[0] and other_draws[1] != base[1]
    assert other_extractor[0] != base[0] and other_extractor[1] == base[1]
    assert parts(seed=1) == (other_extractor[0], other_draws[1])


def test_a_model_takes_any_linear_projection(tiny_corpus, tmp_path):
    ivlib.train(tiny_corpus, projection=ShrinkageLDA(3), **SIZES).save(tmp_path / "m")
    assert ivlib.load(tmp_path / "m").backend.projection.matrix.shape == (6 + 24, 3)
    for projection in ("none", StandardScaler().set_output(transform="pandas")):
        matrix = ivlib.train(tiny_corpus, projection=projection, **SIZES).backend.projection.matrix
        np.testing.assert_allclose(matrix, np.diag(np.diag(matrix)), atol=1e-6)
    with pytest.raises(ivlib.InputError, match="must be linear"):
        ivlib.train(tiny_corpus, projection=Normalizer(), **SIZES)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: ivlib.train("training", rnak=4), "no setting rnak"),
        (lambda model: ivlib.train("training", rank=2.5), "whole number"),
        (
            lambda model: model.embed(pd.DataFrame({"file_name": ["known.wav"]})),
            "column `path` or `vector`; it has file_name",
        ),
        (lambda model: model.score("test", pd.DataFrame({"a": [1]})), "columns enrol and test"),
        (lambda model: model.score("test", pd.DataFrame({"enrol": ["x"], "test": ["y"]})), "2 unknown"),
        (lambda model: ivlib.evaluate("trials.txt", [0.0]), "one label for each score"),
        (lambda model: model.verify("known.wav", np.ones(6)), "all as audio"),
        (lambda model: model.verify(np.ones((2, 6)), np.ones(6)), "Give several as a list"),
        (lambda model: model.embed(np.ones((2, 6))), "a corpus is a path"),
        (lambda model: model.score("test", "trials.txt", "lda"), "must be one of cosine"),
        (lambda model: ivlib.evaluate("trials.txt", [np.nan]), "skip_bad"),
    ],
)
def test_faults_name_their_cause(desk, tiny_model, call, cause):
    with pytest.raises(ivlib.InputError, match=cause):
        call(ivlib.load(tiny_model))


def test_importing_ivlib_loads_nothing():
    code = "import sys, ivlib; print('train' in dir(ivlib), 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True False\n"


def test_a_users_columns_change_nothing_whatever_their_names(tiny_corpus, tiny_model):
    model, manifest = ivlib.load(tiny_model), read_corpus(tiny_corpus)[:3]
    named = manifest.assign(effect="reverb", covariance="full", fold="a")
    np.testing.assert_array_equal(model.embed(named).columns["streams"], model.embed(manifest).columns["streams"])
