"""The trial lists and score lists of other tools and evaluations."""

import unicodedata

import pandas as pd
import pytest

import ivlib
from ivlib.corpora.located import locate
from ivlib.corpora.manifests import as_manifest
from ivlib.corpora.trials import read_scores, read_trials
from ivlib.errors import InputError

ROWS = [("m1", "s1", 1, 2.5), ("m1", "s2", 0, -1), ("m2", "s1", 0, -2), ("m2", "s2", 1, 1)]
# A header, and a line's form.
TRIALS = {
    "Kaldi": ("", "{enrol} {test} {word}"),
    "SITW": ("", "{enrol} {test} {short}"),
    "VoxCeleb, with more": ("", "{digit} {enrol} {test} easy"),
    "flags": ("", "{enrol} {test} {word} N Y Y N"),
    "SRE 2008": ("", "{enrol},{test},a,{word},N,Y,Y,N,N,N,N,N"),
    "SRE 2016": ("modelid\tsegment\tside\ttargettype\n", "{enrol}\t{test}\ta\t{word}"),
    "SRE 2021": ("modelid\tsegmentid\ttargettype\tgender\tnote\n", "{enrol}\t{test}\t{word}\tmale\t"),
    "capitals": ("ENROL,TEST,TARGET\n", "{enrol},{test},{digit}"),
    "reordered": ("test,label,enrol\n", "{test},{word},{enrol}"),
    "R": ('"","Enrol ID","Test ID","target"\n', '"7","{enrol}","{test}",{truth}'),
    "NumPy": ("# enrol test label\n", "{enrol} {test} {digit}"),
    "another channel": ("test_wav,enrol_wav,truth,channel\n", "{test},{enrol},{word},phone"),
    "aligned by tabs": ("", "{enrol}\t\t{test}\t\t{word}"),
    "a title": ("My trials\n\nenrol;test;label\n", "{enrol};{test};{digit}"),
    "WeSpeaker's scores": ("", "{enrol} {test} {score} {word}"),
}
SCORES = {
    "Kaldi": ("", "{enrol} {test} {score}"),
    "aligned": ("", "{score:8.3f}  {enrol}  {test} "),
    "SRE 2016": ("modelid\tsegmentid\tside\tLLR\n", "{enrol}\t{test}\ta\t{score}"),
    "SRE 2012": ("", "{enrol},{test},A,{score:.1f}"),
    "WeSpeaker": ("", "{enrol} {test} {score} {word}"),
    "WeSpeaker, calibrated": ("", "{enrol} {test} {score} {word} 11.2 9.7"),
    "SpeechBrain": ("", "{enrol} {test} {digit} {score}"),
    "VoxCeleb's list": ("", "{digit} {enrol} {test} {score}"),
    "labels as floats": ("", "{enrol} {test} {digit}.0 {score}"),
    "a label last": ("", "{enrol} {test} {score} {digit}"),
    "reordered": ("score,test,label,model\n", "{score},{test},{word},{enrol}"),
}


def written(path, header, form):
    def line(enrol, test, digit, score):
        words = {"word": ("nontarget", "target"), "short": ("imp", "tgt"), "truth": ("FALSE", "TRUE")}
        return form.format(enrol=enrol, test=test, digit=digit, score=score, **{k: v[digit] for k, v in words.items()})

    path.write_text(header + "".join(line(*row) + "\n" for row in ROWS))
    return path


def saved(path, text):
    path.write_text(text, "utf-8")
    return path


@pytest.mark.parametrize("name", TRIALS)
def test_every_trial_list_with_every_score_list(tmp_path, name):
    trials = read_trials(written(tmp_path / "trials", *TRIALS[name]))
    assert trials.to_numpy().tolist() == [[enrol, test, bool(digit)] for enrol, test, digit, _ in ROWS]
    for form in SCORES.values():
        assert read_scores(written(tmp_path / "scores", *form), trials).tolist() == [row[3] for row in ROWS], form


def test_a_header_decides_the_order_of_pairs(tmp_path):
    assert read_trials(saved(tmp_path / "t", "test,enrol\nb,a\ntest,enrol\nd,c\n")).to_numpy().tolist() == [
        ["a", "b"],
        ["c", "d"],
    ]


def test_the_two_sides_of_a_segment_are_two_trials(tmp_path):
    key = "modelid\tsegmentid\tside\ttargettype\nm\tx\ta\ttarget\nm\tx\tb\tnontarget\nm\ty\ta\tnontarget\n"
    trials = read_trials(saved(tmp_path / "key", key))
    assert trials["test"].tolist() == ["x:A", "x:B", "y:A"]
    scores = saved(tmp_path / "scores", "modelid\tsegmentid\tside\tLLR\nm\ty\ta\t3\nm\tx\tb\t2\nm\tx\ta\t1\n")
    assert read_scores(scores, trials).tolist() == [1, 2, 3]
    assert read_scores(scores, read_trials(saved(tmp_path / "some", "m y nontarget\n"))).tolist() == [3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 1 0\na c 0 1\n", "cannot tell the score"),
        ("a,b,0,53\na,c,0,12\n", "cannot tell the score"),
        ("a,b,1,5\na,c,-2,1e-05\n", "cannot tell the score"),
        ("a b 1 0.5\na c 0 None\n", "line 2: the score 'None'"),
        ("enrol,test,score\na,b,0,53\n", "line 2: more cells"),
        ("enrol,test,distance\na,b,0.5\n", "line 1: the header names no column score"),
    ],
)
def test_a_score_that_is_in_doubt_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ivlib.evaluate(saved(tmp_path / "trials", "a b target\na c nontarget\n"), saved(tmp_path / "scores", text))


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_ids_match_whichever_way_their_accents_are_stored(tmp_path, stored, typed):
    names = {"path": ["x", "café", "thé"], "speaker": ["Al", "Bo", "José"]}
    manifest = as_manifest(pd.DataFrame(names).map(lambda name: unicodedata.normalize(stored, name)))
    trials = read_trials(saved(tmp_path / "trials", unicodedata.normalize(typed, "José café\n")))
    located = locate(trials, manifest, "")
    assert (located.members.tolist(), located.test.tolist()) == ([2], [1])
    assert read_scores(saved(tmp_path / "scores", unicodedata.normalize(stored, "José café 3\n")), trials) == [3]


@pytest.mark.parametrize(
    "text",
    [
        "a b target\nenrol test target\nc d nontarget\n",
        "enrol test target\nenrol other nontarget\n",
        "1 model test\n0 a imp\n0 b c\n",
        "a,1 b,2\na,1 c,3\n",
        "m1 s1 a\nm2 s2 b\n",
    ],
)
def test_no_trial_is_taken_for_a_header_or_split_within_an_id(tmp_path, text):
    trials = read_trials(saved(tmp_path / "trials", text))
    assert trials["enrol"].tolist() == [
        line.removeprefix("1 ").removeprefix("0 ").split()[0] for line in text.splitlines()
    ]
