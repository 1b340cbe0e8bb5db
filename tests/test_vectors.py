"""Stored vectors as a corpus: ivlib's own i-vectors, and anyone's embeddings."""

import json
import pickle
from pathlib import Path

import kaldiio
import numpy as np
import pandas as pd
import pytest
import reference
from commands import SMALL, refuse, run, scores_in, write_corpus, write_trials

import ivlib
from ivlib.corpora.manifests import read_corpus
from ivlib.numerics.scoring import unit

pytest_plugins = ["commands"]
VECTORS, SPEAKERS = reference.speakers(np.random.default_rng(0), [4] * 40, 12)
IDS = np.array([f"u{row}" for row in range(len(VECTORS))])
ARRAYS = {"ids": IDS, "vectors": VECTORS, "speaker": SPEAKERS, "role": np.where(SPEAKERS < 30, "train", "test")}
TESTED = np.flatnonzero(SPEAKERS >= 30)
FIRST, SECOND = TESTED[np.array(np.triu_indices(len(TESTED), 1))]
TRIALS = pd.DataFrame({"enrol": IDS[FIRST], "test": IDS[SECOND], "target": SPEAKERS[FIRST] == SPEAKERS[SECOND]})


def saved(folder, **changes):
    np.savez(folder / "x.npz", **{name: array for name, array in (ARRAYS | changes).items() if array is not None})
    return folder / "x.npz"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    run("train", saved(folder), "-o", folder / "m.npz")
    return folder / "m.npz"


def test_anyones_embeddings_train_a_model_that_beats_cosine_and_is_calibrated(model, tmp_path):
    loaded, directions = ivlib.load(model), unit(VECTORS - VECTORS.mean(axis=0))
    scores = loaded.score(saved(tmp_path), TRIALS)
    found = ivlib.evaluate(TRIALS, scores)
    assert found["eer"] < ivlib.evaluate(TRIALS, (directions[FIRST] * directions[SECOND]).sum(axis=1))["eer"]
    assert found["cllr"] < found["min_cllr"] + 0.1
    assert loaded.verify(VECTORS[FIRST[0]], VECTORS[SECOND[0]]).llr == pytest.approx(scores[0], abs=1e-4)
    table = pd.DataFrame({"id": IDS, "vector": list(VECTORS), "speaker": SPEAKERS})
    np.testing.assert_allclose(loaded.score(table, TRIALS), scores)
    assert loaded.identify(table.drop(index=TESTED[0]), VECTORS[TESTED[0]])[0].speaker == str(SPEAKERS[TESTED[0]])


@pytest.mark.parametrize("text", [False, True])
def test_a_kaldi_folder_of_xvectors_is_the_same_corpus(model, tmp_path, text):
    kaldiio.save_ark(
        str(tmp_path / "a.ark"), dict(zip(IDS.tolist(), VECTORS, strict=True)), str(tmp_path / "xvector.scp"), text=text
    )
    (tmp_path / "utt2spk").write_text(
        "dropped s0\n" + "".join(f"{a} s{b}\n" for a, b in zip(IDS, SPEAKERS, strict=True))
    )
    trials = pd.concat([TRIALS, pd.DataFrame({"enrol": ["s3"], "test": [IDS[TESTED[0]]]})])[["enrol", "test"]]
    expected = ivlib.load(model).score(saved(tmp_path, speaker=np.char.add("s", SPEAKERS.astype(str))), trials)
    np.testing.assert_allclose(ivlib.load(model).score(tmp_path, trials), expected, atol=1e-4)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_in_a_file_of_vectors_is_run_or_unpickled(tmp_path):
    sprung = tmp_path / "sprung"
    (tmp_path / "a.ark").write_bytes(b"u PKL" + pickle.dumps(Trap(sprung)))
    for entry, cause in {"a.ark:2": "holds no Kaldi vector", f"touch {sprung} |": "never run"}.items():
        (tmp_path / "ivector.scp").write_text(f"u {entry}\n")
        assert cause in refuse("train", tmp_path, "-o", tmp_path / "m")
    objects = saved(tmp_path, speaker=np.full(len(IDS), Trap(sprung)))
    assert "`speaker` holds Python objects" in refuse("train", objects, "-o", tmp_path / "m")
    assert not sprung.exists()


def test_extracts_file_scores_as_the_audio_does_and_reads_none(tiny_corpus, tmp_path):
    corpus = write_corpus(tmp_path / "c", 3, 2)
    trials = write_trials(tmp_path / "t", corpus)
    run("train", tiny_corpus, "-o", tmp_path / "m", *SMALL, "--partitions", 2)
    run("extract", tmp_path / "m", corpus, "-o", tmp_path / "x.npz", "--partitions", 2)
    methods = [[], ["--method", "svm", "--norm", "zt"]]
    for number, options in enumerate(methods):
        run("score", tmp_path / "m", corpus, trials, "-o", tmp_path / f"audio{number}", *options)
    corpus.rename(tmp_path / "gone")
    for number, options in enumerate(methods):
        run("score", tmp_path / "m", tmp_path / "x.npz", trials, "-o", tmp_path / "s", *options)
        np.testing.assert_allclose(scores_in(tmp_path / "s"), scores_in(tmp_path / f"audio{number}"), atol=1e-4)


