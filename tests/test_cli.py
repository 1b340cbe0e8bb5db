"""Each command, used as intended."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import kaldiio
import nbformat
import numpy as np
import pytest
import soundfile
from commands import SMALL, extract, refuse, run, scores_in, voice, write_corpus, write_trials, write_voice

import ivlib

pytest_plugins = ["commands"]


def test_from_audio_to_error_rates(tiny_model, tmp_path):
    for speaker in range(10, 16):
        for session in range(3):
            write_voice(tmp_path / f"new/s{speaker}/{session}.wav", speaker, session)
    trials, scores = write_trials(tmp_path / "trials", tmp_path / "new"), tmp_path / "made/here/scores"
    assert "calibrated log-likelihood" in run("score", tiny_model, tmp_path / "new", trials, "-o", scores).stderr
    listed = [line.split()[1:] for line in trials.read_text().splitlines()]
    assert [line.split()[:2] for line in scores.read_text().splitlines()] == listed
    results = json.loads(run("evaluate", trials, scores, "--json").stdout)
    assert (results["targets"], results["nontargets"]) == (18, 135)
    assert results["eer"] < 0.35


def test_each_method_and_norm_gives_its_own_scores(tiny_model, tiny_corpus, tiny_trials, tmp_path):
    choices = [["--method", method, "--norm", "none"] for method in ("cosine", "plda", "svm")]
    choices += [["--method", "svm", "--norm", norm, "--svm-c", 0.01] for norm in ("none", "z", "t", "zt", "as")]
    seen = set()
    for options in choices:
        told = run("score", tiny_model, tiny_corpus, tiny_trials, "-o", tmp_path / "s", *options).stderr
        assert "raw scores" in told or "plda" in options
        seen.add(scores_in(tmp_path / "s").round(4).tobytes())
    assert len(seen) == len(choices)


def test_evaluate_on_a_case_worked_on_paper(tmp_path):
    (tmp_path / "t").write_text("".join(f"e t{i} {'non' * (i >= 4)}target\n" for i in range(8)))
    (tmp_path / "s").write_text("".join(f"{s} e t{i}\n" for i, s in enumerate([8, 7, 6, 2, 5, 1, 0, -1])))
    results = json.loads(run("evaluate", tmp_path / "t", tmp_path / "s", "--json", "--p-target", 0.9).stdout)
    assert [results[key] for key in ("eer", "min_dcf", "min_dcf_old", "min_dcf_new")] == pytest.approx([0.25] * 4)
    assert "25.00%" in run("evaluate", tmp_path / "t", tmp_path / "s", "--det", tmp_path / "det.pdf").stdout
    assert (tmp_path / "det.pdf").read_bytes().startswith(b"%PDF")


def test_evaluate_gives_each_condition_of_a_nist_key(tmp_path):
    rows = [("target", "Y,N", 3), ("nontarget", "Y,N", 1), ("target", "N,Y", 0), ("nontarget", "N,Y", 2)]
    (tmp_path / "key").write_text("".join(f"m,t{i},A,{row[0]},Y,{row[1]}{',N' * 7}\n" for i, row in enumerate(rows)))
    (tmp_path / "s").write_text("".join(f"m t{i}:A {row[2]}\n" for i, row in enumerate(rows)))
    conditions = json.loads(run("evaluate", tmp_path / "key", tmp_path / "s", "--json").stdout)["conditions"]
    assert [conditions[name]["eer"] for name in ("cc1", "cc2", "pooled")] == [0, 1, 0.5]
    assert conditions["cc4"] == {"targets": 0, "nontargets": 0}
    lines = run("evaluate", tmp_path / "key", tmp_path / "s").stdout.splitlines()
    assert dict(zip(lines[0].split(), lines[3].split()[1:], strict=True))["cc2"] == "100.00%"


@pytest.mark.parametrize(
    ("options", "shape"),
    [([], (6,)), (["--partitions", 2], (9, 6)), (["--resamplings", 1], (5, 6)), (["--resamplings", 0], (1, 6))],
)
def test_extract_writes_the_same_vectors_for_numpy_and_kaldi(tiny_model, tiny_corpus, tmp_path, options, shape):
    vectors = extract(tiny_model, tiny_corpus, tmp_path / "x.npz", *options)
    assert {vector.shape for vector in vectors.values()} == {shape}
    run("extract", tiny_model, tiny_corpus, "-o", tmp_path / ("x.scp" if options else "x.ark"), *options)
    assert sorted(os.listdir(tmp_path)) == ["x.ark", "x.npz", "x.scp"]
    np.testing.assert_equal(dict(kaldiio.load_scp(str(tmp_path / "x.scp"))), vectors)


def test_formats_rates_and_channels_mix(tiny_model, tmp_path):
    forms = {"a.wav": (16000, "PCM_16"), "b.flac": (44100, "PCM_24"), "c.wav": (48000, "FLOAT")}
    for name, (rate, subtype) in (forms | {"d.ogg": (22050, None), "e.mp3": (32000, None)}).items():
        write_voice(tmp_path / "mixed/s" / name, rate=rate, subtype=subtype)
    write_voice(tmp_path / "mixed/s/other.wav", speaker=1)
    vectors = extract(tiny_model, tmp_path / "mixed", tmp_path / "x.npz")
    distances = {name: np.linalg.norm(vector - vectors["s/a.wav"]) for name, vector in vectors.items()}
    assert len(distances) == 6
    assert distances["s/other.wav"] > 2 * max(distances[f"s/{name}"] for name in forms)

    (tmp_path / "call/s").mkdir(parents=True)
    soundfile.write(tmp_path / "call/s/x.wav", np.column_stack([voice(s, 0, 3, 16000) for s in (0, 1)]), 16000)
    side = extract(tiny_model, tmp_path / "call", tmp_path / "x.npz", "--channel", "b")["s/x.wav"]
    np.testing.assert_allclose(side, vectors["s/other.wav"], atol=1e-3)


def test_verify_agrees_with_score_and_follows_the_prior(tiny_model, tiny_corpus, tiny_trials, tmp_path):
    run("score", tiny_model, tiny_corpus, tiny_trials, "-o", tmp_path / "s")
    files = tiny_corpus / "s0/0.wav", tiny_corpus / "s0/1.wav"
    verdict = json.loads(run("verify", tiny_model, *files, "--json").stdout)
    assert verdict["llr"] == pytest.approx(scores_in(tmp_path / "s")[0], abs=1e-3)
    assert (verdict["p_target"], verdict["threshold"], verdict["same_speaker"]) == (0.5, 0, verdict["llr"] > 0)
    for margin, decision in ((0.1, "different speakers"), (-0.1, "same speaker")):
        prior = 1 / (1 + np.exp(verdict["llr"] + margin))
        assert f"Decision: {decision}" in run("verify", tiny_model, *files, "--p-target", prior).stdout
    with_two = json.loads(run("verify", tiny_model, tiny_corpus / "s0/2.wav", *files, "--json").stdout)
    assert with_two["llr"] != verdict["llr"]


def test_verify_with_upavr_gives_one_answer_from_any_folder(tiny_corpus, tmp_path, monkeypatch):
    run("train", tiny_corpus, "-o", tmp_path / "m", "--recipe", "paper", "--partitions", 2, *SMALL)
    first = run("verify", tmp_path / "m", tiny_corpus / "s0/0.wav", tiny_corpus / "s1/0.wav", "--json").stdout
    monkeypatch.chdir(tmp_path)
    shutil.copy(tiny_corpus / "s0/0.wav", "renamed.wav")
    assert run("verify", "m", "renamed.wav", tiny_corpus / "s1/0.wav", "--json").stdout == first


@pytest.mark.parametrize(("speakers", "sessions"), [(2, 2), (5, 1)])
def test_a_model_from_few_recordings_scores_but_does_not_decide(tmp_path, speakers, sessions):
    corpus = write_corpus(tmp_path / "c", speakers, sessions)
    assert "not calibrated" in run("train", corpus, "-o", tmp_path / "m").stderr
    told = run("verify", tmp_path / "m", corpus / "s0/0.wav", corpus / "s1/0.wav").stdout
    assert np.isfinite(float(told.split()[1]))
    assert "No decision: the model is not calibrated" in told


def test_skip_bad_lists_what_it_leaves_out_and_leads_on_to_evaluate(tiny_model, tmp_path):
    corpus = write_corpus(tmp_path / "c", 3, 2)
    trials, scores = write_trials(tmp_path / "trials", corpus), tmp_path / "my scores"
    (corpus / "s1/0.wav").write_bytes(b"")
    assert "s1/0.wav" in run("train", corpus, "-o", tmp_path / "m", "--skip-bad", *SMALL).stderr
    assert len(extract(tiny_model, corpus, tmp_path / "x.npz", "--skip-bad")) == 5
    told = run("score", tiny_model, corpus, trials, "-o", scores, "--skip-bad").stderr
    assert "s1/0.wav: the file is empty" in told
    assert "5 of 15 trials" in told
    assert "missing for 5 trial(s)" in refuse("evaluate", trials, scores)
    advice = next(shlex.split(line) for line in told.splitlines() if "ivlib evaluate" in line)
    result = run(*advice[1:], "--json")
    assert "5 of 15" in result.stderr
    assert [json.loads(result.stdout)[key] for key in ("targets", "nontargets")] == [2, 8]


def test_the_skipped_list_keeps_ids_with_spaces_and_goes_once_they_are_mended(tiny_model, tmp_path):
    corpus, trials, scores = tmp_path / "c", tmp_path / "trials", tmp_path / "s"
    for number, name in enumerate(["a", "b", "c", "José Ñ"]):
        write_voice(corpus / f"{name}.wav", number)
    (corpus / "José Ñ.wav").write_bytes(b"")
    trials.write_text("1\ta.wav\tb.wav\n0\ta.wav\tc.wav\n0\ta.wav\tJosé Ñ.wav\n", encoding="utf-8")
    run("score", tiny_model, corpus, trials, "-o", scores, "--skip-bad")
    assert "1 of 3" in run("evaluate", trials, scores, "--without", tmp_path / "s.skipped").stderr
    write_voice(corpus / "José Ñ.wav", 3)
    run("score", tiny_model, corpus, trials, "-o", scores, "--skip-bad")
    assert len(scores_in(scores)) == 3
    assert not (tmp_path / "s.skipped").exists()


def test_study_passes_its_options_to_the_notebooks(tmp_path):
    code = "import joblib\nopen(out_dir + '/seen', 'w').write(repr((seed, word, skip_bad, joblib.cpu_count())))"
    defaults = "out_dir = ''\nseed = 0\nword = 'a'\nskip_bad = False"
    cells = [nbformat.v4.new_code_cell(defaults, metadata={"tags": ["parameters"]}), nbformat.v4.new_code_cell(code)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "mine.ipynb")
    study = ["study", tmp_path / "mine.ipynb", "--out", tmp_path / "out"]
    assert "index.html" in run(*study, "-p", "seed", 3, "-p", "word", "007", "--skip-bad", "--jobs", 1).stderr
    assert (tmp_path / "out/seen").read_text() == "(3, '007', True, 1)"
    assert "parameter sede" in refuse(*study, "-p", "sede", 3)


def test_commands_import_only_what_they_need(tiny_model, tiny_corpus, tmp_path):
    def imports(*words):
        command = [sys.executable, "-X", "importtime", "-m", "ivlib", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    printed, loaded = imports("--version")
    assert printed == f"ivlib {ivlib.__version__}\n"
    assert "typer" in loaded
    assert "numpy" not in loaded
    loaded = imports("verify", tiny_model, tiny_corpus / "s0/0.wav", tiny_corpus / "s0/1.wav")[1]
    assert not loaded & {"pandas", "sklearn", "matplotlib"}
    (tmp_path / "t").write_text("a b target\na c nontarget\n")
    (tmp_path / "s").write_text("a b 1\na c 0\n")
    assert not imports("evaluate", tmp_path / "t", tmp_path / "s")[1] & {"numba", "sklearn", "matplotlib"}
