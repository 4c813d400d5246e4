"""The user's names for channels, and matching by them."""

from dataclasses import dataclass

from graphdyn.errors import DataError

NAMED_FIELDS = ("x", "u", "params")


def plain(name: str) -> str:
    """A name without the differences of case and spacing that saving a file introduces."""
    return "".join(name.replace("_", " ").split()).casefold()


@dataclass(frozen=True)
class Names:
    """Names of the time axis and of the channels of `x`, `u` and `params`; None if unnamed."""

    t: str | None = None
    x: tuple[str, ...] | None = None
    u: tuple[str, ...] | None = None
    params: tuple[str, ...] | None = None

    def labels(self, field: str, count: int) -> tuple[str, ...]:
        """The names of a field's channels, made up as x0, x1, ... where there are none."""
        return getattr(self, field) or tuple(f"{field}{index}" for index in range(count))

    def positions_of(self, wanted: "Names", field: str) -> list[int] | None:
        """Where the `wanted` channels of a field stand here, or None if position decides.

        Position decides when either side is unnamed, or when no name is shared, as between the
        training and the test columns of one table.
        """
        here, there = getattr(self, field), getattr(wanted, field)
        if here is None or there is None or here == there:
            return None
        for spell in (str, plain):
            spelt = [spell(name) for name in here]
            if all(spelt.count(spell(name)) == 1 for name in there):
                return [spelt.index(spell(name)) for name in there]
        known = [name for other in NAMED_FIELDS for name in getattr(wanted, other) or ()]
        if set(map(plain, known)).isdisjoint(spelt):
            return None
        missing = [name for name in there if plain(name) not in spelt]
        raise DataError(
            f"{field} should have the channels {list(there)}, but has {list(here)}: "
            f"{missing} cannot be found. Channels are matched by name."
        )
