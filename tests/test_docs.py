"""The README's commands and the notebooks run as written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from docs.build_notebooks import executed
from examples.scipy_graph import write_graph
from nodelight.cli import main
from tests.helpers import METHODS, ROOT, metrics

README = (ROOT / "README.md").read_text()


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


COMMANDS = [shlex.split(line, comments=True) for block in blocks("bash") for line in block.splitlines()]
INSTALL, FIRST_FIT = COMMANDS[:2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_readme_runs():
    write_graph(Path())
    assert {command[0] for command in COMMANDS[1:]} == {"nodelight", "lightning"}
    assert [main(command[1:]) for command in COMMANDS[1:]] == [0] * len(COMMANDS[1:])
    assert metrics("runs/first")["cluster/nmi"] > 0.45
    for block in blocks("python"):
        exec(block, {})


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=needs("git"))])
def test_an_installed_copy_runs_the_first_fit(source, cliques, tmp_path):
    clone, site = tmp_path / "clone", tmp_path / "site"
    shutil.copytree(ROOT / "src", clone / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    install = INSTALL
    if source == "git":
        for line in ("init", "add .", "-c user.name=test -c user.email= commit --no-gpg-sign -m test"):
            run("git", *line.split(), cwd=clone)
        install = [*INSTALL[:-1], f"git+{clone.as_uri()}"]
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"
    run(sys.executable, "-m", *install, *offline, "--target", site, cwd=clone)
    env = os.environ | {"PYTHONPATH": str(site)}
    assert run(sys.executable, "-c", "import nodelight; print(nodelight.__file__)", env=env).startswith(str(site))
    run(site / "bin" / FIRST_FIT[0], *FIRST_FIT[1:], env=env)
    assert metrics("runs/first")["cluster/nmi"] == 1 and Path("runs/first/report.html").exists()


@pytest.mark.slow
@needs("make")
def test_the_demo_names_scipys_packages():
    shutil.copytree(ROOT / "examples", "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run("make", "-f", ROOT / "Makefile", "demo", "VENV=", env=os.environ | {"PATH": path})
    (folder,) = Path("runs").iterdir()
    members = pd.read_csv(folder / "clusters.csv")["central_members"].str.split("; ")
    leading = {Counter(name.partition(".")[0] for name in names).most_common(1)[0][0] for names in members}
    assert leading >= {"linalg", "signal", "special", "stats"}


def test_the_page_on_networks_runs():
    names = {"__name__": "page"}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/methods/networks.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["result"].metrics["test/acc"] > 0.5 and names["explanation"].edge_mask.sum() > 0


def test_every_method_has_measured_results():
    text = (ROOT / "docs/results.md").read_text()
    rows = re.findall(r"^\| (\w+)(?: \(\w+\))? \| \**\d", text, re.MULTILINE)
    pages = re.findall(r"\[(\w+)\]\((methods/[\w-]+\.md)#", text)
    elsewhere = [name for name, page in pages if re.search(r"\| 0\.\d\d", (ROOT / "docs" / page).read_text())]
    assert set(METHODS) <= {*rows, *elsewhere}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda path: path.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(path):
    shipped, notebook = nbformat.read(path, as_version=4), executed(path)
    for each in (shipped, notebook):
        assert each.cells[-1].outputs[-1].output_type == "execute_result"
    assert not re.search(r'["\s]/(tmp|home|root|Users)/', path.read_text())
