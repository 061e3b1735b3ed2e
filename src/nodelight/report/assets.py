"""The report's templates, styles and script, loaded from the package."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nodelight.report import words

MODULES = ("data", "dom", "labels", "map", "panel", "search", "tables", "main")
"""The JavaScript modules, each after those that it imports."""


@cache
def templates() -> Environment:
    """Return the templates. They escape every text that they are given."""
    loader = PackageLoader("nodelight.report")
    environment = Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    environment.filters |= {name: getattr(words, name) for name in ("percent", "score", "number", "shorten", "quoted")}
    environment.filters |= {"counted": words.count, "whole": "{:,}".format, "series": words.series}
    return environment


def styles() -> Markup:
    """Return the style sheet."""
    return Markup(_read("page.css"))


def script() -> Markup:
    """Return the modules as one, after the library that they use. A single HTML file cannot import."""
    modules = (re.sub(r"(?m)^(import [^;]+;\n|export )", "", _read(f"{name}.js")) for name in MODULES)
    return Markup("\n".join([f"/*\n{_read('vendor/LICENSE')}*/", _read("vendor/d3-zoom.min.js"), *modules]))


def security_policy(code: str) -> str:
    """Return a policy under which the page can run this script alone, and can make no request."""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:"


def _read(name: str) -> str:
    return (files("nodelight.report") / "static" / name).read_text("utf-8")
