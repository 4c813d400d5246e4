"""Numbers and dates as people write them in the cells of a table. A cell's index is its line."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from graphdyn.errors import DataError

MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"}

_GROUPING = r" \u00a0\u202f'\u2019"
_MINUS = "\u2212"


def _number_pattern(decimal: str) -> str:
    mark, group = re.escape(decimal), f"[{',' if decimal == '.' else '.'}{_GROUPING}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"[+\-{_MINUS}]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"


_NUMBER = {decimal: re.compile(_number_pattern(decimal)) for decimal in ".,"}
_DATE_OR_CLOCK = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([T ][\d:.,+\-Z APM]*)?|\d+:\d\d[\d:.]*"
)


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and so no part of a header."""
    return any(pattern.fullmatch(cell) for pattern in (*_NUMBER.values(), _DATE_OR_CLOCK))


def decimal_mark(columns: list[pd.Series], assumed: str | None) -> str:
    """The decimal mark of a table's text cells; `assumed` where they all read both ways."""
    cells = pd.concat(columns).dropna().str.strip()
    as_point, as_comma = (cells.str.fullmatch(_NUMBER[mark].pattern) for mark in ".,")
    if (as_comma & ~as_point).sum() > (as_point & ~as_comma).sum():
        return ","
    either = cells[as_point & as_comma & cells.str.contains(",")]
    if (as_point & ~as_comma).any() or either.empty:
        return "."
    if assumed is None:
        raise DataError(
            f"In {either.iloc[0]!r} on line {either.index[0]}, the comma may be a decimal mark "
            "or separate thousands. Say which mark is the decimal one with the option decimal."
        )
    return assumed


def numbers(column: pd.Series, name: str, decimal: str) -> np.ndarray:
    """A column as float64, with NaN where a cell is empty."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=np.float64)
    text = column.astype("string").fillna("").str.strip()
    text = text.mask(text.str.lower().isin(MISSING))
    wrong = text[text.notna() & ~text.str.fullmatch(_NUMBER[decimal].pattern)]
    if len(wrong):
        raise DataError(
            f"Line {wrong.index[0]} has {wrong.iloc[0]!r} in column {name!r}, where a number "
            f"with the decimal mark {decimal!r} or an empty cell should be."
        )
    text = text.str.replace(_MINUS, "-").str.replace(rf"[^\deE+\-{decimal}]", "", regex=True)
    return text.str.replace(",", ".").fillna("nan").to_numpy(dtype=object).astype(np.float64)


def times(column: pd.Series, name: str, decimal: str, day_first: bool | None) -> np.ndarray:
    """Numbers as they are; dates as seconds since 1970, and clock times as seconds."""
    text = column.dropna().astype(str).str.strip()
    if text.empty or any(pattern.fullmatch(text.iloc[0]) for pattern in _NUMBER.values()):
        return numbers(column, name, decimal)
    if re.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?", text.iloc[0]):
        readings = [pd.to_timedelta(text, errors="coerce")]
    else:
        readings = [
            pd.to_datetime(text, format=spelling, errors="coerce", utc=True)
            - pd.Timestamp(0, tz="UTC")
            for spelling in _date_spellings(text.iloc[0], day_first)
        ]
    whole = [reading.dt.total_seconds() for reading in readings if reading.notna().all()]
    if not whole:
        line = max((reading.isna().idxmax() for reading in readings), default=text.index[0])
        raise DataError(f"Line {line} has {text[line]!r} in column {name!r}, which is not a time.")
    rising = [seconds for seconds in whole if seconds.is_monotonic_increasing] or whole
    if not rising[0].equals(rising[-1]):
        line = (rising[0] != rising[-1]).idxmax()
        raise DataError(
            f"The date {text[line]!r} on line {line} may have the day or the month first. Say "
            "which with the option day_first."
        )
    return rising[0].reindex(column.index).to_numpy()


def _date_spellings(example: str, day_first: bool | None) -> list[str]:
    if re.match(r"\d{4}-\d\d", example):
        return ["ISO8601"]
    orders = [False] if re.match(r"\d{4}", example) else [False, True]
    with warnings.catch_warnings(action="ignore"):
        guesses = [
            guess_datetime_format(example, dayfirst=order)
            for order in (orders if day_first is None or len(orders) == 1 else [day_first])
        ]
    return [guess for guess in guesses if guess]
