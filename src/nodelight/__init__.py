"""nodelight finds communities, embeddings, and missing labels, numbers and links in attributed graphs."""

import importlib
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nodelight.data import *  # noqa: F403
    from nodelight.engine import *  # noqa: F403
    from nodelight.errors import *  # noqa: F403
    from nodelight.experiments import *  # noqa: F403
    from nodelight.graph.public import *  # noqa: F403
    from nodelight.methods import *  # noqa: F403

_PUBLIC = ("errors", "graph.public", "data", "methods", "engine", "experiments")


def __getattr__(name: str) -> Any:
    """Give the public names, ``__all__`` and ``__version__``. Importing torch takes seconds, so it waits until now."""
    if name == "__version__":
        return version("nodelight")
    if name == "__all__":
        return sorted(name for package in _PUBLIC for name in importlib.import_module(f"nodelight.{package}").__all__)
    for package in _PUBLIC if not name.startswith("_") else ():
        module = importlib.import_module(f"nodelight.{package}")
        if name in module.__all__:
            return getattr(module, name)
    raise AttributeError(f"module 'nodelight' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
