"""Run the notebooks, and save them with their outputs. Usage: python docs/build_notebooks.py [NOTEBOOK ...]"""

import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
TEMPORARY = re.compile(re.escape(tempfile.gettempdir()) + r"[/\\]tmp\w+")
PROGRESS_BAR = re.compile(r"(?m)^.*\|.*\| \d+/\d+ \[.*\n?")


def executed(path):
    """Return the notebook with fresh outputs, less warnings, progress bars and temporary paths."""
    notebook = nbformat.read(path, as_version=4)
    options = {"timeout": 600, "record_timing": False, "coalesce_streams": True}
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}, **options).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                output.update({"text": PROGRESS_BAR.sub("", output.text)} if "text" in output else {})
    notebook.metadata.language_info = {"name": "python"}
    return nbformat.reads(TEMPORARY.sub("...", nbformat.writes(notebook)), as_version=4)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]) if sys.argv[1:] else sorted(FOLDER.glob("*.ipynb")):
        nbformat.write(executed(path), path)
