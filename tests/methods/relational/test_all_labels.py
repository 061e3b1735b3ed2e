"""Where nodelight makes the split, the unlabelled nodes' answers use every label, and the scores do not."""

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from tests.helpers import fit

NAMES = ["WVRN", "NLB", "NBC2", "LinBP"]


def graph(split=None):
    """Each of 40 labelled nodes, in a ring for each class, has an unlabelled leaf."""
    hubs = np.arange(40)
    edges = pd.DataFrame({"source": np.tile(hubs, 2), "target": np.append((hubs + 2) % 40, hubs + 40)})
    nodes = pd.DataFrame({"id": range(80), "label": ["a", "b"] * 20 + [""] * 40})
    return nl.Files(edges, nodes if split is None else nodes.assign(split=split))


@pytest.mark.parametrize("name", NAMES)
def test_each_node_has_the_answer_of_a_run_with_the_labels_that_it_may_use(name):
    def chances(split):
        return fit(getattr(nl, name)(calibrate=False), graph(split), max_epochs=3).predictions["p_a"].to_numpy()

    own = fit(getattr(nl, name)(calibrate=False), graph(), max_epochs=3).predictions
    from_training, from_all = chances(own["split"].to_numpy()), chances(["train"] * 40 + [""] * 40)
    assert own["p_a"][:40].tolist() == pytest.approx(from_training[:40])
    assert own["p_a"][40:].tolist() == pytest.approx(from_all[40:]) != from_training[40:].tolist()


def test_both_inferences_resume_and_reload():
    whole = fit(nl.NLB(refit=True), graph(), max_epochs=4)
    fit(nl.NLB(refit=True), graph(), max_epochs=2, out="half")
    resumed = fit(nl.NLB(refit=True), graph(), max_epochs=4, ckpt_path="half", out="whole")
    assert resumed.predictions.equals(whole.predictions) and "all_labels" in whole.method.state
    assert nl.load("whole").predict(graph()).predictions["label"].equals(whole.predictions["label"])
