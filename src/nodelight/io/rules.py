"""The rules by which files become a graph. A saved run keeps the rules that it was fitted under."""

from dataclasses import dataclass, field
from typing import Any, Self

from nodelight.compat.reading_rules import EARLIER_RULES


@dataclass(frozen=True)
class Rules:
    """Each inference that can change the graph or the features that a file gives. The defaults are today's rules.

    Args:
        settings: Reading options that are fixed, whatever the user says.
        skipped_files: Patterns of the names that are not looked for in a folder.
        recognises_contents: Any format is known by its first bytes, and not only by its suffix.
        keeps_marked_rows: A first row with another separator, or one that starts like a comment, may be data.
        infers_keys: Ends and ids are found by the words of their headers, and not only by position.
        checks_ends: A row number or a relation is never taken for an end or an id.
        tidies_cells: Database null marks are blanks, and the id ``2.0`` is ``2``.
        expands_exponents: The id ``1e+05`` is ``100000``, and one that a spreadsheet has rounded is refused.
        reads_names: A column of names is shown beside the ids, and is not a feature.
        reads_kinds: Columns such as ``source_type`` give the kinds of node.
        reads_relations: An edge table may have a column of relations, and one of splits.
        keeps_direction: Rows may be directed, and repeats add up. Otherwise each pair is one undirected edge.
        scales_weights: Weights are counted in units of their median.
        finds_times: Any column of dates may be the time, whatever it is called.
        reads_numeric_dates: ``since`` and ``until`` understand times such as ``20240131``.
        hides_roles: An ignored column cannot be the weight, the label or the split.
        infers_column_kinds: A column may hold lists, or numbers with typos among them; an answer may be a number.
        reads_typed_cells: Vectors, durations, periods and decimals are numbers.
        compresses_outliers: Long tails are compressed before a column is scaled.
        finds_unknown_labels: Labels such as ``-1`` and ``unknown`` are blanks.
        finds_leaks: A column that gives the answer away is left out.
        completes_markup: GraphML's and GEXF's defaults and nested graphs, and GML's exponents, are read.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    skipped_files: tuple[str, ...] = ()
    recognises_contents: bool = True
    keeps_marked_rows: bool = True
    infers_keys: bool = True
    checks_ends: bool = True
    tidies_cells: bool = True
    expands_exponents: bool = True
    reads_names: bool = True
    reads_kinds: bool = True
    reads_relations: bool = True
    keeps_direction: bool = True
    scales_weights: bool = True
    finds_times: bool = True
    reads_numeric_dates: bool = True
    hides_roles: bool = True
    infers_column_kinds: bool = True
    reads_typed_cells: bool = True
    compresses_outliers: bool = True
    finds_unknown_labels: bool = True
    finds_leaks: bool = True
    completes_markup: bool = True

    @classmethod
    def of(cls, columns: dict[str, str]) -> Self:
        """Return the rules that a graph's record of its ``columns`` names."""
        return cls(**EARLIER_RULES.get(columns.get("rules", ""), {}))


CURRENT_RULES = Rules()
