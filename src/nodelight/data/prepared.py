"""A large graph's way through the store: it is read once, encoded once, and split once for each task and seed."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, NamedTuple

from nodelight.data.assembly import assemble, featurize
from nodelight.data.encoding import Encoded, used_columns
from nodelight.data.origin import Origin
from nodelight.data.other_columns import AllColumns
from nodelight.data.schema import Schema
from nodelight.graph.attributed import Graph
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import GraphTables
from nodelight.io.ignored import without_ignored
from nodelight.io.tables.columns import Encoding
from nodelight.linalg.threads import run_jobs
from nodelight.messages import say
from nodelight.store.entry import Entry
from nodelight.store.folder import LOCATION, location
from nodelight.store.keys import is_ours, key_of
from nodelight.store.memory import release_unused
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset


class Source(NamedTuple):
    """A graph as it was read, and its entry if it is mapped from the store."""

    tables: GraphTables
    entry: Entry | None = None

    def afresh(self) -> "Source":
        """Return it as the store holds it, so that no change made to these tables finds its way into a new entry."""
        tables = None if self.entry is None else self.entry.load()
        return Source(self.tables) if tables is None else Source(tables, self.entry)


class Loaded(NamedTuple):
    """A dataset, the task and schema that it was assembled for, and the views of it that methods have asked for."""

    task: Task
    dataset: Dataset
    schema: Schema
    views: dict[bool, Graph]
    source: Source
    is_stored: bool = False
    all_columns: AllColumns = False

    def graph_key(self, validates: bool) -> str | None:
        """Return a digest of all that ``visible`` holds now, or None if the graph is small or is not in the store."""
        return key_of(self.visible(validates)) if self.is_stored else None

    def visible(self, validates: bool) -> Graph:
        """Return what a method may see. It is the same object each time, so the method need not prepare it again."""
        if validates not in self.views:
            graph, whole = self.task.visible(self.dataset, validates), vars(self.dataset.graph)
            if self.dataset.source.nodes.rules.scales_weights and not graph.metapaths:
                graph = graph.in_median_units()
            if self.is_stored:  # What the view adds is mapped too, so that ranks share it.
                parts = {each.name: getattr(graph, each.name) for each in fields(graph)}
                added = {name: part for name, part in parts.items() if part is not whole[name]}
                graph = replace(graph, **Entry("view", added).fetch(added.copy))
            self.views[validates] = graph
        return self.views[validates]


def read_source(origin: Origin | None, read: Callable[[], GraphTables], schema: Schema | None) -> Source:
    """Return what ``read`` gives, from the store if the graph is large.

    Args:
        origin: None if nothing would tell that the graph has changed.
        schema: That of a trained model, if the graph is for one.
    """
    if origin is None or (version := origin.version()) is None:
        return Source(read())

    def confirm_unchanged() -> None:
        if origin.version() != version:  # A mapped matrix is read only as it is written to the store.
            raise ValueError("a file of the graph changed while it was being read")

    entry = Entry("source", origin.settings, version.contents, schema.columns if schema else {})
    if (tables := entry.load()) is None:
        with entry.building():
            if (tables := entry.load()) is None:
                tables = read()
                if not _can_encode(tables, schema):
                    return Source(tables)
                tables = entry.save(_completed(without_ignored(tables)), confirm_unchanged)
                release_unused()
                if not entry.is_stored:
                    return Source(tables)
                say(f"The graph is kept in {location()} for later fits ({LOCATION}=off; nodelight cache --clear).")
    return Source(tables, entry) if _can_encode(tables, schema) else Source(read())


def assemble_from(
    source: Source,
    task: Task,
    selection: dict[str, Any],
    seed: int,
    schema: Schema | None,
    all_columns: AllColumns = False,
) -> Loaded:
    """Return what ``assemble`` gives, from the store if the source is there."""
    if (tables := task.tables(source.tables)) is not source.tables or source.entry is None:
        return Loaded(task, *assemble(tables, task, selection, seed, schema, all_columns=all_columns), {}, source)
    source_key = source.entry.key

    def stored_features(tables: GraphTables, encoding: Encoding | None) -> tuple[Encoded, str]:
        return Entry("features", source_key, encoding).fetch(lambda: featurize(tables, encoding))

    def build() -> tuple[Dataset, Schema]:
        dataset, own = assemble(
            source.tables, task, selection, seed, schema, features=stored_features, all_columns=all_columns
        )
        _ = dataset.components
        del dataset.source  # It has an entry of its own.
        return dataset, own

    entry = Entry("dataset", source_key, task.name, selection, seed, schema and schema.to_dict(), all_columns)
    dataset, own = entry.fetch(build) if is_ours(type(task)) else build()
    dataset.source = source.tables
    return Loaded(task, dataset, schema or own, {}, source, entry.is_stored)


def _completed(tables: GraphTables) -> GraphTables:
    """Work out the cached properties that every fit needs, so that they are stored too."""
    edges = tables.edges
    run_jobs(
        lambda: isinstance(edges, EdgeTable) and (edges.components, edges.num_distinct), lambda: tables.nodes.id_hashes
    )
    return tables


def _can_encode(tables: GraphTables, schema: Schema | None) -> bool:
    """Whether a trained model needs nothing that the store lacks: an ignored column, or a text model's weights."""
    if schema is None:
        return True
    attributes = tables.nodes.attributes
    found = (attributes and attributes.table.find([name]) in attributes.kept for name in used_columns(schema.encoding))
    return all(found) and all(column["kind"] != "sentences" for column in schema.encoding["columns"])
