"""`save`: runs as an npz or CSV file."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphdyn.data import Trajectory, as_runs
from graphdyn.data.batching import Runs, harmonise
from graphdyn.errors import OptionError
from graphdyn.files import PathLike, atomic_write
from graphdyn.io.native import to_native


def check_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", ".csv"):
        raise OptionError(f"{path}: runs are saved to a file that ends in .npz or .csv.")
    return suffix


def save(path: PathLike, runs: Runs) -> None:
    """Write runs atomically. An npz file keeps everything; CSV has no edges or attributes."""
    suffix, listed = check_suffix(path), as_runs(runs)
    with atomic_write(path) as file:
        if suffix == ".npz":
            np.savez(file, **to_native(listed))
        else:
            _long_table(harmonise(listed)).to_csv(file, index=False)


def _long_table(runs: list[Trajectory]) -> pd.DataFrame:
    """A row for each node at each time, with the run and the node where there are several."""
    several_nodes, frames = any(len(run.x) > 1 for run in runs), []
    for index, run in enumerate(runs):
        arrays = run.to_arrays()
        samples, nodes, _ = arrays["x"].shape
        columns = [("run", np.full(samples * nodes, index))] if len(runs) > 1 else []
        columns.append((runs[0].names.t or "t", arrays["t"].repeat(nodes)))
        if several_nodes:
            columns.append(("node", np.tile(np.arange(nodes), samples)))
        for field in ("x", "u", "params"):
            for channel, name in enumerate(runs[0].names.labels(field, run.channels(field))):
                values = np.broadcast_to(arrays[field][..., channel], (samples, nodes))
                columns.append((name, values.ravel()))
        frames.append(pd.concat([pd.Series(v, name=_as_text(n)) for n, v in columns], axis=1))
    return pd.concat(frames)


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
