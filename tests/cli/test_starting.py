import subprocess
import sys

import pandas as pd
import pytest

import nodelight as nl
from nodelight.runs.finished import FinishedRun
from tests.helpers import fit

ASK = """
import sys
from nodelight.cli import main
for line in sys.argv[1:]:
    assert main(line.split()) == 0, line
print("loaded:", *sorted({"torch", "lightning"} & set(sys.modules)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["AutoCluster", "AutoLink"])
def test_a_finished_folder_is_read_without_torch(method):
    fit(getattr(nl, method)(), nl.Planted(60, 3), out="run")
    pd.DataFrame({"source": [1, 2], "target": [40, 50]}).to_csv("pairs.csv", index=False)
    lines = ["similar run 3", "export run", "rank run --by bridging", "rank run --by betweenness", "links run"]
    lines += ["links run --for 3", "links run --each 2", "links run --pairs pairs.csv"]
    printed = subprocess.run([sys.executable, "-c", ASK, *lines], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines()[-1] == "loaded:"


@pytest.mark.parametrize("holdout", [None, 0.2])
def test_the_folder_lists_the_same_links_as_the_fit(holdout):
    fitted = fit(nl.AutoLink(), nl.Planted(90, 3, link_holdout=holdout), out="run")
    stored, scored_again = FinishedRun.read("run"), FinishedRun.read("run")
    scored_again.first_links = None
    for run in (stored, scored_again):
        pd.testing.assert_frame_equal(run.links(30), fitted._links().best(30))
        pd.testing.assert_frame_equal(run.links(node=5), fitted.links(node=5))
        assert run._method is None and ("forecast" in run.links().attrs) == (holdout is None)
