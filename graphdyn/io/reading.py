"""`load`: any supported file as runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from graphdyn.data import Trajectory
from graphdyn.errors import DataError, OptionError
from graphdyn.files import PathLike
from graphdyn.io import native
from graphdyn.io.containers import read_mat, read_npz
from graphdyn.io.delimited import read_table
from graphdyn.io.named_arrays import ArrayFile
from graphdyn.io.selection import Key, Keys, Selection, find
from graphdyn.io.tables import runs_from_table
from graphdyn.options import suggests_options

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_ARRAY_READERS = {".npz": read_npz, ".mat": read_mat}


@suggests_options
def load(
    path: PathLike,
    *,
    t: Key | None = None,
    dt: float | str | None = None,
    x: Keys | None = None,
    u: Keys | None = None,
    params: Keys | None = None,
    runs: Keys | None = None,
    edges: str | None = None,
    undirected: bool = False,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> list[Trajectory]:
    """The runs in a CSV, npz or MAT file. Columns and arrays go by name, pattern or position.

    Args:
        t: the time stamps; by default what is called t, time or date.
        dt: the time step instead, or the column or array that holds it.
        x: the states; by default the array "x", or all columns that have no other use.
        u: the inputs; by default the array "u".
        params: constants of each run; by default the array "params" or "p".
        runs: the column that tells runs apart, or the arrays that each hold one.
        edges: an array [2, E] or [E, 2], or an adjacency matrix; by default "edge_index" or "adj".
        undirected: let each edge act both ways.
        decimal: "." or ",", where the file leaves that open.
        day_first: whether 01/02/2024 is in February, where the file leaves that open.
    """
    selection = Selection(t, dt, x, u, params, runs, edges, undirected, decimal, day_first)
    with _reading(Path(path)) as suffix:
        if suffix in TABLE_SUFFIXES:
            return runs_from_table(read_table(Path(path), selection.names(), decimal), selection)
        arrays = _ARRAY_READERS[suffix](Path(path))
        if native.HEADER in arrays:
            loaded = [_chosen_channels(run, selection) for run in native.from_native(arrays)]
        else:
            loaded = ArrayFile(arrays, selection, from_matlab=suffix == ".mat").runs()
        return [run.both_ways() for run in loaded] if undirected else loaded


def contents(path: PathLike) -> dict[str, str]:
    """A file's columns or arrays, each with a few words on what it holds."""
    with _reading(Path(path)) as suffix:
        if suffix in TABLE_SUFFIXES:
            table = read_table(Path(path))
            filled = [table.cells[column].dropna() for column in table.cells]
            return {
                f"{index} {name}".strip(): f"{len(cells)} values"
                + (f", first {cells.iloc[0]}, last {cells.iloc[-1]}" if len(cells) else "")
                for index, (name, cells) in enumerate(zip(table.names, filled, strict=True))
            }
        return {
            name: f"{len(value)} cells"
            if isinstance(value, list)
            else f"{value.dtype} {list(value.shape)}"
            for name, value in _ARRAY_READERS[suffix](Path(path)).items()
        }


@contextmanager
def _reading(path: Path) -> Iterator[str]:
    """Yields the suffix, and puts the file's name before any complaint about it."""
    suffix, known = path.suffix.lower(), (*TABLE_SUFFIXES, *_ARRAY_READERS)
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    if suffix not in known:
        raise DataError(f"{path}: data files end in {', '.join(known)}.")
    try:
        yield suffix
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _chosen_channels(run: Trajectory, selection: Selection) -> Trajectory:
    """In graphdyn's own files, x, u and params choose among the named channels of each field."""
    for option in ("t", "dt", "runs", "edges"):
        if getattr(selection, option) is not None:
            raise OptionError(f"graphdyn wrote this file with its own {option}; drop that option.")
    for field in ("x", "u", "params"):
        labels = run.names.labels(field, run.channels(field))
        if keys := selection.keys(field):
            chosen = tuple(labels[i] for key in keys for i in find(key, labels, f"{field} channel"))
            run = run.replace(names=replace(run.names, **{field: labels}))
            run = run.matched_to(replace(run.names, **{field: chosen}))
    return run
