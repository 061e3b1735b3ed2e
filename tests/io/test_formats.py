from pathlib import Path

import networkx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from torch_geometric.data import Data, HeteroData

import nodelight as nl
from tests.helpers import close, fit, predictions, write

SCHEMA = "% pages\n@NodeType Page\n@attribute id KEY\n@attribute size REAL\n@attribute kind {course,staff}\n"
SCHEMA += "@nodedata pages.csv\n@edgetype Link Page Page\n@reversible\n@edgedata links.rn\n"
NETKIT = {
    "site_arff": SCHEMA,
    "pages_csv": "a,1,course\nb,2,staff\n\nc,?,course\nd,4,?\n",
    "links_rn": "a,b,1\nb,c,2\nb,c,1\nc,d,1\n",
}


def shape(dataset):
    return list(dataset.ids), dataset.graph.num_edges, dataset.class_names, dataset.feature_names


def test_gml_names_nodes_by_label_and_classes_by_value():
    nodes = 'node [ id 0 label "Ann" value "n" ] node [ id 1 label "Bo" value "c" ]'
    write(g_gml=f"graph [ {nodes} edge [ source 0 target 1 ] edge [ source 1 target 0 ] ]")
    assert shape(nl.Files(path="g.gml").load()) == (["Ann", "Bo"], 1, ["c", "n"], [])


def test_graphml_and_networkx_agree():
    graph = networkx.karate_club_graph()
    networkx.write_graphml(graph, "g.graphml")
    saved, direct = nl.Files(path="g.graphml", label="club").load(), nl.InMemory(graph, label="club").load()
    close(saved.graph.adj, networkx.to_numpy_array(graph))
    close(direct.graph.adj, networkx.to_numpy_array(graph))
    assert list(direct.ids) == list(graph) and saved.class_names == direct.class_names == ["Mr. Hi", "Officer"]


def test_mat_and_linqs():
    scipy.io.savemat(
        "g.mat", {"Network": scipy.sparse.csc_array([[0, 1.0], [1, 0]]), "Attributes": np.eye(2), "Label": [[1], [2]]}
    )
    write(g_content="p7\t1\t0\tAI\np3\t0\t1\tML\n", g_cites="p7\tp3\np7\tgone\n")
    assert shape(nl.Files(path="g.mat").load()) == (["0", "1"], 1, ["1", "2"], ["feature 0", "feature 1"])
    assert shape(nl.Files(path="g.content").load()) == (["p7", "p3"], 1, ["AI", "ML"], ["feature 0", "feature 1"])


@pytest.mark.parametrize(
    "suffix",
    ["gml", "graphml", "mat", "content", "arff", "parquet", "csv.gz", "xlsx", "gexf", "json", "mtx", "net", "sif"],
)
def test_a_file_that_is_something_else(suffix, refused):
    Path(f"g.{suffix}").write_text("<html>Not Found</html>\n" * 20)
    assert f"g.{suffix}" in refused(f"inspect --data.path g.{suffix}")


def test_netkit_files_in_and_predictions_out(cli):
    write(**NETKIT, known_csv="a,course\nb,staff\n")
    dataset = nl.Files(path="site.arff").load()
    assert (
        shape(dataset) == (list("abcd"), 3, ["course", "staff"], ["size"]) and dataset.graph.adj.to_dense()[1, 2] == 3
    )
    cli("fit --model WVRN --data.path site.arff --data.known known.csv --out run")
    assert predictions("run")["split"].tolist() == ["train", "train", "test", ""]
    cli("export run --format netkit")
    lines = [line.split() for line in Path("run/predictions.predict").read_text().splitlines()]
    assert [line[0] for line in lines] == ["c", "d"] and float(lines[0][2].removeprefix("staff:")) > 0.999


def test_netkit_categories_need_not_be_listed_and_an_ignored_attribute_is_neither_feature_nor_class():
    schema = SCHEMA.replace("REAL", "CATEGORICAL").replace("{course,staff}", "categorical\n@attribute note IGNORE")
    write(**NETKIT | {"site_arff": schema, "pages_csv": "a,1,course,x\nb,2,staff,x\nc,2,course,y\nd,1,?,y\n"})
    assert shape(nl.Files(path="site.arff").load()) == (list("abcd"), 3, ["course", "staff"], ["size = 1", "size = 2"])


@pytest.mark.parametrize("labels", [np.array(["Mr. Hi", "", "Officer"], kind) for kind in (object, str)])
def test_mat_labels_in_cells_or_characters(labels):
    scipy.io.savemat("g.mat", {"A": np.ones((3, 3)), "Label": labels}, do_compression=True)
    dataset = nl.Files(path="g.mat").load()
    assert dataset.class_names == ["Mr. Hi", "Officer"] and dataset.graph.y.tolist() == [0, -1, 1]


def test_gda_links_join_all_their_nodes():
    write(nodes_csv="name,role\na,x\nb,y\nc,x\nd,y\n", links_csv="link,name\n1,a\n1,b\n1,c\n2,a\n2,b\n")
    close(
        nl.Files("links.csv", "nodes.csv", gda=True).load().graph.adj,
        [[0, 2, 1, 0], [2, 0, 1, 0], [1, 1, 0, 0], [0] * 4],
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("site_arff", "REAL", "FLOAT", "line 4"),
        ("site_arff", "Page Page", "Page Site", "line 7"),
        ("site_arff", "@attribute id KEY\n", "", "one KEY"),
        ("pages_csv", "staff", "dean", 'line 2: "dean"'),
        ("pages_csv", "d,4,?", "d,4", "line 5: 2 fields"),
        ("links_rn", "c,d", "c,e", 'links.rn, line 4: node "e"'),
    ],
)
def test_malformed_netkit_files(name, old, new, message, refused):
    write(**NETKIT | {name: NETKIT[name].replace(old, new)})
    assert message in refused("inspect --data.path site.arff")


