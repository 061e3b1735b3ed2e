"""Classes that a setting names, such as a network or a data set. A checkpoint may name them, but never imports one."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from nodelight.errors import InputError

TRUSTED = ("nodelight.", "torch_geometric.")
_named: dict[str, type] = {}
"""The classes that were given as objects. One that is defined inside a function cannot be found by its path."""


def name_of(kind: type) -> str:
    """Return the dotted path under which ``import_class`` finds this class."""
    name = f"{kind.__module__}.{kind.__qualname__}"
    _named[name] = kind
    return name


def import_class(name: str) -> Any:
    """Return what a user's dotted path names, importing it if need be, also from the working directory."""
    if name in _named:
        return _named[name]
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except InputError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name} cannot be imported: {error}.") from None


def check_imported(name: object, flag: str) -> None:
    """Refuse a path from a checkpoint, unless it is ours, PyG's, or that of a class which is imported already."""
    module, _, attribute = str(name).rpartition(".")
    is_plain = all(part.isidentifier() and not part.startswith("_") for part in str(name).split("."))
    is_trusted = is_plain and (not module or f"{module}.".startswith(TRUSTED))
    if not (is_trusted or name in _named or (module in sys.modules and attribute in vars(sys.modules[module]))):
        raise InputError(
            f"The checkpoint names {name}, which is not imported, and a checkpoint never causes an import. "
            f"If you trust it, pass {flag} {name}, or import it first."
        )
