"""Made-up lists in the forms of NIST SRE 2010. The real ones are licensed."""

import pandas as pd
import pytest

from ivlib.corpora.manifests import read_corpus, write_manifest
from ivlib.corpora.nist import ENROLMENTS, INDEX, MODEL_KEY, TRIAL_KEY, read_sre10
from ivlib.corpora.trials import read_trials
from ivlib.errors import InputError

DISC = {
    ENROLMENTS: "001 m phonecall/tel/ea.sph:A\n002 f interview/3min/eb.sph:B\n003 m phonecall/tel/ec.sph:A\n",
    INDEX: "001 m phonecall/tel/ta.sph:A\n002 f phonecall/tel/ta.sph:B\n001 m interview/3min/tb.sph:A\n"
    "003 m phonecall/tel/ta.sph:A\n001 m phonecall/tel/tc.sph:B\n",
    MODEL_KEY: "model,speaker\n001,0100\n002,0200\n003,NOT_SCORED\n",
    TRIAL_KEY: "001,ta,a,target,Y,Y,N,N,N,N,N,N,N,Y\n"
    "002,ta,B,target,Y,N,Y,N,Y,N,N,Y,N,N\n"
    "001,tb,A,nontarget,Y,N,N,Y,N,Y,Y,N,Y,N\n"
    "001,tc,b,nontarget,N,Y,N,N,N,N,N,N,N,N\n"
    "003,ta,a,nontarget,Y,Y,N,N,N,N,N,N,N,N\n",
}


def disc(folder, changes=()):
    for name, text in (DISC | dict(changes)).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


@pytest.mark.parametrize("header", ["", "\ufeffmodel,segment,side,type,scored,1,2,3,4,5,6,7,8,9\r\n\r\n"])
def test_the_key_gives_scored_trials_and_conditions(tmp_path, caplog, header):
    trials = read_trials(disc(tmp_path, {TRIAL_KEY: header + DISC[TRIAL_KEY]}) / TRIAL_KEY)
    assert list(trials) == ["enrol", "test", "target", *(f"cc{number}" for number in range(1, 10)), "pooled"]
    assert trials.to_numpy().tolist() == [
        ["001", "ta:A", 1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 1],
        ["002", "ta:B", 1, 0, 1, 0, 1, 0, 0, 1, 0, 0, 1],
        ["001", "tb:A", 0, 0, 0, 1, 0, 1, 1, 0, 1, 0, 0],
    ]
    assert "left out 2 trial(s)" in caplog.text


def test_the_disc_gives_a_manifest_for_its_trials(tmp_path):
    manifest, trials = read_sre10(disc(tmp_path))
    assert manifest[["id", "speaker", "session", "sex", "channel", "role"]].to_numpy().tolist() == [
        ["001", "0100", "ea", "m", "A", "test"],
        ["002", "0200", "eb", "f", "B", "test"],
        ["ta:A", "0100", "ta", "m", "A", "test"],
        ["ta:B", "0200", "ta", "f", "B", "test"],
        ["tb:A", "", "tb", "m", "A", "test"],
    ]
    assert manifest["path"][1] == str(tmp_path / "data/interview/3min/eb.sph")
    pd.testing.assert_frame_equal(trials, read_trials(tmp_path / TRIAL_KEY))
    write_manifest(tmp_path / "test.csv", manifest)
    for corpus in (tmp_path, tmp_path / "test.csv"):
        pd.testing.assert_frame_equal(read_corpus(corpus), manifest)


def test_one_sex(tmp_path):
    manifest, trials = read_sre10(disc(tmp_path), "f")
    assert manifest["id"].tolist() == ["002", "ta:B"]
    assert trials[["enrol", "test"]].to_numpy().tolist() == [["002", "ta:B"]]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (TRIAL_KEY, "tb,A", "tb,C", "line 3: expected the side A or B"),
        (TRIAL_KEY, "B,target,Y,N,", "B,target,Y,", "line 2: the cc9 is missing"),
        (TRIAL_KEY, "a,target", "a,targt", "line 1: expected target or nontarget"),
        (TRIAL_KEY, "tb,A", "tz,A", "'tz:A' is not in trials/"),
        (ENROLMENTS, "002", "004", "'002' is not in train/"),
        (ENROLMENTS, "003", "001", "line 3: the id '001' is repeated"),
        (ENROLMENTS, "eb.sph:B", "eb.sph", "line 2: expected path.sph:A"),
        (MODEL_KEY, "002,", "004,", "model '002' is not in keys/"),
        (MODEL_KEY, "002,", "001,", "line 3: model '001' has two speakers"),
    ],
)
def test_a_bad_list(tmp_path, name, old, new, message):
    with pytest.raises(InputError, match=message):
        read_sre10(disc(tmp_path, {name: DISC[name].replace(old, new)}))
