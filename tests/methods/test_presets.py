"""Presets: ``paper`` replaces the defaults, and a setting that is given overrides either preset."""

from typing import ClassVar

import pytest

import nodelight as nl
from nodelight.settings import Configurable, Preset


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
