"""The statistics and the tables, on scores that are small enough to check by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from nodelight.experiments.study import Cell, Study
from nodelight.experiments.summary import holm, paired_test, results_table, summarize
from nodelight.experiments.tables import latex, markdown, table_of


def summary_of(scores, metric="test/acc", varied=None, **facts):
    """``scores`` holds each method's score for each seed, on one graph."""
    study = Study(methods=dict.fromkeys(scores), graphs={"g": {}}, metrics=[metric])
    runs = [
        (Cell(name, "g", (varied or {}).get(name, {}), seed, str(seed), {"model": name}, **facts), value)
        for name, values in scores.items()
        for seed, value in enumerate(values)
    ]
    outcomes = {cell.key: {metric: value} for cell, value in runs}
    return summarize(study, results_table(study, [cell for cell, _ in runs], outcomes))


def test_the_test_pairs_runs_by_repeat():
    ours, theirs = pd.Series({"0": 0.5, "1": 0.7, "2": 0.9}), pd.Series({"2": 0.88, "0": 0.49, "1": 0.67, "3": 0.1})
    expected = ttest_rel([0.5, 0.7, 0.9], [0.49, 0.67, 0.88]).pvalue
    assert paired_test(ours, theirs) == pytest.approx({"difference": 0.02, "p_value": expected})


def test_holms_correction():
    corrected = holm(pd.Series([0.04, np.nan, 0.01, 0.03, 0.6, 0.7]))
    assert corrected.tolist() == pytest.approx([0.12, np.nan, 0.05, 0.12, 1, 1], nan_ok=True)


def test_a_star_goes_by_the_corrected_value():
    scores = {"A": [0.5, 0.5, 0.5], "B": [0.54, 0.56, 0.58]}  # t = 5.2, so p = 0.035.
    assert "| B | **0.560 ± 0.020** * |" in markdown(table_of(summary_of(scores), "test/acc"))
    summary = summary_of(scores | {"C": [0.4, 0.5, 0.61]})
    assert summary["p_holm"][1] == pytest.approx(2 * summary["p_value"][1])
    assert "| B | **0.560 ± 0.020** |" in markdown(table_of(summary, "test/acc"))


def test_the_latex_table():
    summary = summary_of({"A": [0.5, 0.5, 0.5], "B": [0.54, 0.56, 0.58], "C": [-0.1]}, preset="paper")
    assert latex(table_of(summary, "test/acc", percent=True)).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"test/acc (\%) & g \\",
        r"\midrule",
        r"A (paper) & 50.0 $\pm$ 0.0 \\",
        r"B (paper) & \textbf{56.0} $\pm$ 2.0\rlap{$^*$} \\",
        r"C (paper) & $-$10.0 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    ("metric", "best"),
    [
        ("test/acc", "BC"),
        ("test/mae", "A"),
        ("time/fit_seconds", "A"),
        ("graph/conductance", "A"),
        ("cluster/count", ""),
    ],
)
def test_the_best_is_the_highest_or_the_lowest_and_ties_share_it(metric, best):
    rows = table_of(summary_of({"A": [0.2], "B": [0.7001], "C": [0.7]}, metric), metric).rows
    assert "".join(name for name, (score,) in rows.items() if score.is_best) == best


def test_rows_compete_only_on_the_same_data():
    varied = {name: {"data.known_share": share} for name, share in zip("ABCD", (0.1, 0.1, 0.5, 0.5))}
    summary = summary_of({"A": [0.2], "B": [0.3], "C": [0.9], "D": [0.8]}, varied=varied)
    assert [score.is_best for (score,) in table_of(summary, "test/acc").rows.values()] == [False, True, True, False]


def test_a_row_says_if_its_preset_was_changed():
    summary = summary_of({"A": [0.2]}, preset="paper, with lr=0.1", learns_from_validation=True)
    assert list(table_of(summary, "test/acc").rows) == ["A† (paper, modified)"]


def test_names_stay_text_in_the_tables():
    table = table_of(summary_of({"*x* _y_\n`z`": [0.5], "[l](u) <b>": [0.4]}, "probe/acc_10"), "probe/acc_10")
    heading, _, first, second = markdown(table).splitlines()
    assert heading == "| probe/acc_10 | g |" and first == r"| \*x\* \_y\_ \`z\` | **0.500** |"
    assert second == r"| \[l\](u) \<b\> | 0.400 |"
    assert "\n{*}x{*} " in latex(table) and "\n{[}l{]}(u) $<$b$>$ &" in latex(table)
