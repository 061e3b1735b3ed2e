"""Whether ``explain`` finds what decides an answer, and is faithful. Usage: python -m benchmarks.reasons"""

import logging

import numpy as np
import pandas as pd

import nodelight as nl
from benchmarks.common import ROOT, publish, table
from nodelight.engine.explaining import explainer_of

QUIET = {"accelerator": "cpu", "enable_progress_bar": False}
SIZE, ASKED, REMOVED = 1_000, 200, 30
COLUMNS = ["age", "height", "weight", "colour"]
REAL = {"us_county_2012": (nl.AutoRegress, "target"), "openflights": (nl.AutoClassify, "label")}


def planted(decider, seed):
    """Return the tables of three groups that differ only in one column, or only in their edges."""
    random, group = np.random.default_rng(seed), np.arange(SIZE) % 3
    source, target = random.integers(SIZE - 2, size=(2, 5 * SIZE))
    if decider == "neighbours":
        target = np.where(random.random(len(target)) < 0.9, target + (group[source] - group[target]) % 3, target)
    nodes = pd.DataFrame({"id": range(SIZE)} | {name: random.normal(50, 5, SIZE).round(1) for name in COLUMNS[:3]})
    nodes["age"] += 30 * group * (decider == "age")
    nodes["colour"] = np.array(["red", "green", "blue"])[
        group if decider == "colour" else random.integers(3, size=SIZE)
    ]
    return pd.DataFrame({"source": source, "target": target}), nodes, group, random


def first_reasons(result, nodes, count=1):
    reasons = explainer_of(result, result.method, result._own_graph).reasons(nodes, count)
    return {node: [each.reason for each in own] for node, own in reasons.items()}


def planted_share(method, decider, seed=1):
    edges, nodes, group, random = planted(decider, seed)
    answers = {
        nl.AutoClassify: np.array(["a", "b", "c"])[group],
        nl.AutoRegress: 10.0 * group**2 + random.normal(size=SIZE),
    }
    if method in answers:
        nodes["label"] = pd.Series(answers[method]).where(np.arange(SIZE) >= SIZE // 2)
    elif decider != "neighbours":  # The groups are communities, but the nodes that are asked about have no edges.
        edges = planted("neighbours", seed)[0].query("source >= @ASKED and target >= @ASKED")
    result = nl.fit(method(), nl.Files(edges, nodes), **QUIET)
    start = "its neighbours" if decider == "neighbours" else f"{decider} ="
    return np.mean(
        [own[:1] != [] and own[0].startswith(start) for own in first_reasons(result, np.arange(ASKED)).values()]
    )


def removal_share(name, seed=0):
    """Take a reason out of the tables, predict the graph again, and see how far the node's answer has moved.

    A column is blanked, and neighbours are taken away with the node's edges. The first reason is compared with one
    that is drawn from all the other columns and the neighbours. Only the answer of the node concerned is hidden.
    """
    (method, label), folder, random = REAL[name], ROOT / "data/tables" / name, np.random.default_rng(seed)
    edges, nodes = (pd.read_csv(next(folder.glob(f"{part}.csv*"))) for part in ("edges", "nodes"))
    asked = np.sort(random.choice(np.flatnonzero(nodes[label].notna()), REMOVED, replace=False))
    nodes[label] = nodes[label].mask(nodes.index.isin(asked))
    result = nl.fit(method(), nl.Files(edges, nodes, label=label), **QUIET)
    parts, wins = [column.name for column in result.features.columns], []
    reasons, score = first_reasons(result, asked), "value"

    def answer(node, part=None):
        is_own = edges.iloc[:, :2].isin([nodes.iloc[node, 0]]).any(axis=1) & (part == "its neighbours")
        cells = nodes.assign(**{part: nodes[part].mask(nodes.index == node)}) if part in parts else nodes
        # Without its last edge, the graph always counts as another, so every prediction is made in the same way.
        graph = nl.Files(edges[~is_own].iloc[:-1], cells, label=label)
        return result.predict(graph, **QUIET).predictions[score].iloc[node]

    for node in asked:
        first = max(
            (part for part in [*parts, "its neighbours"] if reasons[node][0].startswith(part)),
            key=len,
            default="its neighbours",
        )
        other = str(random.choice([part for part in [*parts, "its neighbours"] if part != first]))
        score = "value" if method is nl.AutoRegress else f"p_{result.predictions['label'][node]}"
        before = answer(node)
        wins.append(abs(answer(node, first) - before) > abs(answer(node, other) - before))
    return np.mean(wins)


def rows():
    for method in (nl.AutoClassify, nl.AutoRegress, nl.AutoCluster):
        for decider in ("age", "colour", "neighbours"):
            what = {"age": "a number", "colour": "a category"}.get(decider, "the edges")
            yield (
                method.__name__,
                f"planted, decided by {what}: that comes first",
                ASKED,
                f"{planted_share(method, decider):.2f}",
            )
    for name, (method, _) in REAL.items():
        yield (
            method.__name__,
            f"`{name}`: removing the first reason moves it more",
            REMOVED,
            f"{removal_share(name):.2f}",
        )


if __name__ == "__main__":
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    publish("reasons.md", "reasons", table(["method", "test", "nodes", "share of them"], rows()))
