"""What the notebooks on the back end share: draws of the training set, mean rates, held-out tuning, tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ivlib.corpora.catalogue import open_protocol
from ivlib.corpora.published import published
from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics.backend import COSINE, Labelled
from ivlib.numerics.bootstrap import Rates
from ivlib.numerics.metrics import equal_error_rate
from ivlib.numerics.projections import lda_wccn
from ivlib.numerics.total_variability import Extractor
from ivlib.system.extraction import Cut
from ivlib.system.results import Scorecard, beside, rate_columns
from ivlib.system.study import TIMED_RECORDINGS, Study
from ivlib.system.tuning import HeldOut, pca_dimensions
from ivlib.views import plots, tables, verdicts


@pytest.fixture(scope="module")
def protocol():
    return open_protocol("demo")


@pytest.fixture(scope="module")
def study(protocol):
    return Study(protocol)


@pytest.fixture(scope="module")
def relabelled(protocol):
    """The demo as 32 people of two voices each, four recordings to an occasion, with unknown telephone speakers."""
    manifest = protocol.manifest.copy()
    train = manifest[manifest["role"] == "train"]
    voice = train.groupby(["sex", "voice"]).ngroup()
    manifest.loc[train.index, "speaker"] = "person" + (voice // 2).astype(str)
    manifest.loc[train.index, "voice_speed"] = 1 + voice % 2 / 10
    manifest.loc[train.index, "session"] = (train.groupby("voice").cumcount() // 4).astype(str)
    manifest.loc[manifest["rendering"] == "telephone", "speaker"] = ""
    trials = protocol.trials.assign(impostors=~protocol.trials["target"])
    return Study(replace(protocol, manifest=manifest, trials=trials, conditions=(*protocol.conditions, "impostors")))


def test_enrolments_are_never_tried_on_their_own_sessions(study):
    models, (model, test), target = study.enrolment_trials(3)
    speaker, session, sex = (study.test[name].to_numpy(str) for name in ("speaker", "session", "sex"))
    assert all(len(set(speaker[rows])) == 1 and len(set(session[rows])) == 3 for rows in models)
    assert (target == (speaker[models[model, 0]] == speaker[test])).all()
    assert (sex[models[model, 0]] == sex[test]).all()
    assert (session[models[model]] != session[test, None]).all()
    assert target.sum() == len(models)  # of a speaker's four sessions, one is left
    with pytest.raises(NotEnoughDataError, match="5 recordings"):
        study.enrolment_trials(4)


def test_timing_extracts_parts_that_the_store_already_holds(study, monkeypatch):
    study.training(4, 1)
    extract, made = Extractor.ivectors, []
    monkeypatch.setattr(Extractor, "ivectors", lambda *given: made.append(len(extract(*given))))
    study.seconds_to_extract([Cut(4, 0)])
    assert made[-1] == 4 * TIMED_RECORDINGS


def test_draws_are_nested_and_differ_by_number(study):
    small, large = study.draw(2, 10), study.draw(5, 20)
    assert study.train["voice"][small].value_counts().tolist() == [2] * 10
    assert set(small) < set(large)
    assert set(small) != set(study.draw(2, 10, number=1))
    assert len(study.draw()) == len(study.train)
    with pytest.raises(NotEnoughDataError, match="65 training voices"):
        study.draw(2, 65)


def test_a_draw_spreads_over_occasions_and_keeps_a_person_whole(relabelled):
    drawn = relabelled.train.iloc[relabelled.draw(2, 10)]
    assert drawn.groupby("voice")["session"].nunique().tolist() == [2] * 10
    assert drawn["speaker"].nunique() == 5


def test_the_singular_setting_is_singular_where_the_papers_is(study):
    assert study.session_counts() == [2, 3, 4, 5, 6, 7, 8]
    found = {m: study.drawn_scores(study.training(), lda_wccn(), m, study.singular_voices()) for m in (2, 3, 4)}
    assert [len(scores) for scores in found.values()] == [0, 0, 1]
    assert np.isnan(study.rates(found[2])).all()
    assert len(study.drawn_scores(study.training(4, 1), lda_wccn(), 2, study.singular_voices())) == 1
    with pytest.raises(InputError, match="number of draws"):
        study.drawn_scores(study.training(), None, n_draws=0)


def test_only_the_drawn_recordings_fit_the_projection(study):
    training = study.training()
    spoilt = training.vectors + 100
    spoilt[study.draw(3)] = training.vectors[study.draw(3)]
    clean, other = (
        study.drawn_scores(one, lda_wccn(), 3, scoring=COSINE) for one in (training, replace(training, vectors=spoilt))
    )
    np.testing.assert_allclose(other, clean, atol=1e-6)


def test_rates_are_the_mean_over_draws_within_a_condition(study):
    scores = study.drawn_scores(study.training(), lda_wccn(), 3, n_draws=2)
    chosen = study.trials["telephone_test"].to_numpy()
    each = [equal_error_rate(row[chosen], study.trials["target"][chosen]) for row in scores]
    assert each[0] != each[1]
    assert study.rates(scores, "telephone_test").eer[0] == pytest.approx(np.mean(each))


def test_renderings_of_one_pair_count_once(study):
    assert study.trials["target"].sum() == 3 * 192
    assert plots.distinct_pairs(study.source_trials()) == (192, 3341)
    assert "means little" in tables.new_dcf_caveat(study.source_trials())


def test_unknown_test_speakers_are_drawn_one_by_one(relabelled):
    assert len(relabelled.bootstrap().counts) - 1 == 32 + 128


def test_a_condition_without_targets_is_not_offered(relabelled, protocol):
    assert relabelled.conditions == list(protocol.conditions)


def test_people_are_held_out_whole_and_once(relabelled):
    folds, train = HeldOut(relabelled).folds, relabelled.train
    assert (sum(held.astype(int) for held, *_ in folds) == 1).all()
    for held, enrol, test, _ in folds:
        assert not set(train["speaker"][held]) & set(train["speaker"][~held])
        assert held[enrol].all() and held[test].all()
        assert (train["voice_speed"][np.union1d(enrol, test)] == 1).all()


def test_tuning_finds_a_planted_dimension_and_stops_at_the_rank(study):
    rng = np.random.default_rng(0)
    speakers = study.train["speaker"].to_numpy(str)
    vectors = rng.normal(size=(len(speakers), 60))
    vectors[:, :8] += 2 * rng.normal(size=(64, 8))[np.unique(speakers, return_inverse=True)[1]]
    held_out = HeldOut(study)
    held_out.training = Labelled.of(vectors, speakers)
    assert held_out.errors(study.draw(2), [2, 8, 45, 60]).index.tolist() == [2, 8, 45]  # 48 voices are left to fit
    assert held_out.best(study.draw(2), [2, 8, 45, 60]) == 8
    with pytest.raises(NotEnoughDataError):
        held_out.best(study.draw(1), pca_dimensions(60))


def test_a_table_has_per_cent_intervals_and_the_papers_value():
    measure = np.array([0.1, *np.linspace(0, 0.2, 201)])
    rows = [
        {"method": "LDA + WCCN", "sessions": m, "condition": "same_microphone"} | rate_columns(Rates(*[values] * 3))
        for m, values in {5: measure, 4: measure, 6: np.nan * measure}.items()
    ]
    shown = tables.wide(beside(pd.DataFrame(rows), published("slides")), "eer", ["method"], "sessions")
    assert shown.iloc[0].tolist() == ["10.0 (0.5\xa0to\xa019.5) [8.52]", "10.0 (0.5\xa0to\xa019.5)", "singular [4.50]"]


def test_verdicts_follow_the_paired_fall():
    level = np.linspace(5, 15, 101)  # far wider than the differences, so only pairing can tell
    card = Scorecard()
    card.add("a", "falls", "EER", (level, 0.95 * level), paper=(4.0, 3.0))
    card.add("b", "rises", "EER", (level, 1.05 * level))
    card.add("a", "stays", "EER", (level, 1.05 * level), margin=10)
    card.add("a", "moves", "EER", (level, 0.5 * level), margin=10)
    card.add("a", "mixed", "EER", (level, level[::-1]))
    card.add("a", "untested", "EER", None)
    table = card.table()
    assert table["verdict"].tolist() == ["holds", "does not hold"] * 2 + ["cannot tell"] * 2
    assert table.loc[0, ["fall", "paper_fall"]].tolist() == pytest.approx([5, 25])
    assert verdicts.listing(table).iloc[0].tolist() == ["EER", "4 → 3", "5 → 4.75", "5.0 (5.0\xa0to\xa05.0)", "holds"]

    ax = verdicts.forest(table).axes[0]
    names = dict(zip(ax.get_yticks(), (label.get_text() for label in ax.get_yticklabels()), strict=True))
    failed = next(line for line in ax.lines if line.get_label() == "Does not hold")
    assert {names[y]: x for x, y in failed.get_xydata()} == pytest.approx({"rises": -5, "moves": 50})
