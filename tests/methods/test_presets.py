"""Presets: ``paper`` replaces the defaults, and a setting that is given overrides either preset."""

from pathlib import Path
from typing import ClassVar

import pytest
import yaml

import nodelight as nl
from benchmarks.common import make
from nodelight.settings import Configurable, Preset
from tests.helpers import METHODS, predictions

WITH_PRESETS = [name for name, kind in METHODS.items() if kind.paper_settings]
GRAPH = "--data Planted --data.num_nodes 60 --data.num_blocks 3"


def saved_settings(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())["model"]["init_args"]


class Example(Configurable):
    width: int = 8
    rate: float = 0.1
    preset: Preset = "tuned"

    paper_settings: ClassVar = {"width": 64, "rate": 0.5}


def test_a_given_setting_overrides_the_preset_even_at_its_default():
    assert Example().settings == {"width": 8, "rate": 0.1, "preset": "tuned"}
    assert Example(preset="paper").settings == {"width": 64, "rate": 0.5, "preset": "paper"}
    assert Example(8, preset="paper").settings == {"width": 8, "rate": 0.5, "preset": "paper"}
    assert Example(preset="paper", rate=0.1).settings == {"width": 64, "rate": 0.1, "preset": "paper"}


def test_the_label_and_the_repr_name_the_overrides():
    assert [Example().preset_label, Example(preset="paper").preset_label] == ["tuned", "paper"]
    assert Example(preset="paper", rate=0.1).preset_label == "paper, with rate=0.1"
    assert Example(width=64).preset_label == "tuned, with width=64"
    assert repr(Example(preset="paper", rate=0.1)) == "Example(rate=0.1, preset='paper')"
    assert nl.AutoCluster().preset_label is None


def test_a_subclass_keeps_the_presets():
    class Wider(Example):
        depth: int = 2

    class Fixed(Example):
        def __init__(self, rate=0.1):
            super().__init__(rate=rate, preset="paper")

    assert (Wider(preset="paper").width, Wider().width) == (64, 8)
    assert (Fixed().width, Fixed().rate) == (64, 0.1)


def test_an_unknown_preset_is_refused():
    with pytest.raises(nl.InputError, match="'tuned' or 'paper'"):
        Example(preset="thesis")


def test_every_clustering_and_embedding_method_of_a_paper_has_presets():
    assert {"DAEGC", "DAEGCX2", "BRWCD", "AGRWNC", "LSEnet", "ANEDF", "DANEP", "HANEP"} <= set(WITH_PRESETS)


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_PRESETS)
def test_a_paper_preset_fits_and_its_config_repeats_the_run(name, cli):
    count = "--model.num_clusters 3" if "num_clusters" in make(name).settings else ""
    cli(f"fit --model {name} {count} --model.preset paper {GRAPH} --trainer.max_epochs 2 --out first")
    cli("fit --config first/config.yaml --out again")
    assert predictions("again").equals(predictions("first"))
    assert nl.load("again").info["preset"] == "paper"
    assert METHODS[name].paper_settings.items() <= saved_settings("first").items()


@pytest.mark.parametrize(
    "flags",
    [
        "--model DAEGC --model.num_clusters 3 --model.self_weight 0.5 --model.preset paper",
        "--config paper.yaml --model.self_weight 0.5",
        "--config override.yaml --model.preset paper",
    ],
)
def test_a_flag_or_a_file_overrides_the_preset_at_the_default_value(flags, cli):
    Path("paper.yaml").write_text("model: {class_path: DAEGC, init_args: {num_clusters: 3, preset: paper}}")
    Path("override.yaml").write_text("model: {class_path: DAEGC, init_args: {num_clusters: 3, self_weight: 0.5}}")
    cli(f"fit {flags} {GRAPH} --trainer.max_epochs 0 --out run")
    assert saved_settings("run") == nl.DAEGC(3, preset="paper").settings | {"self_weight": 0.5}
    assert nl.load("run").info["preset"] == "paper, with self_weight=0.5"
