"""Users' text stays text on a terminal and in a spreadsheet, and their YAML is read within limits."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest

from nodelight.cli import main
from nodelight.runs.spreadsheets import escape_formulas
from tests.helpers import clique_tables, predictions, write

ESCAPE = "\x1b]0;title\x07\x1b[2J\x9b"


def write_tables(renamed, **columns):
    edges, nodes = (table.replace(renamed) for table in clique_tables())
    write(edges_csv=edges.to_csv(index=False), nodes_csv=nodes.rename(columns=columns).to_csv(index=False))
    return "--data.edges edges.csv --data.nodes nodes.csv"


def test_escape_sequences_never_reach_the_terminal(cli, refused):
    files = write_tables({"red1": f"r{ESCAPE}1", "red": f"r{ESCAPE}d"}, city=f"c{ESCAPE}y")
    printed = [cli(f"inspect {files}"), cli(f"fit --model GAT {files} --trainer.max_epochs 1 --out run")]
    printed += [cli("similar run red2 -n 11"), refused("similar run", f"x{ESCAPE}")]
    for text in printed:
        assert "\\x1b]0;title" in text and not {"\x1b", "\x07", "\x9b"} & set(text)
    assert f"r{ESCAPE}1" in predictions("run")["id"].tolist()


def test_only_cells_that_a_spreadsheet_would_run_are_escaped():
    live = ["=A1", "+1+1", "+A1", "-A1", "-1-1", "@A1", "@SUM(1)", " =1", "\t+B2", "\uff1d1", "-x\n=1"]
    plain = ["-5", "-0.5", "-1e-05", "+44", "-", "@ana", "a-b", "1+1"]
    escaped = escape_formulas(pd.DataFrame({"+A1": live + plain}))
    assert escaped["'+A1"].tolist() == [f"'{cell}" for cell in live] + plain


def test_a_japanese_column_under_cp1252(monkeypatch):
    files = write_tables({"red1": "赤"}, city="都市")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    fit = f"fit --model GAT {files} --data.categorical 都市 --trainer.max_epochs 1 --report false --out run"
    assert [main(line.split()) for line in (f"inspect {files}", fit, "similar run red2 -n 11")] == [0, 0, 0]
    printed = sys.stdout.buffer.getvalue()
    assert printed.count(rb"\u90fd\u5e02") >= 2 and "赤".encode() in printed
    assert Path("run/config.yaml").read_bytes().isascii()
    assert main("fit --config run/config.yaml --report false --out again".split()) == 0


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    ["model: " + "[" * 9000 + "]" * 9000, ALIASES, "a: &a [*a]", "#" * 2**21],
    ids=["deep", "aliases", "cycle", "long"],
)
@pytest.mark.parametrize(
    "line", ["fit --config", "fit --model", "fit --trainer", "inspect --config", "compare --config"]
)
def test_yaml_past_a_limit_is_refused(line, text, refused):
    write(bad_yaml=text)
    assert "past the limit" in refused(f"{line} bad.yaml")
