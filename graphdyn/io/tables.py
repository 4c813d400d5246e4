"""Runs of one node from the columns of a table."""

from typing import Any

import numpy as np

from graphdyn.data import Trajectory
from graphdyn.data.names import plain
from graphdyn.errors import DataError, OptionError
from graphdyn.io import cells
from graphdyn.io.delimited import Table
from graphdyn.io.selection import (
    Selection,
    find,
    find_one,
    find_time,
    no_time,
    single_step,
)


def runs_from_table(table: Table, selection: Selection) -> list[Trajectory]:
    if selection.edges is not None:
        raise OptionError("A table holds one node, so it has no edges. Use an npz or MAT file.")
    names, lines = table.names, table.cells.index
    time = find_time(selection, names, "column")
    if time is None and selection.dt is None:
        raise no_time(names, "column")
    step = find_one(selection.dt, names, "column") if isinstance(selection.dt, str) else None
    run = _run_column(table, selection)
    chosen = {field: _columns(table, selection, field) for field in ("x", "u", "params")}
    if not chosen["x"]:
        taken = {time, step, run, *chosen["u"], *chosen["params"]}
        chosen["x"] = _remaining(table, taken)
    if shared := set(chosen["x"]) & set(chosen["u"]):
        raise OptionError(f"Column {_label(table, min(shared))!r} cannot be both x and u.")

    values = {
        field: np.stack([_numbers(table, column) for column in columns], axis=1)
        for field, columns in chosen.items()
        if columns
    }
    for index, column in enumerate(chosen["u"]):
        _require_all(table, column, np.isnan(values["u"][:, index]), "An input")
    if time is not None and selection.dt is None:
        stamps = cells.times(
            table.cells[time], _label(table, time), table.decimal, selection.day_first
        )
        _require_all(table, time, np.isnan(stamps), "Time")
    else:
        dt: Any = selection.dt if step is None else single_step(names[step], _numbers(table, step))
        stamps = None
        if table.empty_lines and not chosen["u"]:
            raise DataError(
                f"Line {table.empty_lines[0]} is empty, and without time stamps it may or may "
                "not be a sample. Delete it, or write NaN for missing observations."
            )
    groups = [np.arange(len(lines))]
    if run is not None:
        _require_all(table, run, table.cells[run].isna().to_numpy(), "The run")
        groups = list(table.cells.groupby(run, sort=False).indices.values())
        groups.sort(key=lambda rows: rows[0])

    labels = {f"{field}_names": _names(columns) for field, columns in chosen.items()}
    return [
        Trajectory.from_arrays(
            np.arange(len(rows)) * dt if stamps is None else stamps[rows],
            values["x"][rows],
            values["u"][rows] if "u" in values else None,
            params=_constants(values["params"][rows]) if "params" in values else None,
            t_name=None if stamps is None or time is None else names[time] or None,
            **labels,
        )
        for rows in groups
    ]


def _columns(table: Table, selection: Selection, field: str) -> dict[int, str]:
    """Positions and names. The user's spelling of a name wins, since a model will ask for it."""
    return {
        column: str(key) if plain(str(key)) == plain(table.names[column]) else table.names[column]
        for key in selection.keys(field)
        for column in find(key, table.names, "column")
    }


def _remaining(table: Table, taken: set[int | None]) -> dict[int, str]:
    """Every other column, but for remarks and the unnamed row numbers that pandas writes."""
    named = any(table.names)
    columns = {
        column: name
        for column, name in enumerate(table.names)
        if column not in taken
        and (name or not named)
        and any(cells.is_value(str(cell).strip()) for cell in table.cells[column].dropna())
    }
    if not columns:
        raise DataError("No column is left to be x.")
    return columns


def _run_column(table: Table, selection: Selection) -> int | None:
    if len(selection.keys("runs")) > 1:
        raise OptionError(f"One column tells runs apart, but runs names {selection.runs}.")
    if selection.runs is not None:
        return find_one(selection.keys("runs")[0], table.names, "column")
    return next((index for index, name in enumerate(table.names) if plain(name) == "run"), None)


def _label(table: Table, column: int) -> str:
    return table.names[column] or str(column)


def _names(columns: dict[int, str]) -> list[str] | None:
    names = list(columns.values())
    return names if names and all(names) and len(set(names)) == len(names) else None


def _numbers(table: Table, column: int) -> np.ndarray:
    return cells.numbers(table.cells[column], _label(table, column), table.decimal)


def _require_all(table: Table, column: int, missing: np.ndarray, what: str) -> None:
    if missing.any():
        raise DataError(
            f"{what} cannot be missing, but column {_label(table, column)!r} is empty or NaN on "
            f"line {table.cells.index[missing.argmax()]}. Only x may have gaps."
        )


def _constants(rows: np.ndarray) -> np.ndarray:
    """One value for each column, which may stand in the first row alone."""
    low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
    if not np.array_equal(low, high):
        raise DataError(
            f"Parameters are constant within a run, but these range from {low} to {high}. "
            "Make a changing one an input."
        )
    return low
