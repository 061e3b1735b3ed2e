"""A config of format 1 keeps the form that its method had."""

import pytest

from nodelight.compat import upgrade_config

LSENET = {"num_clusters": None, "width": None, "branching": 4, "augment_weight": 3.0, "neighbours": 20, "patience": 50}


@pytest.mark.parametrize(
    ("given", "width"), [({}, 10), ({"width": 7}, 7), ({"num_clusters": 3}, None), ({"agreement": True}, None)]
)
def test_only_an_old_lsenet_with_no_count_gets_the_old_width(given, width):
    settings = upgrade_config({"model": {"class_path": "LSEnet", "init_args": LSENET | given}})["model"]["init_args"]
    assert settings["width"] == width and settings["agreement"] == ("agreement" in given)