def test_masks_with_several_splits():
    nodes = torch.arange(20)[:, None]
    graph = Data(edge_index=torch.tensor([[0], [1]]), y=nodes[:, 0] % 2, num_nodes=20)
    graph.train_mask, graph.test_mask = nodes // 2 == torch.arange(10), nodes // 2 != torch.arange(10)
    result = fit(nl.WVRN(), nl.InMemory(graph, split=3))
    assert (
        result.predictions.query("split == 'train'")["id"].tolist() == [6, 7] and 'split "3"' in result.info["notes"][0]
    )
    with pytest.raises(nl.InputError, match="no split 10: this graph has 10, 0 to 9"):
        nl.InMemory(graph, split=10).load()


def write_typed(count=60):
    write(
        nodes_paper_csv="id,words,label\n"
        + "".join(f"p{i},{['cats and fur', 'stars and space'][i % 2]} n{i},{i % 2}\n" for i in range(count)),
        nodes_author_csv="id\n" + "".join(f"a{i}\n" for i in range(6)),
        nodes_subject_csv="id\nall\n",
        edges_author__wrote__paper_csv="source,target\n"
        + "".join(f"a{i % 6},p{i}\na{(i + 2) % 6},p{i}\n" for i in range(count)),
        edges_paper__about__subject_csv="source,target\n" + "".join(f"p{i},all\n" for i in range(count)),
    )


@pytest.mark.parametrize("method", ["HANEP", "DAEGC", "AutoCluster"])
def test_typed_tables(method, cli):
    write_typed()
    printed = cli(f"fit --model {method} --model.num_clusters 2 --data HeteroFiles --data.path . --out run")
    assert "paper-author-paper, paper-subject-paper" in printed and "NMI with the labels 1.000" in printed
    assert predictions("run")["id"].tolist() == [f"p{i}" for i in range(60)]


def test_typed_tables_take_weights_of_any_unit_and_never_a_class_for_a_feature():
    write_typed()
    write(edges_paper__about__subject_csv="source,target,weight\np0,all,1e-50\np1,all,1e-50\n")
    assert nl.HeteroFiles(".").read({}).edges.relations["paper", "about", "subject"].adjacency.data.tolist() == [1, 1]
    write(nodes_author_csv="".join(f"a{i},{'xy'[i % 2]}\n" for i in range(6)))
    with pytest.raises(nl.InputError, match="last column may be the class"):
        nl.HeteroFiles(".").load()


def test_typed_graphs_go_to_pyg_and_back():
    write_typed()
    data = nl.HeteroFiles(".").to_pyg()
    assert isinstance(data, HeteroData) and data["author", "wrote", "paper"].num_edges == 120
    close(nl.InMemory(data).load().graph.adj, nl.HeteroFiles(".").load().graph.adj.to_dense())


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--data.target book", "author"),
        ("--data.metapaths paper-autor-paper", "paper-author-paper"),
        ("--data.metapaths author-paper-author", "target type"),
        ("--data.metapaths paper-paper", "no relation"),
    ],
)
def test_a_wrong_type_or_path_lists_the_valid_ones(flag, message, refused):
    write_typed()
    assert message in refused(f"inspect --data HeteroFiles --data.path . {flag}")


def test_a_hidden_typed_edge_is_in_no_metapath():
    write_typed()
    dataset = nl.HeteroFiles(".", link_holdout=0.2).load()
    outward, homeward = (factor.to_dense() for factor in dataset.graph.metapaths[0].factors)
    paper, author = dataset.held_out.edges
    assert (
        len(paper) == 24
        and outward.sum() == 96
        and not outward[paper, author].any()
        and not homeward[author, paper].any()
    )


def test_the_product_through_a_hub_is_never_stored():
    write_typed(20_000)
    with torch.profiler.profile(profile_memory=True) as profile:
        fit(
            nl.HANEP(regions=16, steps=2, attributes=False),
            nl.HeteroFiles(".", metapaths="paper-subject-paper"),
            max_steps=1,
        )
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) < 100 * 2**20


def test_a_failed_download_lists_the_files_and_their_folder(monkeypatch, capsys):
    def offline(*_):
        raise OSError("no route to host")

    monkeypatch.setattr("torch_geometric.datasets.Planetoid.download", offline)
    with pytest.raises(
        nl.InputError, match=r"could not be downloaded.*root/Cora/raw: ind.cora.x, .*ind.cora.test.index"
    ):
        nl.Citation("cora", "root").load()


def test_files_placed_by_hand_work_offline_unless_they_are_html():
    folder = Path("root/usa/raw")
    folder.mkdir(parents=True)
    (folder / "labels-usa-airports.txt").write_text("node label\n7 0\n8 1\n9 0\n")
    (folder / "usa-airports.edgelist").write_text("<html>Not Found</html>\n")
    with pytest.raises(nl.InputError, match=r"could not be read.*usa-airports.edgelist"):
        nl.Benchmark("USA", "root").load()
    (folder / "usa-airports.edgelist").write_text("7 8\n8 9\n")
    assert nl.Benchmark("USA", "root").load().graph.num_edges == 2 and not Path("root/usa/processed").exists()
