"""The first reasons for a node's answer, on its card."""

import copy
from dataclasses import replace

import numpy as np

from nodelight.estimators.ensemble.importance import column_groups
from nodelight.methods.probing import is_quick
from nodelight.report import words
from nodelight.report.context import Context
from nodelight.report.payload import Field
from nodelight.runs.reasons.effects import NUM_DONORS, answer_codes, in_turn
from nodelight.runs.reasons.explainer import Explainer

ON_A_CARD, MIN_SHARE = 3, 0.1
MAX_CARDS, MAX_NODES, MAX_EDGES, MAX_ENTRIES = 300, 20_000, 200_000, 10**7
"""These keep the trials to a small part of a fit's time."""


def card_reasons(run: Context, shown: list[str]) -> tuple[dict[str, Field], list[str]]:
    """Return the cards' line, if the method is quick to explain, and a sentence on the cards that lack it.

    Args:
        shown: The columns whose values the page holds. Any other is only named.
    """
    if run.model is None or not {"cluster", "label", "value"} & set(run.table) or not is_quick(run.model):
        return {}, []
    graph, elsewhere = run.model.attached.graph, "nodelight explain gives the reasons for any node's answer."
    if len(run.table) > MAX_NODES or graph.num_edges > MAX_EDGES or graph.other_kinds:
        return {}, [elsewhere]
    method = copy.copy(run.model)
    method._attached = replace(method.attached)
    method.prepare_inputs()
    columns = None if run.outputs.attributes is None else run.outputs.attributes[shown]
    explainer = Explainer(replace(run.outputs, attributes=columns), method, run.prediction, [], run.dataset.source)
    trials = NUM_DONORS * (1 + len(column_groups(graph.columns)))
    nodes = _most_wanted(run, explainer.answered)[
        : min(MAX_CARDS, MAX_ENTRIES // (trials * (method.sizes.num_features + 300)))
    ]
    texts = np.full(len(run.table), "", object)
    for node, reasons in explainer.reasons(np.sort(nodes), ON_A_CARD).items():
        strong = [each for each in reasons if abs(each.weight) >= MIN_SHARE * abs(reasons[0].weight)]
        signs = ("raises it", "lowers it") if "value" in run.table else ("for", "against")
        texts[node] = "; ".join(f"{reason} [{signs[weight < 0]}]" for reason, weight in strong)
    is_cut = len(nodes) < len(explainer.answered)
    return {"Why": Field.of(texts)}, [f"The cards of {words.count(len(nodes), 'node')} say why. {elsewhere}"] * is_cut


def _most_wanted(run: Context, answered: np.ndarray) -> np.ndarray:
    """Return the nodes with no known answer first: the surest of each class in turn, or the largest numbers."""
    table, codes = run.table, answer_codes(run.prediction)
    is_known = np.zeros(len(table), bool) if "split" not in table else (table["split"] != "").to_numpy()
    strength = run.degree if "cluster" in table else table["value" if codes is None else "confidence"].to_numpy()
    nodes = answered[np.lexsort((-strength[answered], is_known[answered]))]
    return nodes if codes is None else in_turn(nodes, codes)
