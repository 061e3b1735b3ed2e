"""The datamodule for related tables."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodelight.data.base import SELECTION, GraphData
from nodelight.data.forecast import assemble_forecast
from nodelight.data.other_columns import AllColumns
from nodelight.data.prepared import Loaded, Source
from nodelight.data.schema import Schema
from nodelight.data.typed import typed_tables
from nodelight.errors import InputError
from nodelight.io.database.forecast_tables import ForecastTables
from nodelight.io.database.forecasting import ForecastReader
from nodelight.io.database.graph import read_graph
from nodelight.io.database.opening import describe_schema, open_database
from nodelight.io.database.options import DatabaseOptions
from nodelight.io.database.plan import Plan
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import GraphTables
from nodelight.io.reader import Reader
from nodelight.tasks.base import Task
from nodelight.urls import is_url, without_password


@dataclass(eq=False, repr=False)
class Database(DatabaseOptions, GraphData):
    """Related tables, which are only ever read. It finds their keys and times, and aggregates along the keys.

    With ``forecast`` or ``examples``, each example is described by what came before its date. Otherwise the tables are
    a typed graph, and ``label`` names a column of the target to fill in.

    Example:
        >>> import tempfile
        >>> days = pd.date_range("2024-01-01", periods=200)
        >>> orders = pd.DataFrame({"customer": np.arange(200) ** 2 % 47, "date": days})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     orders.to_csv(f"{folder}/orders.csv", index=False)
        ...     data = nl.Database(folder, "customer", forecast="any(orders)", horizon="14d")
        ...     "number of orders in the last 14 days" in data.dataset.feature_names
        True
    """

    def __post_init__(self) -> None:
        if isinstance(self.at, datetime.date):
            self.at = self.at.isoformat()
        super().__post_init__()
        if self.path and not is_url(self.path):
            self.path = str(Path(self.path).expanduser().absolute())
        if isinstance(self.examples, str) and (file := Path(self.examples).expanduser()).exists():
            self.examples = str(file.absolute())
        # Settings are saved and shown, so the password is kept apart from them.
        self._address = self.path
        if self.path and is_url(self.path):
            self.path = without_password(self.path)

    @property
    def _options(self) -> DatabaseOptions:
        options = DatabaseOptions(**{name: getattr(self, name) for name in DatabaseOptions.__dataclass_fields__})
        is_same = self._address is not None and self.path == without_password(self._address)
        return replace(options, path=self._address) if is_same else options

    def describe(self, seed: int) -> list[str]:
        return super().describe(seed) if self.is_asked else describe_schema(self._options)

    def read(self, columns: dict[str, str]) -> GraphTables:
        options, trained = self._options, Plan.from_record(columns)
        is_dated = self.forecast is not None or self.examples is not None
        if trained is not None and trained.forecast is None and is_dated:
            raise InputError("The model was not trained on a forecast. Fit it afresh.")
        is_dated |= trained is not None and trained.forecast is not None
        if not is_dated and (self.horizon is not None or self.at is not None):
            raise InputError("--data.horizon and --data.at need --data.forecast or --data.examples.")
        if self.forecast is not None and self.label is not None:
            raise InputError("Give --data.forecast or --data.label, not both.")
        reader = Reader.of(options, columns)
        with open_database(options, reader, trained.layout if trained else None) as database:
            if is_dated:
                return ForecastReader(database, options, trained).read()
            nodes, relations, target, record = read_graph(database, options, trained)
        if not relations:
            edges = EdgeTable(len(nodes[target].ids), np.zeros(0, np.int64), np.zeros(0, np.int64))
            return GraphTables(database.name, nodes[target], edges, reader.notes, record)
        return replace(typed_tables(database.name, nodes, relations, target, None, reader.notes), columns=record)

    def _assemble(
        self, source: Source, task: Task, schema: Schema | None, seed: int, all_columns: AllColumns
    ) -> Loaded:
        if not isinstance(source.tables, ForecastTables):
            return super()._assemble(source, task, schema, seed, all_columns)
        selection = {name: getattr(self, name) for name in SELECTION}
        self._loaded = Loaded(
            task, *assemble_forecast(source.tables, task, selection, seed, schema), {}, source, all_columns=all_columns
        )
        return self._loaded
