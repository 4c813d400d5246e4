"""Checks on option names and values, with messages that suggest the nearest valid name."""

import difflib
import functools
import inspect
import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import ParamSpec, TypeVar

from graphdyn.errors import OptionError

P = ParamSpec("P")
R = TypeVar("R")

_MOST_NAMES_LISTED = 24


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a `name` that is not among the `known` names of this `kind`."""
    names = list(known)
    by_lower_case = {known_name.lower(): known_name for known_name in names}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:_MOST_NAMES_LISTED]) or "none"
    more = ", ..." if len(names) > _MOST_NAMES_LISTED else "."
    return f"Unknown {kind} {name!r}.{hint} The choices are: {listed}{more}"


def check_choice(kind: str, name: object, known: Iterable[str]) -> None:
    names = list(known)
    if name not in names:
        raise OptionError(unknown_name(kind, name, names))


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{name} must be a whole number of at least {least}, got {value!r}.")


def check_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise OptionError(f"{name} must be a positive number, got {value!r}.")


def suggests_options(function: Callable[P, R]) -> Callable[P, R]:
    """Make a misspelt keyword argument an `OptionError` that names the nearest right one."""
    known = [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in kwargs:
            check_choice("option", name, known)
        return function(*args, **kwargs)

    return checked
