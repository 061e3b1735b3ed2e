"""Classes whose annotated attributes are their constructor, their command-line flags and their saved settings."""

import dataclasses
import inspect
import math
import os
from collections.abc import Callable
from functools import cache, wraps
from typing import Annotated, Any, ClassVar, Literal, Self, dataclass_transform, get_type_hints

import numpy as np
from annotated_types import Ge, Gt, Le, Lt
from pydantic import ConfigDict, TypeAdapter, ValidationError

from nodelight.class_names import import_class
from nodelight.errors import InputError, unknown

Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0), Lt(math.inf)]
Weight = Annotated[float, Ge(0), Lt(math.inf)]
Share = Annotated[float, Ge(0), Le(1)]
Rate = Annotated[float, Ge(0), Lt(1)]
Preset = Literal["tuned", "paper"]


@dataclass_transform(eq_default=False)
class Configurable:
    """Makes each subclass a dataclass whose fields are checked against their types.

    A subclass may write an ordinary ``__init__`` instead; its arguments are then its settings.

    Attributes:
        paper_settings: For a class with the setting ``preset: Preset = "tuned"``, the values that replace the defaults
            when it is ``"paper"``. A setting that the caller gives overrides either preset.
    """

    paper_settings: ClassVar[dict[str, Any]] = {}

    class_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that name a class by its dotted path."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if inspect.get_annotations(cls) and "__init__" not in vars(cls):
            dataclasses.dataclass(cls, eq=False, repr=False)
            if cls.paper_settings:
                cls.__init__ = _with_paper_settings(cls.__init__)  # type: ignore[method-assign]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        vars(self)["_arguments"] = args, kwargs
        return self

    def __post_init__(self) -> None:
        super().__init__()
        for name, adapter in _adapters(type(self)).items():  # type: ignore[arg-type]
            value = _plain(getattr(self, name))
            try:
                setattr(self, name, adapter.validate_python(value))
            except ValidationError as error:
                reason = error.errors()[0]["msg"].replace("Input", "it")
                raise InputError(f"{type(self).__name__}: {name} is {value!r}, but {reason}.") from None

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as plain values that build this object again."""
        args, kwargs = vars(self)["_arguments"]
        call = inspect.signature(self.__init__).bind(*args, **kwargs)  # type: ignore[misc]
        call.apply_defaults()
        settings: dict[str, Any] = {}
        for name, value in call.arguments.items():
            kind = call.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                settings |= value
            elif kind is not inspect.Parameter.VAR_POSITIONAL:
                settings[name] = value
        fields = _adapters(type(self))  # type: ignore[arg-type]
        return {name: _plain(getattr(self, name) if name in fields else value) for name, value in settings.items()}

    @property
    def preset_label(self) -> str | None:
        """The preset and the settings that override it, as in ``paper, with lr=0.1``. None if there are no presets."""
        if not self.paper_settings:
            return None
        preset, defaults = vars(self)["preset"], self._defaults()
        values = {name: getattr(self, name) for name in self.paper_settings}
        overrides = [f"{name}={value}" for name, value in values.items() if value != defaults.get(name, value)]
        return f"{preset}, with {', '.join(overrides)}" if overrides else preset

    def _defaults(self) -> dict[str, Any]:
        """What each setting would be under this object's preset, if it were not given."""
        parameters = inspect.signature(type(self).__init__).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        return defaults | self.paper_settings if vars(self).get("preset") == "paper" else defaults

    def __repr__(self) -> str:
        """The call that builds this object, leaving out the settings that have their default."""
        defaults = self._defaults()
        shown = (
            f"{name}={value!r}"
            if isinstance(value, str | int | float | list | None)
            else f"{name}=<{type(value).__name__}>"
            for name, value in self.settings.items()
            if name not in defaults or repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    @classmethod
    def class_path(cls) -> str:
        """Our own classes go by their bare names, so that moving one never strands a checkpoint."""
        return cls.__name__ if cls.__module__.startswith("nodelight.") else f"{cls.__module__}.{cls.__qualname__}"

    @classmethod
    def subclasses(cls) -> dict[str, type[Self]]:
        """Every imported, concrete subclass, by its class path."""
        found: dict[str, type[Self]] = {}
        for child in cls.__subclasses__():
            found |= child.subclasses()
            if not inspect.isabstract(child):
                found[child.class_path()] = child
        return found

    @classmethod
    def resolve(cls, name: str, kind: str) -> type[Self]:
        """Return the subclass that a user names. A dotted name is imported, also from the working directory.

        Args:
            kind: What such a class is called in an error, such as "method".
        """
        if name in cls.subclasses():
            return cls.subclasses()[name]
        if "." not in name:
            raise unknown(kind, name, cls.subclasses())
        found = import_class(name)
        if not (isinstance(found, type) and issubclass(found, cls)):
            raise InputError(f"{name} is not a {kind}. It must be a subclass of nl.{cls.__name__}.")
        return found

    def spec(self) -> dict[str, Any]:
        """This object as a config file holds it."""
        return {"class_path": self.class_path(), "init_args": self.settings}


def _with_paper_settings(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap a constructor, so that ``preset="paper"`` fills in the settings that are not given."""
    signature = inspect.signature(init)

    @wraps(init)
    def __init__(self: Configurable, *args: Any, **kwargs: Any) -> None:
        given = signature.bind_partial(self, *args, **kwargs).arguments
        if given.get("preset", signature.parameters["preset"].default) == "paper":
            kwargs |= {name: value for name, value in self.paper_settings.items() if name not in given}
        init(self, *args, **kwargs)

    return __init__


@cache
def _adapters(cls: type) -> dict[str, TypeAdapter]:
    hints = get_type_hints(cls, include_extras=True)
    config = ConfigDict(arbitrary_types_allowed=True)
    return {field.name: TypeAdapter(hints[field.name], config=config) for field in dataclasses.fields(cls)}


def _plain(value: Any) -> Any:
    """Paths and NumPy scalars would make a checkpoint unloadable with ``weights_only=True``."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
