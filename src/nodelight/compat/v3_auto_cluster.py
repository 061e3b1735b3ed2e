"""From format 2 to 3: AutoCluster's fitted state."""

from pathlib import Path
from typing import Any


def complete_the_state(checkpoint: dict[str, Any]) -> None:
    """A run of format 1 knows no node by id. Every earlier run keeps its own rules for roles and for new nodes."""
    state = checkpoint["state_dict"]["_extra_state"]["state"]
    if "answer" in state and "chosen" in state["answer"]["details"]:
        state.setdefault("node_keys", state["answer"]["clusters"].new_zeros(0))
        state.setdefault("modularity", 0.0)
        state["answer"] |= {"memberships": None, "boundary_needs_ties": False}
        state |= {"follows_changes": False, "is_table": False}
        state["uses_attributes"] = "attributes" in state and state["answer"]["details"]["chosen"] != "edges alone"


def make_previous_absolute(checkpoint: dict[str, Any]) -> None:
    """``previous`` was saved as typed. A fitted run never reads that folder again."""
    model = checkpoint["nodelight"]["model"]
    if model["class_path"] == "AutoCluster" and model["init_args"].get("previous"):
        model["init_args"]["previous"] = str(Path(model["init_args"]["previous"]).expanduser().absolute())


CHECKPOINT_STEPS = [complete_the_state, make_previous_absolute]
