"""nodelight finds communities, embeddings and missing labels in attributed graphs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nodelight.data import *  # noqa: F403
    from nodelight.engine import *  # noqa: F403
    from nodelight.errors import *  # noqa: F403
    from nodelight.experiments import *  # noqa: F403
    from nodelight.graph import *  # noqa: F403
    from nodelight.methods import *  # noqa: F403

_PUBLIC = ("errors", "graph", "data", "methods", "engine", "experiments")


def __getattr__(name: str) -> Any:
    """Importing torch takes seconds, so it waits until something needs it. ``nodelight --help`` does not."""
    for package in _PUBLIC if not name.startswith("_") else ():
        module = importlib.import_module(f"nodelight.{package}")
        if name in module.__all__:
            return getattr(module, name)
    raise AttributeError(f"module 'nodelight' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for package in _PUBLIC for name in importlib.import_module(f"nodelight.{package}").__all__]
