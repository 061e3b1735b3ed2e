"""Write docs/api.md from the docstrings of nodelight's public names. Usage: python docs/build_api.py"""

import inspect
import re
from pathlib import Path

import docstring_parser
from lightning.pytorch import Callback

import nodelight as nl

PAGE = Path(__file__).with_name("api.md")
OPENING = """# Python API

`make api` writes this page from the docstrings. The tests run every example, after `import nodelight as nl` and the
imports of `torch`, `networkx`, `pathlib`, `numpy as np` and `pandas as pd`.

Shapes use N for nodes, E for edges, F for features, D for an embedding's width, K for clusters and C for classes.
"""


def section_of(item):
    if inspect.isclass(item) and issubclass(item, nl.Method):
        return "Classes to subclass" if inspect.isabstract(item) else "Methods"
    if inspect.isclass(item) and issubclass(item, Callback):
        return "Callbacks"
    if item in (nl.Task, nl.Tags):
        return "Classes to subclass"
    if inspect.isclass(item) and issubclass(item, nl.GraphData):
        return "Datamodules"
    return (
        "Running" if item.__module__.split(".")[1] in ("engine", "experiments", "errors") else "Graphs and predictions"
    )


def prose(text):
    return re.sub(r"``(.+?)``", r"`\1`", text or "")


def own_classes(item):
    return [kind for kind in inspect.getmro(item) if kind.__module__.startswith("nodelight.")]


def arguments(item):
    """A table row for each argument. A class's may be described by any of its bases."""
    described = {}
    for source in reversed(own_classes(item)) if inspect.isclass(item) else [item]:
        described |= {each.arg_name: each.description for each in docstring_parser.parse(source.__doc__ or "").params}
    is_error = inspect.isclass(item) and issubclass(item, Exception)
    is_module = inspect.isclass(item) and issubclass(item, nl.Method | nl.GraphData)
    parameters = {} if is_error else dict(inspect.signature(item.__init__ if is_module else item).parameters)
    for name, parameter in parameters.items():
        if name != "self" and not name.startswith("_") and (name in described or name not in ("args", "kwargs")):
            shown = parameter.default is not parameter.empty and not repr(parameter.default).startswith("<")
            meaning = " ".join(prose(described.get(name)).split()).replace("|", r"\|")
            yield f"| `{name}` | {f'`{parameter.default!r}`' if shown else ''} | {meaning} |"


def entry(name):
    item = getattr(nl, name)
    doc = docstring_parser.parse(item.__doc__, docstring_parser.DocstringStyle.GOOGLE)
    parts = [f"### {name}", prose(doc.description).strip()]
    if rows := list(arguments(item)):
        parts.append("\n".join(["| argument | default | meaning |", "| --- | --- | --- |", *rows]))
    if doc.returns:
        parts.append(f"**Returns:** {prose(doc.returns.description)}")
    if inspect.isclass(item) and (section_of(item) in ("Running", "Classes to subclass") or item is nl.Graph):
        owners = own_classes(item) if item is nl.Result else [item]  # Its bases have no entries of their own.
        every = {key: value for owner in owners for key, value in vars(owner).items()}
        members = {key: value for key, value in every.items() if not key.startswith("_") and callable(value)}
        lines = [
            f"- `{key}`: {prose(value.__doc__.splitlines()[0])}" for key, value in members.items() if value.__doc__
        ]
        parts += ["\n".join(lines)] if lines else []
    return "\n\n".join([*parts, *(f"```pycon\n{example.description}\n```" for example in doc.examples)])


def page():
    parts = [OPENING.strip()]
    for section in ("Running", "Methods", "Datamodules", "Callbacks", "Classes to subclass", "Graphs and predictions"):
        parts += [f"## {section}", *(entry(name) for name in nl.__all__ if section_of(getattr(nl, name)) == section)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
