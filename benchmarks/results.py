"""Put the tables that `nodelight compare` wrote under runs/ into docs/results.md. With --run, run the studies first."""

import re
import sys

import pandas as pd

import nodelight as nl
from benchmarks.common import ROOT, publish

if __name__ == "__main__":
    for study in re.findall(r"<!-- (?!end)(\S+) -->", (ROOT / "docs/results.md").read_text()):
        folder = ROOT / "runs" / study
        if "--run" in sys.argv:
            nl.compare(ROOT / "configs/experiments" / f"{study}.yaml", folder)
        if (folder / "table.md").exists():
            runs = pd.read_csv(folder / "results.csv")
            assert "error" not in runs, f"some runs of {study} failed"
            devices = " and ".join(sorted(runs["device"].replace("cpu", "CPU").unique()))
            method = f"Study `{study}`: {runs['seed'].nunique()} seed(s), on {devices}."
            publish("results.md", study, f"{(folder / 'table.md').read_text().strip()}\n{method}")
