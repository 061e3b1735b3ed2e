"""A study's tables, in Markdown and in LaTeX."""

import re
from typing import NamedTuple

import pandas as pd

from nodelight.errors import printable
from nodelight.experiments.study import Study
from nodelight.experiments.summary import direction, summarize
from nodelight.runs.folder import RunFolder

SIGNIFICANCE_LEVEL = 0.05
SHARES = re.compile(r"(?<![a-z])(acc|f1|ap|auc|nmi|ami|ari|precision|recall|coverage|hits|mrr|ndcg)(?![a-z])")
"""The metrics that LaTeX tables give in percent."""
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
    | {"<": "$<$", ">": "$>$", "±": r"$\pm$", "²": "$^2$", "†": r"$^\dagger$"}
)


class Score(NamedTuple):
    """One cell of a table. ``deviation`` is empty for a single run."""

    mean: str
    deviation: str
    is_best: bool
    is_significant: bool


class Table(NamedTuple):
    """One metric's scores, with a row for each method and setting, and a column for each graph."""

    title: str
    graphs: list[str]
    rows: dict[str, list[Score | None]]


def write_tables(folder: RunFolder, study: Study, results: pd.DataFrame) -> str:
    """Write ``summary.csv``, ``table.md`` and ``table.tex``, and return the text to print."""
    summary = summarize(study, results)
    metrics, legend = summary["metric"].unique(), _legend(study, summary)
    text = "\n".join([*(markdown(table_of(summary, metric)) for metric in metrics), markdown_text(legend) + "\n"])
    tabulars = [latex(table_of(summary, metric, percent=bool(SHARES.search(metric)))) for metric in metrics]
    comments = ["% Needs \\usepackage{booktabs}.", f"% {latex_text(legend)}"]
    folder.write_csv("summary.csv", summary)
    folder.write_text("table.md", text)
    folder.write_text("table.tex", "\n".join(comments + tabulars))
    if study.select:
        choices = summary[summary["selected"] != ""].drop_duplicates(["method", "setting", "graph"]).itertuples()
        text += "".join(f"{row.method} on {row.graph} {row.setting}".strip() + f": {row.selected}\n" for row in choices)
    return text


def table_of(summary: pd.DataFrame, metric: str, percent: bool = False) -> Table:
    """Return a metric's table. Scores that round to the best are all marked as best."""
    part = summary[summary["metric"] == metric]
    is_count = metric.endswith(("count", "epochs", "_labels"))
    scale, digits = 100 if percent else 1, 1 if percent or is_count or metric.endswith(("seconds", "_mb")) else 3
    # Rows compete only on the same data: not one with a tenth of the labels against one with half.
    data = part["setting"].str.findall(r"data\.\w+=[^,]*").str.join(",")
    rounded = direction(metric) * part["mean"].map(lambda mean: round(scale * mean, digits))
    rivals = rounded.groupby([part["graph"], data])
    part = part.assign(is_best=(rounded == rivals.transform("max")) & (rivals.transform("size") > 1) & (not is_count))
    graphs, rows = list(part["graph"].unique()), {}
    for _, group in part.groupby(["method", "setting"], sort=False):
        scores = {
            row["graph"]: Score(
                f"{scale * row['mean']:.{digits}f}",
                f"{scale * row['std']:.{digits}f}" if row["runs"] > 1 else "",
                row["is_best"],
                row["p_holm"] < SIGNIFICANCE_LEVEL,
            )
            for _, row in group.iterrows()
        }
        rows[row_name(group, group["setting"].iloc[0])] = [scores.get(graph) for graph in graphs]
    return Table(f"{metric} (%)" if percent else metric, graphs, rows)


def row_name(runs: pd.DataFrame, setting: str = "") -> str:
    """Return the name of one method's runs with their preset, as in ``GAT (paper, modified; model.heads=4)``."""
    preset = "/".join(dict.fromkeys(label.partition(",")[0] for label in runs["preset"]))
    if runs["preset"].str.contains(",").any():
        preset += ", modified"
    name = runs["method"].iloc[0] + ("†" if runs["learns_from_validation"].any() else "")
    details = "; ".join(filter(None, [preset, setting]))
    return f"{name} ({details})" if details else name


def markdown(table: Table) -> str:
    """Return the table in Markdown. The user's names stay plain text."""

    def cell(score: Score) -> str:
        text = f"{score.mean} ± {score.deviation}" if score.deviation else score.mean
        return (f"**{text}**" if score.is_best else text) + (" *" if score.is_significant else "")

    heading = list(map(markdown_text, [table.title, *table.graphs]))
    body = [[markdown_text(name), *(cell(s) if s else "" for s in scores)] for name, scores in table.rows.items()]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, ["---"] * len(heading), *body])


def latex(table: Table) -> str:
    """Return the table as a ``tabular`` with the rules of booktabs."""

    def cell(score: Score) -> str:
        mean = score.mean.replace("-", "$-$")
        text = rf"\textbf{{{mean}}}" if score.is_best else mean
        text += rf" $\pm$ {score.deviation}" if score.deviation else ""
        return text + (r"\rlap{$^*$}" if score.is_significant else "")

    heading = map(latex_text, [table.title, *table.graphs])
    body = ([latex_text(name), *(cell(s) if s else "--" for s in scores)] for name, scores in table.rows.items())
    first, *rest = (" & ".join(row) + r" \\" for row in [heading, *body])
    begin = rf"\begin{{tabular}}{{l{'r' * len(table.graphs)}}}"
    return "\n".join([begin, r"\toprule", first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}", ""])


def markdown_text(text: str) -> str:
    """Escape what Markdown would read as markup. An underscore inside a word is not markup, nor is a lone ``<``."""
    markup = r"[\\`*\[\]>|&~$@]|<(?! )|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(markup, r"\\\g<0>", _one_line(text))


def latex_text(text: str) -> str:
    """Escape what LaTeX would read as markup."""
    return _one_line(text).translate(LATEX_ESCAPES)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _legend(study: Study, summary: pd.DataFrame) -> str:
    sentences = ["Mean ± standard deviation, with the best in bold."]
    if study.select:
        sentences.append(f"Each method's settings are selected by {study.select}.")
    if summary["p_holm"].notna().any():
        test = f"p < {SIGNIFICANCE_LEVEL} (paired t-test, with Holm's correction)"
        sentences.append(f"A star marks a difference from {study.baseline_name} at {test}.")
    if summary["learns_from_validation"].any():
        sentences.append("† also trains on the validation labels.")
    return " ".join(sentences)
