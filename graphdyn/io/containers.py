"""The named arrays in an npz or MAT file. Nothing is unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from graphdyn.errors import DataError

Arrays = dict[str, np.ndarray | list[np.ndarray]]
"""A list is a MATLAB cell array: one item for each run."""


def read_npz(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except OSError:
        raise
    except Exception as error:  # damage surfaces as any of a dozen errors of zipfile and numpy
        if "pickle" in str(error):
            raise DataError(
                "It holds pickled objects, which could run code and are never read. Save plain "
                "arrays of numbers, or save runs of different lengths with graphdyn.save."
            ) from None
        raise DataError(f"It is cut off, damaged or not an npz file ({error}).") from None


def read_mat(path: Path) -> Arrays:
    with path.open("rb") as file:
        try:
            variables = scipy.io.loadmat(file)
        except NotImplementedError:
            raise DataError("MAT version 7.3 is not read. Save it again with -v7.") from None
        except Exception as error:  # as above
            raise DataError(f"It is cut off, damaged or not a MAT file ({error}).") from None
    arrays: Arrays = {}
    for name, value in variables.items():
        if not name.startswith("__"):
            _collect(name, value, arrays)
    return arrays


def _collect(name: str, value: Any, arrays: Arrays) -> None:
    if scipy.sparse.issparse(value):
        arrays[name] = value.toarray()
    elif value.dtype.names:
        for field in value.dtype.names:
            _collect(
                f"{name}.{field}", value[field].item() if value.size == 1 else value[field], arrays
            )
    elif value.dtype == object:
        arrays[name] = [np.asarray(item) for item in value.flatten(order="F")]
    else:
        arrays[name] = value
