"""The commands that take a run folder or a study, rather than a method and a graph."""

import argparse
import io
import itertools
import sys
from contextlib import redirect_stdout

import pandas as pd

import nodelight as nl
from nodelight.class_names import import_class
from nodelight.cli import COMMANDS
from nodelight.cli.parser import Parser
from nodelight.errors import printable
from nodelight.messages import working
from nodelight.runs.exports import EXPORTS
from nodelight.runs.finished import FinishedRun
from nodelight.runs.ranking import MEASURES
from nodelight.runs.spreadsheets import escape_formulas


def run(command: str, args: list[str]) -> None:
    parser = Parser(f"nodelight {command}", description=COMMANDS[command][1])
    if command == "compare":
        parser.add_argument("-c", "--config", required=True, help="The study's YAML file.")
        parser.add_argument("--out", help="Its folder; give the same one again to resume. Default: runs/<study>.")
        parser.add_argument(
            "--workers", type=_count, help="How many processes to run at once. Default: one for each GPU."
        )
        parser.add_argument("--wandb", metavar="PROJECT", help="Track the runs in this W&B project, as one group.")
        options = parser.parse_args(args)
        nl.compare(**vars(options))
        return
    parser.add_argument("run", help="A run folder.")
    if command == "export":
        parser.add_argument("--format", choices=list(EXPORTS), default="graphml")
        parser.add_argument("--out", help="The new file. Default: in the run folder.")
        options = parser.parse_args(args)
        print(f"Wrote {FinishedRun.read(options.run).export(options.format, options.out)}")
        return
    if command == "rank":
        parser.add_argument("--by", choices=MEASURES, default="pagerank", help="The measure.")
        parser.add_argument("-n", "--count", type=_count, default=20, help="How many to list.")
        options = parser.parse_args(args)
        _show(FinishedRun.read(options.run).rank(options.by, options.count), "%.4g" if sys.stdout.isatty() else "%.8g")
        return
    if command in ("similar", "explain"):
        parser.add_argument("id", help="The node.")
        parser.add_argument("-n", "--count", type=_count, default=10, help="How many to list.")
        options = parser.parse_args(args)
        with redirect_stdout(sys.stderr), working("reading the run"):
            result = (FinishedRun.read if command == "similar" else nl.load)(options.run)
            table = getattr(result, command)(options.id, options.count)
        _show(table, "%.4f")
        return
    _links(parser, args)


def _links(parser: Parser, args: list[str]) -> None:
    parser.add_argument("-n", "--count", type=_count, default=20, help="How many to list.")
    question = parser.add_mutually_exclusive_group()
    question.add_argument("--for", dest="node", metavar="ID", help="List one node's links: an id, a name or type:id.")
    question.add_argument("--each", type=_count, metavar="K", help="List K links for every node, or for every user.")
    question.add_argument("--pairs", metavar="FILE", help="Score every row of a source,target table, in its order.")
    parser.add_argument("--relation", metavar="NAME", help="Keep to the links of this relation.")
    parser.add_argument("--incoming", action="store_true", help="With --for or --each: the links that lead to a node.")
    parser.add_argument(
        "--model", "--model.network", dest="classes", action="append", metavar="CLASS",
        help="Import this class of yours, which has the run's decoder.",
    )  # fmt: skip
    options = parser.parse_args(args)
    for name in options.classes or ():
        import_class(name)
    with redirect_stdout(sys.stderr):  # A progress bar must not end up in the table.
        result, asked = FinishedRun.read(options.run), {"relation": options.relation, "incoming": options.incoming}
        if options.each:
            tables = result.links_in_blocks(options.each, **asked)
        else:
            tables = iter([result.links(options.count, options.node, options.pairs, **asked)])
    for block in itertools.count():
        with redirect_stdout(sys.stderr):
            if (table := next(tables, None)) is None:
                return
        if sys.stdout.isatty():
            _show(_for_reading(table), "%.3g")
        else:  # Most pairs have a tiny chance, which a fixed number of decimals would round to a tie.
            _show(table, "%.8g", header=not block)
        if "forecast" in table.attrs:
            print(table.attrs["forecast"], file=sys.stderr)


def _for_reading(links: pd.DataFrame) -> pd.DataFrame:
    """The same table with its long reasons last, and padded so that they start in one column."""
    reasons = links["reason"]
    return links.drop(columns="reason").assign(reason=reasons.str.ljust(max(map(len, reasons), default=0)))


def _count(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _show(table: pd.DataFrame, number_format: str, header: bool = True) -> None:
    """Aligned on a terminal, and CSV in a pipe."""
    if sys.stdout.isatty():
        print(printable(table.to_string(index=False, float_format=number_format)))
    else:  # A pipe may end at a terminal too. Like our CSV files, it is UTF-8 on every system.
        text = escape_formulas(table).to_csv(
            index=False, header=header, float_format=number_format, lineterminator="\n"
        )
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        print(printable(text), end="")
