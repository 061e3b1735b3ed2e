"""The usual benchmarks among PyG's data sets, by name, read as their published scores need."""

from pathlib import Path
from typing import Any

from nodelight.data.base import GraphData
from nodelight.data.pyg.conversion import from_pyg
from nodelight.data.pyg.sets import load_dataset, put_in_part
from nodelight.errors import unknown
from nodelight.io.graph_tables import PARTS, GraphTables
from nodelight.io.reader import Reader
from nodelight.io.tables.table import plain

Catalogue = dict[str, tuple[str, ...]]
"""For each name, PyG's class and the arguments that follow its root. With none, the set has a folder of its own."""

CITATION: Catalogue = {name: ("Planetoid", name) for name in ("Cora", "CiteSeer", "PubMed")}
TYPED: Catalogue = {name: (name,) for name in ("DBLP", "IMDB")}
OTHERS: Catalogue = {
    **{name: (name,) for name in ("KarateClub", "Actor", "EmailEUCore", "PPI", "WikiCS", "CoraFull")},
    **{name: ("WebKB", name) for name in ("Cornell", "Texas", "Wisconsin")},
    **{name: ("WikipediaNetwork", name) for name in ("Chameleon", "Squirrel")},
    **{
        name: ("HeterophilousGraphDataset", name)
        for name in ("Roman-empire", "Amazon-ratings", "Minesweeper", "Tolokers", "Questions")
    },
    **{name: ("Amazon", name) for name in ("Computers", "Photo")},
    **{name: ("Coauthor", name) for name in ("CS", "Physics")},
    **{name: ("Airports", name) for name in ("USA", "Brazil", "Europe")},
}


class Citation(GraphData):
    """Cora, CiteSeer or PubMed, with the public split of Yang et al., 2016.

    Args:
        name: Which of the three to read.
        root: Where the files are, or are downloaded to.

    Example:
        >>> nl.Citation("CiteSeer").name  # Nothing is downloaded until the graph is needed.
        'CiteSeer'
    """

    name: str = "Cora"
    root: str = "data/pyg"

    path_settings = ("root",)

    def read(self, columns: dict[str, str]) -> GraphTables:
        name = _look_up(self.name, CITATION)
        return from_pyg(_load(self.root, CITATION[name])[0], name, Reader(directed=False, repeats="once"))


class Benchmark(GraphData):
    """PyG's other node-level sets: KarateClub, Texas, Actor, Minesweeper, Photo, Physics, USA, PPI...

    Args:
        name: The data set.
        root: Where the files are, or are downloaded to.
        directed: Keep the direction of one-way edges. Published scores are for the undirected graphs.

    Example:
        >>> nl.Benchmark("KarateClub").dataset.graph.num_edges
        78
    """

    name: str = "KarateClub"
    root: str = "data/pyg"
    directed: bool = False

    path_settings = ("root",)

    def read(self, columns: dict[str, str]) -> GraphTables:
        catalogue = OTHERS | CITATION
        name = _look_up(self.name, catalogue)
        data = self._ppi() if name == "PPI" else _load(self.root, catalogue[name])[0]
        return from_pyg(data, name, Reader(directed=self.directed, repeats="once"))

    def _ppi(self) -> Any:
        """All the graphs as one. No edge joins them, so training sees nothing of those that validate or test."""
        from torch_geometric.data import Batch

        parts = {part: _load(self.root, OTHERS["PPI"], split=part) for part in PARTS}
        return Batch.from_data_list([put_in_part(graph, part) for part, graphs in parts.items() for graph in graphs])


class Heterogeneous(GraphData):
    """PyG's typed graphs, DBLP and IMDB, as Fu et al., 2020 prepared them.

    Args:
        name: Which of the two to read.
        root: Where the files are, or are downloaded to.
        metapaths: Such as ``author-paper-author``. The default is the short symmetric paths of the schema.

    Example:
        >>> nl.Heterogeneous("DBLP", metapaths="author-paper-author").metapaths  # Nothing is downloaded yet.
        'author-paper-author'
    """

    name: str = "DBLP"
    root: str = "data/pyg"
    metapaths: str | list[str] | None = None

    path_settings = ("root",)

    def read(self, columns: dict[str, str]) -> GraphTables:
        name = _look_up(self.name, TYPED)
        return from_pyg(_load(self.root, TYPED[name])[0], name, Reader(), None, self.metapaths)


def _look_up(name: str, catalogue: Catalogue) -> str:
    for known, entry in catalogue.items():
        if plain(name) in (plain(known), plain("".join(entry)), plain("".join(entry[::-1]))):
            return known
    raise unknown("data set", name, catalogue)


def _load(root: str, entry: tuple[str, ...], **options: str) -> Any:
    """Load from the raw files. PyG's cache is temporary, so it cannot go stale, and root may be read-only."""
    from torch_geometric import datasets

    kind, *name = entry
    if kind == "KarateClub":
        return datasets.KarateClub()
    place = {"root": root, "name": name[0]} if name else {"root": str(Path(root, kind))}
    return load_dataset(getattr(datasets, kind), place | options, entry[-1], cached=False)
