"""These skip unless the public graphs lie beside the project."""

import pytest
import yaml

import nodelight as nl
from nodelight.io.homophily import homophily
from tests.helpers import ROOT, fit, metrics

COUNTS = {
    "tables/chameleon_filtered": (890, 8854, 2325, 5),
    "tables/blogcatalog": (5196, 171743, 8189, 6),
    "tables/flickr": (7575, 239738, 12047, 9),
    "tables/amazon_photo": (7650, 119081, 745, 8),
    "tables/uat": (1190, 13599, 239, 4),
    "tables/bat": (131, 1003, 81, 4),
    "tables/eat": (399, 5993, 203, 4),
    "tables/football": (115, 613, 0, 12),
    "tables/polbooks": (105, 441, 0, 3),
    "tables/twitch_de": (9498, 153138, 3170, 2),
    "tables/twitch_en": (7126, 35324, 3170, 2),
    "tables/twitch_es": (4648, 59382, 3170, 2),
    "tables/twitch_fr": (6549, 112666, 3170, 2),
    "tables/twitch_pt": (1912, 31299, 3170, 2),
    "tables/twitch_ru": (4385, 37304, 3170, 2),
    "tables/coauthor_physics": (34493, 247962, 8415, 5),
    "tables/github": (37700, 289003, 4005, 2),
    "tables/nell": (65755, 125775, 5414, 105),
    "as-found/cora-linqs/cora.content": (2708, 5278, 1433, 7),
    "as-found/football.gml": (115, 613, 0, 12),
    "as-found/polbooks.gml": (105, 441, 0, 3),
    "as-found/BlogCatalog.mat": (5196, 171743, 8189, 6),
    "as-found/Flickr.mat": (7575, 239738, 12047, 9),
}
EDGE_ADJUSTED_INFORMATIVENESS_TWO_HOP = {
    "Texas": (0.0609, -0.2936, 0.1923, 0.5534),
    "Cornell": (0.1227, -0.2201, 0.1557, 0.3948),
    "Wisconsin": (0.1778, -0.1733, 0.1311, 0.4269),
    "Actor": (0.2167, 0.0028, 0.0002, 0.2096),
    "chameleon_filtered": (0.2361, 0.0295, 0.0139, 0.2837),
    "Minesweeper": (0.6828, 0.0094, 0.0001, 0.6807),
    "Tolokers": (0.5945, 0.0926, 0.0066, 0.5772),
}
CONFIGS = [path for path in sorted(ROOT.glob("configs/*/*.yaml")) if "model" in yaml.safe_load(path.read_text())]


@pytest.mark.slow
@pytest.mark.parametrize("name", COUNTS)
def test_counts(name, shared):
    dataset = nl.Files(path=shared / name).load()
    assert (
        dataset.graph.num_nodes,
        dataset.graph.num_edges,
        len(dataset.feature_names),
        len(dataset.class_names),
    ) == COUNTS[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", EDGE_ADJUSTED_INFORMATIVENESS_TWO_HOP)
def test_homophily(name, shared):
    graph = (
        (nl.Benchmark(name, shared / "pyg") if name.istitle() else nl.Files(path=shared / "tables" / name)).load().graph
    )
    measures = homophily(graph.adj.to_scipy(), graph.y.numpy(), graph.num_classes)
    del measures["node"]
    assert tuple(measures.values()) == pytest.approx(EDGE_ADJUSTED_INFORMATIVENESS_TWO_HOP[name], abs=6e-5)


@pytest.mark.parametrize(
    ("name", "pairs", "weight", "directed"),
    [
        ("debian", 247_620, 247_688, True),
        ("openflights", 18_858, 66_770, True),
        ("college_msg", 13_838, 59_835, True),
        ("telegram", 8_126, None, True),
        ("primary_school", 8_317, 125_773, False),
    ],
)
def test_logs_and_directed_graphs(name, pairs, weight, directed, shared):
    edges = nl.Files(path=shared / "tables" / name).read({}).edges
    assert (edges.adjacency.nnz // 2, edges.directed) == (pairs, directed)
    assert weight in (None, edges.adjacency.sum() / 2)


def test_movielens_keeps_users_and_films_apart(shared):
    folder = shared / "as-found" / "movielens"
    tables = nl.Files(folder / "ratings.csv.gz", folder / "movies.csv.gz").read({})
    rated = tables.nodes.types[tables.edges.adjacency.sum(1) > 0]
    assert rated.value_counts().to_dict() == {"movie": 9_724, "user": 610}
    assert tables.nodes.directory.keys[tables.nodes.directory.find("Toy Story (1995)")] == "movie:1"


@pytest.mark.slow
def test_imdb(shared):
    graph = nl.Heterogeneous("IMDB", shared / "pyg").load().graph
    assert (graph.num_nodes, [path.name for path in graph.metapaths]) == (
        4278,
        ["movie-actor-movie", "movie-director-movie"],
    )


@pytest.mark.slow
def test_the_shipped_daegc_config_clusters_cora(cli, shared):
    cli("fit --out run --config", ROOT / "configs/daegc/cora.yaml", "--data.root", shared / "pyg")
    assert metrics("run")["cluster/nmi"] > 0.48


@pytest.mark.slow
def test_gat_carries_over_from_one_twitch_graph_to_another(shared):
    fit(nl.GAT(), nl.Files(path=shared / "tables/twitch_pt"), out="run", max_epochs=5)
    other = nl.load("run").test(nl.Files(path=shared / "tables/twitch_es"))
    assert len(other.predictions) == 4648 and 0 < other.metrics["test/auc"] < 1


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_shipped_config_runs(config, cli):
    line = "--data Planted --data.num_nodes 100 --trainer.max_epochs 2"
    line += " --data.link_holdout 0.3" if config.parent.name == "autolink" else ""
    cli("fit --out run --config", config, *line.split())
    assert {"cluster/nmi", "test/acc", "link/hits_100"} & set(metrics("run"))