def test_extract_keeps_labels_and_measures_beside_the_ivectors(tiny_model, tiny_corpus, tmp_path):
    rows = [f"{tiny_corpus}/s{n}/0.wav,s{n},{'mf'[n]},{30 + n},x" for n in range(2)]
    (tmp_path / "list.csv").write_text("\n".join(["path,speaker,gender,Age,file", *rows]))
    run("extract", tiny_model, tmp_path / "list.csv", "-o", tmp_path / "x.npz")
    with np.load(tmp_path / "x.npz", allow_pickle=False) as found:
        assert found["ivectors"].shape == (2, 6) and found["long_term"].shape == (2, 24)
        assert [found[name].tolist() for name in ("speaker", "sex", "Age")] == [["s0", "s1"], ["m", "f"], ["30", "31"]]
        assert (found["snr"] > 20).all() and "path" not in found
    assert read_corpus(tmp_path / "x.npz")["Age"].tolist() == ["30", "31"]


def test_vectors_that_do_not_suit_the_model_are_refused(tiny_model, model, tiny_corpus, tiny_trials, tmp_path):
    def message(which, corpus):
        return refuse("score", which, corpus, tiny_trials, "-o", tmp_path / "s")

    run("train", tiny_corpus, "-o", tmp_path / "other", *SMALL, "--seed", 1)
    for name in ("x.npz", "x.ark"):
        run("extract", tiny_model, tiny_corpus, "-o", tmp_path / name)
    assert "another extractor" in message(tmp_path / "other", tmp_path / "x.npz")
    assert "long-term means" in message(tiny_model, tmp_path / "x.scp")
    assert "6 dimensions, and the model takes 12" in message(model, tmp_path / "x.npz")
    assert "cannot hear audio" in message(model, tiny_corpus)
    assert "holds vectors, not a model" in message(tmp_path / "x.npz", tiny_corpus)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda x: np.hstack([x, x]), "must have"), (lambda x: x[:, 1:], "must have"), (lambda x: x * np.nan, "NaN")],
)
def test_changed_streams_are_refused(tiny_model, tiny_corpus, tiny_trials, tmp_path, change, cause):
    run("extract", tiny_model, tiny_corpus, "-o", tmp_path / "x.npz")
    with np.load(tmp_path / "x.npz") as archive:
        np.savez(tmp_path / "y.npz", **{**archive, "streams": change(archive["streams"])})
    assert cause in refuse("score", tiny_model, tmp_path / "y.npz", tiny_trials, "-o", tmp_path / "s")


def test_a_file_of_the_first_release_still_opens_and_scores(tiny_corpus, tiny_trials, tmp_path):
    model = ivlib.train(tiny_corpus, "paper", components=8, rank=6)
    embeddings = model.embed(tiny_corpus)
    np.savez(tmp_path / "old.npz", ids=np.array(embeddings.ids), ivectors=embeddings.vectors)
    np.testing.assert_allclose(model.score(tmp_path / "old.npz", tiny_trials), model.score(tiny_corpus, tiny_trials))


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"speaker": None}, [], "add an array `speaker`"),
        ({"ids": None}, [], "need the array `ids`"),
        ({"vectors": VECTORS.T}, [], "in the shape (n, K)"),
        ({"speaker": SPEAKERS[1:]}, [], "there are 160 ids"),
        ({"ids": np.full(160, "a")}, [], "row 1: the id 'a' is repeated"),
        ({"vectors": VECTORS * (SPEAKERS != 0)[:, None]}, [], "4 bad recordings"),
        ({}, ["--rank", 5], "extracted already"),
        ({}, ["--partitions", 4], "has no parts"),
        ({"vectors": VECTORS[:, None].repeat(5, 1), "n_partitions": 2}, ["--partitions", 4], "N = 2 and R = 2"),
    ],
)
def test_faults_get_advice_that_fits_vectors(tmp_path, changes, options, cause):
    assert cause in refuse("train", saved(tmp_path, **changes), "-o", tmp_path / "m", *options)


def test_a_vector_with_nan_is_a_bad_recording(model, tmp_path):
    vectors = np.where((IDS[FIRST[0]] == IDS)[:, None], np.nan, VECTORS)
    scores = ivlib.load(model).score(saved(tmp_path, vectors=vectors), TRIALS, skip_bad=True)
    np.testing.assert_array_equal(np.isnan(scores), FIRST[0] == FIRST)


def test_the_released_model_of_vectors_scores_as_it_did(tmp_path):
    released = Path(__file__).parent / "released"
    expected = json.loads((released / "format2_vectors.json").read_text())
    model = ivlib.load(released / "format2_vectors.npz")
    found = [model.verify(*np.array(pair)).llr for pair in expected["pairs"]]
    np.testing.assert_allclose(found, expected["llr"], atol=1e-3)
