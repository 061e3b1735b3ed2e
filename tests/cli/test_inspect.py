import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.cli.inspect import file_options
from nodelight.data.summary import summarize
from nodelight.io.tables import table as tables
from tests.helpers import ROOT, clique_tables


@pytest.fixture
def flags(cliques):
    _, nodes = clique_tables()
    nodes.assign(about=[f"the {index} tall green trees of {city}" for index, city in enumerate(nodes["city"])]).to_csv(
        "nodes.csv", index=False
    )
    np.save("x.npy", np.arange(24.0).reshape(12, 2) * [1, 1000])
    return f"{cliques} --data.features x.npy --data.ignore [age]"


def test_files_are_inspected_without_torch_and_described_as_a_run_describes_them(flags):
    script = (
        f"import sys; sys.path.insert(0, {str(ROOT / 'src')!r}); from nodelight.cli import main; main(sys.argv[1:]);"
        "print({'torch', 'lightning', 'sklearn', 'networkx'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, "inspect", *flags.split()], text=True)
    dataset = nl.Files("edges.csv", "nodes.csv", "x.npy", ignore="age").load()
    assert printed.splitlines() == [*summarize(dataset), "set()"]


def test_the_config_of_a_run_is_inspected_as_its_flags_are(flags, cli):
    cli(f"fit --model WVRN {flags} --out run")
    assert file_options(["--config", "run/config.yaml", "--data.label", "city"]).ignore == ["age"]
    assert cli("inspect --config run/config.yaml --data.label city") == cli(f"inspect {flags} --data.label city")


def test_other_arguments_go_to_the_full_parser(flags, cli, refused):
    assert file_options([*flags.split(), "--data.known_share", "0.5"]) is None
    assert "(6 train, 0 val, 6 test)" in cli(f"inspect {flags} --data.known_share 0.5")
    assert "100 nodes" in cli("inspect --data Planted --data.num_nodes 100")
    assert "lable" in refused(f"inspect {flags} --data.lable city")
    assert "decimal mark" in cli("inspect --data.help Files")


def test_column_names_are_normalised_a_fixed_number_of_times_each(cliques, cli, monkeypatch):
    _, nodes = clique_tables()
    wide = pd.DataFrame(np.arange(12 * 300).reshape(12, 300)).add_prefix("x")
    pd.concat([nodes, wide], axis=1).to_csv("nodes.csv", index=False)
    calls, plain = [], tables.plain
    monkeypatch.setattr(tables, "plain", lambda name: calls.append(name) or plain(name))
    assert "303 features" in cli(f"fit --model WVRN {cliques}")
    assert 300 < len(calls) < 3000
