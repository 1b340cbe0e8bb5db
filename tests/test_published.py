"""The published tables against what the paper's own prose and totals say of them."""

from ivlib.corpora.published import published


def test_conditions_add_up_to_the_pooled_counts():
    counts = published("table1").set_index("condition")[["targets", "nontargets"]]
    assert counts.drop("Mic").sum().tolist() == counts.loc["Mic"].tolist() == [11_092, 1_996_316]


def test_svm_gains_are_those_of_the_conclusions():
    pooled = published("table3").query("condition == 'Mic'").set_index("method")[["eer", "min_dcf_new", "svm_c"]]
    best = pooled.query("svm_c == 0.01").loc["SVM+UP-AVR(4)"]
    assert (100 * (1 - best / pooled.loc["CDS"])).round()[["eer", "min_dcf_new"]].tolist() == [9, 19]


def test_tables_agree_where_they_overlap():
    table2 = published("table2").set_index(["method", "sessions"])
    cosine = published("table3").query("method == 'CDS' and condition == 'Mic'")
    baseline = published("slides").query("sessions == 0 and condition == 'Mic'")
    assert table2.shape == (7 * 7, 2)
    assert table2.loc["LDA + WCCN", 8].tolist() == cosine[table2.columns].iloc[0].tolist()
    assert table2.loc["Without LDA and WCCN", 2].tolist() == baseline[table2.columns].iloc[0].tolist()
