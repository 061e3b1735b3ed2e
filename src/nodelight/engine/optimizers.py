"""``--optimizer`` and ``--lr_scheduler``: giving them to a method, and restoring them from a checkpoint."""

import functools
import sys
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from nodelight.errors import InputError
from nodelight.methods.base import AnyMethod
from nodelight.methods.gradient import GradientMethod

Specs = dict[str, dict[str, Any]]
"""A ``class_path`` and ``init_args`` under ``optimizer``, ``lr_scheduler``, both or neither."""
BASES: dict[str, type] = {"optimizer": Optimizer, "lr_scheduler": LRScheduler}


def resumed(saved: Specs, asked: Specs) -> Specs:
    """Return the checkpoint's optimiser and schedule. Their state is restored, so different ones are refused."""
    for name, spec in asked.items():
        if spec != saved.get(name):
            raise InputError(f"The checkpoint was trained with another {name}. Leave --{name} out, or fit afresh.")
    return saved


def install(method: AnyMethod, specs: Specs) -> None:
    """Have the method build these in ``configure_optimizers``, once its parameters exist."""
    for name, spec in specs.items():
        if not (isinstance(method, GradientMethod) and method.has_gradients):
            raise InputError(f"{type(method).__name__} takes no gradient steps, so --{name} does not apply.")
        if type(method).configure_optimizers is not GradientMethod.configure_optimizers:
            raise InputError(f"{type(method).__name__} has its own configure_optimizers, so --{name} does not apply.")
        setattr(method, f"make_{name}", functools.partial(_imported(name, spec), **spec.get("init_args", {})))
        method.note(f"--{name} sets the learning rate from here on, in every phase.")


def _imported(name: str, spec: dict[str, Any]) -> type:
    """The parser has imported a class that the user names. One that only a checkpoint names is never imported."""
    module, _, attribute = spec["class_path"].rpartition(".")
    kind = getattr(sys.modules.get(module), attribute, None)
    if not (isinstance(kind, type) and issubclass(kind, BASES[name])):
        raise InputError(
            f"The checkpoint's {name} is {spec['class_path']}, and a checkpoint never causes an import. "
            "If you trust it, import it first, or pass the run's config.yaml to --config."
        )
    return kind
