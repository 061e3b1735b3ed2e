"""From format 2 to 3: a run keeps the pairs that it was scored by, and AutoLink's trees their noise."""

from typing import Any


def score_every_node(checkpoint: dict[str, Any]) -> None:
    """A hold-out of format 2 also scored the nodes that only a hidden edge names."""
    selection = checkpoint["nodelight"]["schema"]["selection"]
    if selection["link_holdout"]:
        selection["scores_every_node"] = True


def state_the_noise(checkpoint: dict[str, Any]) -> None:
    """AutoLink of format 2 had one mixture of noise, knew nothing of new nodes, and did not check its forecast."""
    state = checkpoint["state_dict"].get("_extra_state", {}).get("state")
    if isinstance(state, dict) and set(state) == {"trees", "keys", "odds"}:
        state["mixture"] = {"any": 0.45, "active": 0.2, "two_steps": 0.3, "similar": 0.05}
        state["clocks"] = [True]  # It dropped the times of two kinds unless each user's own told early from late.
        state["in_torch"] = True  # Its trees know the attributes' directions by the signs that torch's SVD gave them.
        state |= {"knows_new_nodes": False, "layout": None, "loadings": None, "earlier": [], "calibration": 1.0}


CHECKPOINT_STEPS = [score_every_node, state_the_noise]
