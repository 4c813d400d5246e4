"""The built-in systems by name."""

from collections.abc import Callable

from graphdyn.options import check_choice
from graphdyn.systems.duffing import duffing, xy
from graphdyn.systems.system import System

SYSTEMS: dict[str, Callable[[], System]] = {"duffing": duffing, "xy": xy}


def by_name(name: str) -> System:
    """A built-in system with its default settings."""
    check_choice("system", name, SYSTEMS)
    return SYSTEMS[name]()
