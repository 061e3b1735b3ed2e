"""A run is done again when its code has changed, and only then."""

import importlib
import sys
from pathlib import Path

import pytest

import nodelight as nl
from nodelight.experiments import code
from nodelight.experiments.study import Cell

FILES = {
    "lab/nets.py": "import torch\nfrom .layers import act\nclass Net:\n def forward(self):\n  import lazy",
    "lab/layers.py": "def act(x): return x",
    "lazy.py": "WIDTH = 1",
    "unrelated.py": "WIDTH = 1",
    "voter.py": "import nodelight as nl\nclass Voter(nl.WVRN):\n def vote(self, s): return self.or_prior(s.first ** 1)",
}


@pytest.fixture(autouse=True)
def project(monkeypatch):
    Path("lab").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("lab", "lab.nets", "lab.layers", "voter"):
        sys.modules.pop(name, None)


def digest(**settings):
    flags = {"model": "WVRN", "data": "Planted"} | {f"model.{name}": value for name, value in settings.items()}
    return code.with_code([Cell("", "", {}, 0, "0", flags)])[0].code


@pytest.mark.parametrize("name", FILES)
def test_a_network_depends_on_its_file_and_on_those_that_it_imports(name):
    before, plain = digest(network="lab.nets.Net"), digest()
    Path(name).write_text(FILES[name] + "\nEDITED = True\n")
    assert (digest(network="lab.nets.Net") != before) == (name.startswith("lab/") or name == "lazy.py")
    assert digest() == plain == digest(network="torch_geometric.nn.GCN", path="missing.csv")


def test_a_change_to_nodelight_counts(monkeypatch):
    before = digest()
    monkeypatch.setattr(code, "SOURCE", "edited")
    assert digest() != before


def test_a_class_from_a_notebook_depends_on_its_code_and_on_what_it_uses():
    def defined(text):
        exec(text, names := {"__name__": "__main__"})
        return digest(network=names["Net"])

    text = "WIDTH = 8\ndef act(x): return x + 1\nclass Net:\n def forward(self, x, p=0.5): return act(x) * WIDTH"
    edits = [("8", "9"), ("+ 1", "+ 2"), ("0.5", "0.6"), ("* W", "/ W")]
    assert defined(text) == defined(f"OTHER = 1\n{text}")
    assert len({defined(text), *(defined(text.replace(*edit)) for edit in edits)}) == 5


@pytest.mark.slow
def test_only_the_edited_method_is_run_again_and_again_once_it_is_reloaded(capsys):
    def done():
        methods = {"LinBP": None, "voter.Voter": {"trainer.max_epochs": 1}}
        nl.compare({"seeds": 1, "methods": methods, "graphs": {"g": {"data": "Planted", "data.num_nodes": 40}}}, "out")
        return int(capsys.readouterr().out.partition("of which ")[2][0])

    assert (done(), done()) == (0, 2)
    Path("voter.py").write_text(FILES["voter.py"].replace("** 1", "** 2"))
    assert done() == 1
    importlib.reload(sys.modules["voter"])
    assert done() == 1
