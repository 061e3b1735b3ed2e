"""The page as a whole: the answer, the map, the task's own sections, and then how it was made."""

import textwrap
from functools import cached_property

import numpy as np
import pandas as pd

from nodelight.linalg.csr import Csr
from nodelight.report import assets, charts, still_map
from nodelight.report.card_reasons import card_reasons
from nodelight.report.context import Context
from nodelight.report.groupings import column_groupings
from nodelight.report.node_map import ASPECT, NodeMap
from nodelight.report.payload import Payload
from nodelight.report.similarity import EXACT_NODES
from nodelight.report.tasks import view_for
from nodelight.report.tasks.base import MAX_ROWS, TaskView
from nodelight.tasks.attention import strongest_neighbours

MAX_DASHBOARD_ROWS, TERMINAL_WIDTH = 4_000, 100


class Report(Context):
    """The report of one run, as a page or as tables. It takes the arguments of ``Context``."""

    @cached_property
    def view(self) -> TaskView:
        return view_for(self)

    @cached_property
    def node_map(self) -> NodeMap:
        return NodeMap(self, self.view.embedding, self.view.gathered)

    def summary(self) -> list[str]:
        """Return the top of the page as lines for a terminal, and then the main scores by name."""
        lines = [f"{self.view.terminal_title}."]
        for question, (lead, reasons, _) in self.view.verdicts.items():
            lines.append(f"{question}{'' if question.endswith('?') else ':'} {lead}")
            lines += textwrap.wrap(reasons, TERMINAL_WIDTH, initial_indent="  ", subsequent_indent="  ")
        titles = self.task.headline_scores
        scores = [f"{title} {self.metrics[key]:.3f}" for key, title in titles.items() if key in self.metrics]
        return [*lines, f"Scores: {', '.join(scores)}."] if scores else lines

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return a sample of the map, and the clusters if there are any, for a dashboard."""
        nodes, grouping = self.node_map.nodes, self.view.groupings[0]
        sample = self.node_map.sample(MAX_DASHBOARD_ROWS)
        rows, (x, y) = nodes[sample], self.node_map.places[sample].T
        codes = grouping.codes[rows]
        groups = np.array([*grouping.titles, grouping.blank], object)[codes]
        columns = {"row": rows, "id": self.directory.ids[rows], "group": groups, "colour": codes, "x": x, "y": -y}
        clusters = {"clusters": self.files["clusters.csv"]} if "clusters.csv" in self.files else {}
        return {"map": pd.DataFrame(columns)} | clusters

    def html(self) -> str:
        """Return the page."""
        view, node_map, payload = self.view, self.node_map, Payload(self.node_map)
        legends = node_map.legends(view.groupings)
        payload.add_nodes()
        payload.add_edges()
        if attention := self.prediction.attention:
            payload.add_ranked("attended", Csr.from_scipy(node_map.among(strongest_neighbours(attention).to_scipy())))
        payload.add_fields(fields := view.fields())
        payload.add_groupings(view.groupings, legends)
        payload.add("suggestions", view.suggestions(node_map.position))
        payload.add_columns()
        reasons, without_reasons = card_reasons(self, list(payload.columns))
        if reasons:
            payload.add_fields(fields | reasons)
        payload.left_out += without_reasons
        by_column = column_groupings({name: cells for name, cells in payload.columns.items() if name != self.target})
        payload.add_groupings(by_column, node_map.legends(by_column))
        first, script = view.groupings[0], assets.script()
        page = assets.templates().get_template(view.template)
        return page.render(
            run=self,
            view=view,
            max_rows=MAX_ROWS,
            info=self.outputs.info,
            position=node_map.position,
            groupings={grouping.key: grouping for grouping in view.groupings},
            legends=legends,
            frame=(still_map.UNITS, round(still_map.UNITS / ASPECT)),
            dots=still_map.dots(node_map, first, legends[first.key]),
            labels=still_map.labels(node_map, first, legends[first.key]),
            rough_search=len(node_map.nodes) > EXACT_NODES,
            curves=charts.curves(self.outputs.history),
            payload=payload,
            styles=assets.styles(),
            script=script,
            policy=assets.security_policy(script),
        )
