"""A run of an earlier format keeps the graph and the encoding that it had. Anything newer gets today's rules."""

import shutil

import pytest
import yaml

import nodelight as nl
from nodelight.compat import upgrade_config
from nodelight.data.own import StoredFiles
from tests.helpers import ROOT, write

STORED = ROOT / "tests/stored/format-1"


def test_only_the_config_of_an_old_run_gets_the_old_rules():
    first = yaml.safe_load((STORED / "runs/repeats-DAEGC/config.yaml").read_text())
    second = yaml.safe_load((STORED.with_name("format-2") / "runs/DAEGC/config.yaml").read_text())
    by_hand = {"data": {"class_path": "Files", "init_args": {"path": "graphs/repeats", "gda": False}}}
    new = {"data": nl.Files(path="graphs/repeats").spec()}
    specs = [upgrade_config(config)["data"] for config in (first, second, by_hand, new)]
    assert [spec["class_path"] for spec in specs] == ["StoredFiles", "StoredFiles", "Files", "Files"]
    assert [spec["init_args"].get("format") for spec in specs] == [1, 2, None, None]


def test_an_old_config_can_be_read_by_todays_rules(cli):
    shutil.copytree(STORED / "graphs", "graphs")
    old, new = (
        cli(f"inspect --config {STORED}/runs/repeats-DAEGC/config.yaml {flag}") for flag in ("", "--data Files")
    )
    assert "add --data Files" in old and "repeats add up" not in old
    assert "add --data Files" not in new and "repeats add up" in new


def test_the_rules_are_no_setting(cliques, refused):
    assert "rules" in refused(f"fit {cliques} --data.rules 1")
    with pytest.raises(TypeError):
        nl.Files("edges.csv", rules=1)


def test_an_old_checkpoint_knows_its_graph_when_it_is_named_again():
    result = nl.load(STORED / "runs/repeats-DAEGC")
    data = nl.Files(path=STORED / "graphs/repeats")
    result.predict(data, accelerator="cpu")
    assert not data.dataset.is_new and data.dataset.graph.adj.values.max() == 1
    assert nl.Files(path=STORED / "graphs/repeats").load().graph.adj.values.max() > 1


def test_the_rules_of_format_1():
    write(
        edges_csv="user,item\n1,2\n2,1\n1,2\n2,3.0\n",
        nodes_csv="id,name,tags,x,label\n1,Ann Lee,a|b,1,p;q\n2,Bo Lee,a,2,q\n3.0,Cy Lo,b,3,\\N\n"
        "4,Di,a,4,q\n5,Ed,a,1e9,q\n" + "".join(f"{node},,a,5,q\n" for node in range(6, 12)),
    )
    dataset = StoredFiles(path=".", format=1).load()
    assert dataset.ids[:5].tolist() == ["1", "2", "3.0", "4", "5"] and dataset.graph.adj.values.tolist() == [1] * 4
    assert dataset.feature_names == ["lee", "tags = a", "tags = a|b", "tags = b", "x"]
    assert dataset.class_names == ["\\N", "p;q", "q"] and "compression" not in dataset.encoding["columns"][-1]
