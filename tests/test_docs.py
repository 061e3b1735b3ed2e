"""The README's commands and the notebooks run as written."""

import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from examples.scipy_graph import write_graph
from nodelight.cli import main
from tests.helpers import ROOT, metrics

README = (ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def test_the_readme_runs():
    write_graph(Path())
    shutil.copytree(ROOT / "configs", "configs")
    commands = [shlex.split(line, comments=True) for block in blocks("bash") for line in block.splitlines()]
    ours = [command[1:] for command in commands if command[0] in ("nodelight", "lightning")]
    assert len(ours) >= 5 and [main(command) for command in ours] == [0] * len(ours)
    assert metrics("runs/first")["cluster/nmi"] > 0.45
    for block in blocks("python"):
        exec(block, {})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda path: path.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": path.parent}}).execute()
    assert notebook.cells[-1].outputs[-1].output_type == "execute_result"
