"""A run of format 1 keeps the graph and the encoding that it had. Anything newer gets today's rules."""

import yaml

import nodelight as nl
from nodelight.compat import upgrade_config
from tests.helpers import ROOT, write

STORED = ROOT / "tests/stored/format-1"


def test_only_the_config_of_an_old_run_gets_the_old_rules():
    old = yaml.safe_load((STORED / "runs/repeats-DAEGC/config.yaml").read_text())
    by_hand = {"data": {"class_path": "Files", "init_args": {"path": "graphs/repeats", "gda": False}}}
    new = {"data": nl.Files(path="graphs/repeats").spec()}
    assert [upgrade_config(config)["data"]["init_args"].get("rules") for config in (old, by_hand, new)] == [1, None, 2]


def test_an_old_checkpoint_knows_its_graph_when_it_is_named_again():
    result = nl.load(STORED / "runs/repeats-DAEGC")
    data = nl.Files(path=STORED / "graphs/repeats")
    result.predict(data, accelerator="cpu")
    assert not data.dataset.is_new and data.dataset.graph.adj.values.max() == 1
    assert nl.Files(path=STORED / "graphs/repeats").load().graph.adj.values.max() > 1


def test_the_old_rules():
    write(
        edges_csv="user,item\n1,2\n2,1\n1,2\n2,3.0\n",
        nodes_csv="id,name,tags,x,label\n1,Ann Lee,a|b,1,p;q\n2,Bo Lee,a,2,q\n3.0,Cy Lo,b,3,\\N\n"
        "4,Di,a,4,q\n5,Ed,a,1e9,q\n" + "".join(f"{node},,a,5,q\n" for node in range(6, 12)),
    )
    dataset = nl.Files(path=".", rules=1).load()
    assert dataset.ids[:5].tolist() == ["1", "2", "3.0", "4", "5"] and dataset.graph.adj.values.tolist() == [1] * 4
    assert dataset.feature_names == ["lee", "tags = a", "tags = a|b", "tags = b", "x"]
    assert dataset.class_names == ["\\N", "p;q", "q"] and "compression" not in dataset.encoding["columns"][-1]
