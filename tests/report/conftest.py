from functools import cache

import pytest

import nodelight as nl
from tests.helpers import fit, planted
from tests.report.graphs import frauds, giants, noise, shoppers, team_tables, teams, towns, weeks


def _later(folder):
    edges, nodes = team_tables()
    fewer = nl.Files(edges[(edges != "n3").all(axis=1)], nodes[nodes["id"] != "n3"], ignore=["salary", "age"])
    fit(nl.AutoCluster(), fewer, out=folder / "earlier")
    return nl.AutoCluster(previous=str(folder / "earlier")), teams()


def _next_week(folder):
    earlier, later = weeks()
    fit(nl.AutoCluster(), earlier, out=folder / "earlier", report=True)
    return nl.AutoCluster(previous=str(folder / "earlier")), later


RUNS = {
    "clusters": _later,
    "tree": lambda _: (nl.LSEnet(height=3), teams()),
    "labels": lambda _: (nl.AutoClassify(), teams()),
    "mistakes": lambda _: (nl.WVRN(), planted(homophily=0.5)),
    "numbers": lambda _: (nl.AutoRegress(), teams("age")),
    "links": lambda _: (nl.AutoLink(), teams(link_holdout=0.1)),
    "embedding": lambda _: (nl.DANEP(), teams()),
    "frauds": lambda _: (nl.WVRN(), frauds()),
    "giants": lambda _: (nl.AutoRegress(), giants()),
    "shoppers": lambda _: (nl.AutoLink(), shoppers()),
    "noise": lambda _: (nl.DANEP(), noise()),
    "weak": lambda _: (nl.NLB2(), planted(num_nodes=800, num_blocks=8, homophily=0, num_features=0)),
    "towns": lambda _: (nl.AutoCluster(), nl.Files(*towns(), directed=True)),
    "weeks": _next_week,
    "large": lambda _: (nl.WVRN(), planted(num_nodes=15_000, num_features=0)),
}


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Return the folder of one of ``RUNS``, which is fitted when it is first asked for."""

    @cache
    def run(name):
        folder = tmp_path_factory.mktemp(name)
        epochs = {"max_epochs": 40} if name in ("tree", "embedding", "noise") else {}
        fit(*RUNS[name](folder), out=folder / "run", report=True, **epochs)
        return folder / "run"

    return run
