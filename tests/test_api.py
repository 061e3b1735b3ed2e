"""The public names, and the examples in their docstrings."""

import doctest
import logging
import pathlib
import runpy

import networkx
import numpy as np
import pandas as pd
import pytest
import torch

import nodelight as nl
from tests.helpers import ROOT


class Checker(doctest.OutputChecker):
    """A run also prints its progress, so only the end of the output is compared."""

    def check_output(self, want, got, flags):
        lines = got.splitlines(keepends=True)
        return not want or super().check_output(want, "".join(lines[-want.count("\n") :]), flags)


@pytest.mark.slow
@pytest.mark.parametrize("name", nl.__all__)
def test_the_example_runs(name, caplog):
    caplog.set_level(logging.WARNING, "nodelight")
    names = {
        "nl": nl,
        "torch": torch,
        "networkx": networkx,
        "np": np,
        "pd": pd,
        "pathlib": pathlib,
        "__name__": "example",
    }
    example = doctest.DocTestParser().get_doctest(getattr(nl, name).__doc__, names, name, None, None)
    report = []
    results = doctest.DocTestRunner(Checker(), optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    assert results.attempted and not results.failed, "".join(report)


def test_the_package_names_its_version_and_what_it_exports():
    assert nl.__version__.count(".") == 2
    assert {"fit", "DAEGC", "Files", "Prediction", "Sizes", "InputError"} <= set(nl.__all__) <= set(dir(nl))


def test_the_api_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/build_api.py"))["page"]()
    assert page == (ROOT / "docs/api.md").read_text(encoding="utf-8"), "run: make api"
