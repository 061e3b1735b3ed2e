"""The settings for reading files. The datamodules and ``inspect`` both take their flags and their help from here."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from nodelight.io.tables.numbers import Decimal

Names = str | list[str] | None
Marks = str | int | float | list[str | int | float] | None
PATH_SETTINGS = ("edges", "nodes", "target_nodes", "features", "splits", "path", "known", "truth")


@dataclass(eq=False, repr=False, kw_only=True)
class TableOptions:
    """How any node table is read.

    Args:
        label: The column of known classes or numbers. The default is one called ``label``. A blank is unknown.
        ignore: Private columns, of nodes or of edges. They play no role, and reach no file that is written.
        use: Columns that look like answers (``class``, ``target``, ``y``, ``split``...) or names, but are features.
        categorical: Columns to read as categories, whatever they look like.
        missing: Further marks that mean unknown, such as -999. With ``[]``, even -1 and unknown are classes.
        encoding: The encoding of text files.
        decimal: The decimal mark, for a column whose numbers all read two ways, like 1,234.
        text_model: A sentence-transformers model that embeds free text, in place of tf-idf.
        name_column: The names to show beside the ids, or ``none``. The default is a column called name or title.
    """

    label: str | None = None
    ignore: Names = None
    use: Names = None
    categorical: Names = None
    missing: Marks = None
    encoding: str = "utf-8"
    decimal: Decimal = None
    text_model: str | None = None
    name_column: str | None = None


@dataclass(eq=False, repr=False)
class FileOptions(TableOptions):
    """Where a graph's files are, and how they are read.

    Args:
        edges: A table of source, target and, optionally, weight and time; or a file that holds a whole graph.
        nodes: A table of ids, then any columns.
        features: A ``.npy`` or sparse ``.npz`` matrix, its rows in the order of ``nodes``.
        splits: A table of ids, then columns of ``train``, ``val`` and ``test``.
        path: A folder with files of those four names, or a file that holds a whole graph.
        target_nodes: On two kinds of node, the table of the second kind.
        id_column: The node table's column of ids, if it has no usual name and is not the first.
        source_column: The edge table's column of first ends, if it has no usual name and is not the first.
        target_column: Its column of second ends.
        weight_column: Its column of weights, if that is not called ``weight``; or ``none``, to ignore weights.
        time_column: Its column of times, or ``none``. The default is one called time or date, or one of dates.
        relation_column: Its column of relations, or ``none``. The default is one called relation, type or predicate.
        since: Keep the rows from this date or time on.
        until: Keep the rows up to and including this one.
        directed: Whether an edge runs from its source to its target. By default the file decides.
        repeats: Whether repeated rows ``count`` and add up as weight, or count only ``once``.
        bipartite: Whether the two end columns are different kinds of node. By default the file decides.
        unknown_ids: What becomes of edge ends that the node table lacks. ``force`` adds them even in a doubtful join.
        layout: Whether a text file lists ``edges``, is a ``matrix``, or ``lists`` each node's neighbours.
        header: Whether the edge table has a header, for when that cannot be told.
        known: A NetKit file of ``key,label`` lines, with the labels to train on.
        truth: Another such file, with the labels to test on.
        gda: Read ``nodes`` and ``edges`` as NetKit's GDA tables.
    """

    edges: Any = None
    nodes: Any = None
    features: Any = None
    splits: Any = None
    path: str | None = None
    _: KW_ONLY
    target_nodes: Any = None
    id_column: str | None = None
    source_column: str | None = None
    target_column: str | None = None
    weight_column: str | None = None
    time_column: str | None = None
    relation_column: str | None = None
    since: float | str | None = None
    until: float | str | None = None
    directed: bool | None = None
    repeats: Literal["count", "once"] = "count"
    bipartite: bool | None = None
    unknown_ids: Literal["add", "drop", "refuse", "force"] = "add"
    layout: Literal["edges", "matrix", "lists"] | None = None
    header: bool | None = None
    known: str | None = None
    truth: str | None = None
    gda: bool = False
