import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ivlib.corpora import tables
from ivlib.corpora.trials import read_scores, read_trials, write_scores
from ivlib.errors import InputError

TRIALS = "a b target\na c nontarget\n"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
ids = st.sampled_from(["007", "7", "NA", "nan", "1e3", "2", "é/名.wav", "#x", "a,b", "it's"])
pairs = st.lists(st.tuples(ids, ids), min_size=1, max_size=8, unique=True)
dialects = st.tuples(
    st.sampled_from(["", "\ufeff", "\n \n"]),
    st.sampled_from([" ", "\t", "  \t "]),
    st.sampled_from(["\n", "\r\n", " \n\n", "\n\t\n  "]),
)


@pytest.fixture(autouse=True, scope="module")
def small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK", 12)
        yield


def saved(folder, text, name="trials.txt"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def typed(rows, dialect):
    start, gap, ending = dialect
    return start + "".join(gap.join(row) + ending for row in rows)


def scores_of(folder, scores, trials=TRIALS):
    return read_scores(saved(folder, scores, "scores.txt"), read_trials(saved(folder, trials))).tolist()


@seeded
@given(pairs, dialects, st.booleans(), st.randoms())
def test_trials_in_any_form(tmp_path_factory, pairs, dialect, kaldi, random):
    rows = [[enrol, test, random.random() < 0.5] for enrol, test in pairs]
    lines = [(a, b, "target" if same else "nontarget") if kaldi else (str(int(same)), a, b) for a, b, same in rows]
    trials = read_trials(saved(tmp_path_factory.mktemp("trials"), typed(lines, dialect)))
    assert trials.to_numpy().tolist() == rows
    assert trials.dtypes.astype(str).to_dict() == {"enrol": "category", "test": "category", "target": "bool"}


@seeded
@given(pairs, dialects, st.booleans(), st.randoms())
def test_scores_in_any_form_and_order(tmp_path_factory, pairs, dialect, score_first, random):
    scores = [random.uniform(-9, 9) for _ in pairs]
    lines = [(repr(s), *pair) if score_first else (*pair, repr(s)) for pair, s in zip(pairs, scores, strict=True)]
    random.shuffle(lines)
    path = saved(tmp_path_factory.mktemp("scores"), typed(lines, dialect))
    assert read_scores(path, pd.DataFrame(pairs, columns=["enrol", "test"])).tolist() == scores


@seeded
@given(st.lists(st.text('ab ,;"%é', min_size=1, max_size=4).map(str.strip).filter(bool), min_size=2, max_size=2))
def test_any_id_survives_writing(tmp_path_factory, pair):
    path, trials = tmp_path_factory.mktemp("ids") / "scores", pd.DataFrame([pair], columns=["enrol", "test"])
    write_scores(path, trials, [0.25])
    assert read_scores(path, trials).tolist() == [0.25]


@seeded
@given(st.text('a10,"\n\t ', max_size=30))
def test_any_text_gives_trials_or_a_plain_error(tmp_path_factory, text):
    try:
        trials = read_trials(saved(tmp_path_factory.mktemp("any"), "1 a b\n" + text))
    except InputError as error:
        assert "trials.txt" in str(error)
    else:
        assert len(trials) >= 1 + sum(bool(line.strip(' \t"')) for line in text.split("\n"))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1 0 target\n0 1 NonTarget", [["1", "0", True], ["0", "1", False]]),
        ("1 0 1\n0 1 2\n", [["0", "1", True], ["1", "2", False]]),
        ("a b 1\na c 0\n", [["a", "b", True], ["a", "c", False]]),
        ("enrol,test,label\na, b ,target\n,,\n", [["a", "b", True]]),
        ('1 "my a.wav" b\n', [["my a.wav", "b", True]]),
        ("my a.wav\tmy b.wav\ttarget\n", [["my a.wav", "my b.wav", True]]),
        ("a b\n1 007\n", [["a", "b"], ["1", "007"]]),
    ],
)
def test_forms_of_trial_list(tmp_path, text, rows):
    assert read_trials(saved(tmp_path, text)).to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \n", "empty"),
        ("1 0 1\n0 1 0\n", "ambiguous"),
        ("a b 0.5\n", "line 1: found no label.*expected `enrol test target"),
        ("\n1 a target\n\n0 a targt\n", "line 4: expected target or nontarget.*; got 'targt'"),
        ("1 a b\n2 a c\n", "line 2: expected .*1 or 0; got '2'"),
        ("1 a b\n0 a\n", "line 2: the test is missing"),
        ("\n1 a b\n0 my a.wav my b.wav\n", "line 3: .*holds a space"),
        ("1 a b\n" * 3 + "0 my a.wav my b.wav\n", "line 4: .*holds a space"),
        ("a b\na c target\n", "line 2: more cells than the 2 of line 1"),
        ('1 a "b\n0 a c\n', "quote is never closed"),
        ('1 a "b\n0 a c"\n', "line 1: .*double quote left open"),
        ("1 a b\n0 a c\n0 a b\n", "'a b' is listed as both"),
    ],
)
def test_a_bad_trial_list(tmp_path, text, message):
    with pytest.raises(InputError, match=f"trials.txt.*{message}"):
        read_trials(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 1\n", "missing for 1 trial.*'a c'"),
        ("a b 1\nc a 2\n", "missing for 1 trial.*'a c'"),
        ("a b 1\na c 2\n\na b 1\n", "line 4: the score of 'a b' is repeated .see line 1"),
        ("a b nan\na c 2\n", "line 1: the score 'nan' is not a finite number"),
        ("1 a b\n-inf a c\n", "line 2: the score '-inf'"),
        ("a b 1\na c\n", "line 2: the score is missing"),
        (TRIALS, "line 1: the score 'target'"),
    ],
)
def test_a_bad_score_list(tmp_path, text, message):
    with pytest.raises(InputError, match=f"scores.txt.*{message}"):
        scores_of(tmp_path, text)


