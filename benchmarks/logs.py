"""AutoLink on logs: whether its forecasts come true, and how it ranks the next rows.

python -m benchmarks.logs [forecasts repeats] [--seeds 3] [--graphs NAME ...]
"""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import nodelight as nl
from benchmarks import recommending
from benchmarks.common import table
from benchmarks.links import DATA, fit, main, spread

GRAPHS = {"forecasts": ["company_email", "bitcoin_otc", "movielens", "retail"], "repeats": ["college_msg"]}
DATES = (0.5, 0.65, 0.8)
"""A forecast is made when these shares of the pairs exist."""
BATCH_ROWS = 200


def read(name):
    """The log in order of time, with its ends as text."""
    if name in ("movielens", "retail"):
        log = recommending.read(name)[0]
    else:
        log = pd.read_csv(DATA / "tables" / name / "edges.csv.gz")
        log = log.query("rating > 0").drop(columns="rating") if "rating" in log else log
        log = log.set_axis(["source", "target", "time"], axis=1).astype({"source": str, "target": str})
        log = log.query("source != target")
    return log.sort_values("time", kind="stable")


def pairs_of(table, is_ordered):
    ends = table.iloc[:, :2].to_numpy(str)
    return pd.MultiIndex.from_arrays((ends if is_ordered else np.sort(ends)).T)


def forecasts(name, seed):
    """At each date, count the first 100 suggestions that come true before the pairs have grown by a quarter."""
    log, found = read(name), {}
    is_ordered = "user" in log
    firsts = log[~pairs_of(log, is_ordered).duplicated()]
    for share in DATES:
        date = firsts["time"].iloc[int(share * len(firsts))]
        result, count = fit(nl.AutoLink(), nl.Files(log[log["time"] < date]), seed), (firsts["time"] < date).sum()
        true = pairs_of(result.links(100), is_ordered).isin(pairs_of(firsts[count : count * 5 // 4], is_ordered))
        forecast = result.info["details"]["forecast"]
        found |= {f"{key}_{share}": value for key, value in (forecast | {"true": int(true.sum())}).items()}
    return found


def repeats(name, seed):
    """Fit on the first 70% of the rows, and rank each of the last 15% against one with a random target.

    As in the published protocol, rows are scored 200 at a time, from all that came before them, with no new fit. The
    figure is the mean over those batches. "At once" scores them all from the first 85%.
    """
    log, draws = read(name), np.random.default_rng(seed)
    nodes, start = pd.DataFrame({"id": pd.unique(log[["source", "target"]].to_numpy().ravel())}), int(0.85 * len(log))
    model = fit(nl.AutoLink(repeats=True), nl.Files(log[: int(0.7 * len(log))], nodes), seed)
    others, found = (
        log.assign(target=draws.choice(log["target"].unique(), len(log))),
        {"in_turn": [], "remembering": []},
    )

    def precision(score, rows):
        scores = score(pd.concat([log[rows], others[rows]])[["source", "target"]])
        return average_precision_score(np.arange(len(scores)) < len(scores) // 2, scores)

    for first in range(start, len(log), BATCH_ROWS):
        now = model.predict(nl.Files(log[:first], nodes), accelerator="cpu", enable_progress_bar=False, report=False)
        rows, seen = slice(first, first + BATCH_ROWS), pairs_of(log[:first], True)
        found["in_turn"].append(precision(lambda pairs, now=now: now.links(pairs=pairs)["score"], rows))
        found["remembering"].append(precision(lambda pairs, seen=seen: pairs_of(pairs, True).isin(seen), rows))
        if first == start:
            found["at_once"] = [precision(lambda pairs, now=now: now.links(pairs=pairs)["score"], slice(start, None))]
    return {name: float(np.mean(values)) for name, values in found.items()}


def show(part, results):
    if part == "repeats":
        keys = "remembering", "at_once", "in_turn"
        rows = ([f"`{name}`", *(spread(runs[key], 3) for key in keys)] for name, runs in results.items())
        return table(["log", "remembering pairs", "AutoLink, at once", "AutoLink, 200 rows at a time"], rows)

    def cell(runs, share):
        ranges = zip(*(runs[f"{key}_{share}"] for key in ("low", "high", "true")))
        return "; ".join(
            f"{low}-{high}: {true if low <= true <= high else f'**{true}**'}" for low, high, true in ranges
        )

    rows = ([f"`{name}`", *(cell(runs, share) for share in DATES)] for name, runs in results.items())
    return table(["log", *(f"at {share:.0%} of the pairs" for share in DATES)], rows)


if __name__ == "__main__":
    main("logs", GRAPHS, {"forecasts": forecasts, "repeats": repeats}, show, __doc__)
