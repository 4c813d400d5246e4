"""Settings objects that are also known by name, so that recipes and checkpoints can hold them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from graphdyn.errors import OptionError
from graphdyn.options import check_choice


@dataclass(frozen=True)
class Choice:
    """`class Kernel(Choice, kind="kernel")` opens a kind. A subclass that sets `name` joins it."""

    name: ClassVar[str]
    kind: ClassVar[str]
    known: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind, cls.known = kind, {}
        if "name" in vars(cls):
            cls.known[cls.name] = cls

    @classmethod
    def of(cls, choice: Any) -> Self:
        """From a name, from `{"name": ..., **options}`, or as it is."""
        if isinstance(choice, cls):
            return choice
        if not isinstance(choice, str | Mapping):
            raise OptionError(f"Expected a {cls.kind} or the name of one, got {choice!r}.")
        options = {"name": choice} if isinstance(choice, str) else dict(choice)
        name = options.pop("name", None)
        check_choice(cls.kind, name, cls.known)
        for option in options:
            check_choice(
                f"{name} option", option, [field.name for field in fields(cls.known[name])]
            )
        try:
            return cls.known[name](**options)
        except TypeError as error:
            raise OptionError(
                f"The {cls.kind} {name!r} cannot be made: {error}. Give its options as in "
                f"{{'name': {name!r}, ...}}."
            ) from None

    def describe(self) -> dict[str, Any]:
        """Plain values from which `of` makes this again."""
        if "name" not in vars(type(self)):
            return {"custom": type(self).__name__}
        own = {field.name: described(getattr(self, field.name)) for field in fields(self)}
        return {"name": self.name, **own}


def described(value: Any) -> Any:
    """A setting as JSON can hold it. Code is named as `{"custom": name}`, and never stored."""
    if isinstance(value, Choice):
        return value.describe()
    if isinstance(value, Mapping):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if callable(value):
        return {"custom": getattr(value, "__name__", type(value).__name__)}
    return value.tolist() if hasattr(value, "tolist") else value


def custom_names(description: Any) -> list[str]:
    """The user's code that a description names."""
    if isinstance(description, Mapping):
        if "custom" in description:
            return [description["custom"]]
        description = list(description.values())
    if not isinstance(description, list):
        return []
    return [name for item in description for name in custom_names(item)]