def test_scores_with_a_header_decimal_commas_or_spare_pairs(tmp_path, caplog):
    assert scores_of(tmp_path, "score enrol test\n-0,5 a c\n2 a b\n") == [2, -0.5]
    assert not caplog.text
    assert scores_of(tmp_path, "x y 3\na b 1\nx z 3\na c 2\n") == [1, 2]
    assert "ignored 2 score(s)" in caplog.text


def test_numeric_ids_settle_the_form_or_name_the_ambiguity(tmp_path):
    trials = "1 2 target\n2 1 nontarget\n"
    assert scores_of(tmp_path, "1 2 1\n5 1 2\n", trials) == [5, 1]
    with pytest.raises(InputError, match="ambiguous"):
        scores_of(tmp_path, "1 1 2\n1 2 2\n2 2 1\n2 1 1\n", trials + "1 1 target\n2 2 target\n")


def test_a_trial_listed_twice(tmp_path):
    twice = TRIALS + "a b target\n"
    assert scores_of(tmp_path, "a b 1\na c 2\na b 1\n", twice) == [1, 2, 1]
    assert scores_of(tmp_path, "a c 2\na b 1\n", twice) == [1, 2, 1]
    with pytest.raises(InputError, match="another value"):
        scores_of(tmp_path, "a b 1\na c 2\na b 3\n", twice)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_writing_makes_no_ties(tmp_path, dtype):
    trials = read_trials(saved(tmp_path, TRIALS))
    scores = np.array([0.1, np.nextafter(dtype(0.1), dtype(1))], dtype)
    write_scores(tmp_path / "out", trials, scores)
    lines = [line.split() for line in (tmp_path / "out").read_text().splitlines()]
    assert [(a, b, dtype(score)) for a, b, score in lines] == [("a", "b", scores[0]), ("a", "c", scores[1])]


def test_a_nan_score_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="'a c'"):
        write_scores(tmp_path / "out", read_trials(saved(tmp_path, TRIALS)), [1, np.nan])
    assert not (tmp_path / "out").exists()
