"""Finds the table in a text file: its separator, its header and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import pandas as pd

from graphdyn.data.names import plain
from graphdyn.errors import DataError
from graphdyn.io import cells
from graphdyn.io.selection import TIME_NAME

_SEPARATORS = ("\t", ";", "|", ",", " ")
_COMMENT_MARKS = ("#", "%", "//")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/°%].*|[mkµ]?[smgNVAW]|[hk]?Pa|rad|deg|bar|Hz|-?")
_LINES_EXAMINED = 300


@dataclass(frozen=True)
class Table:
    names: list[str]
    """Empty strings where the file has none."""
    cells: pd.DataFrame
    """Indexed by line number, with columns numbered from 0."""
    decimal: str
    empty_lines: list[int]
    """Rows between the data whose cells are all empty."""


def read_table(path: Path, wanted: Sequence[str] = (), decimal: str | None = None) -> Table:
    """`wanted` names help to tell the header from a title or a row of units."""
    text = str(charset_normalizer.from_path(path).best() or "")
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff").removesuffix("\x1a"))
    comments = {i: line for i, line in enumerate(lines) if _is_comment(line)}
    lines = ["" if index in comments else line for index, line in enumerate(lines)]
    examined = [index for index, line in enumerate(lines) if line.strip()][:_LINES_EXAMINED]
    separator = max(_SEPARATORS, key=lambda mark: _fit([lines[i] for i in examined], mark))
    rows = {index: _fields(lines[index], separator) for index in examined}
    names, start = _header({index: row for index, row in rows.items() if row}, wanted)
    width = max(len(row) for index, row in rows.items() if index >= start)
    if not names:
        above = [line.lstrip("#%/ ") for index, line in comments.items() if index < start]
        commented = _fields(above[-1], separator) if above else []
        names = commented if len(commented) == width else [""] * width

    def parse(**options: object) -> pd.DataFrame:
        return _parse(lines[start:], start, separator, len(names), **options)

    frame = parse()
    if decimal == "," or not all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        frame = parse(dtype=str)
        assumed = "." if separator == "," else "," if separator == ";" else None
        decimal = decimal or cells.decimal_mark([frame[column] for column in frame], assumed)
    first, last = frame.index[[0, -1]]
    empty = pd.RangeIndex(first, last).difference(frame.index)
    # A blank line has no cells at all, unless the table has but one column.
    empty = [
        n for n in empty if (lines[n - 1].strip() or len(names) == 1) and n - 1 not in comments
    ]
    return Table(names, frame, decimal or ".", empty)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT_MARKS) and not _SPREADSHEET_ERROR.match(line.lstrip())


def _fields(line: str, separator: str) -> list[str]:
    """A line's cells, less the empty ones at its end."""
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    row = [cell.strip() for cell in row]
    while row and not row[-1]:
        row.pop()
    return row


def _fit(lines: list[str], separator: str) -> tuple[float, int]:
    """How well a separator reads these lines: the share of cells that are values, then splits.

    "1,5;2,5" reads wholly at the semicolon, but leaves "5;2" at the comma.
    """
    rows = [_fields(line, separator) for line in lines]
    filled = [cell for row in rows[len(rows) // 2 :] for cell in row if cell]
    values = [cells.is_value(cell) or cell.lower() in cells.MISSING for cell in filled]
    splits = sum(len(row) > 1 for row in rows)
    # One column of "1,5" under a header splits at the comma everywhere but in that header.
    if rows and splits == len(rows) - 1 and len(rows[0]) == 1 and not cells.is_value(rows[0][0]):
        splits = splits if separator != "," or any("." in cell for cell in filled) else -1
    return round(sum(values) / max(len(values), 1), 1), splits


def _header(rows: dict[int, list[str]], wanted: Sequence[str]) -> tuple[list[str], int]:
    """The column names, if any, and the line on which the data starts."""
    patterns = {index: [cells.is_value(cell) for cell in row] for index, row in rows.items()}
    with_values = [pattern for pattern in patterns.values() if any(pattern)]
    if not with_values:
        raise DataError("It holds no rows of numbers.")
    hits = Counter(column for pattern in with_values for column, hit in enumerate(pattern) if hit)
    numeric = [column for column, count in hits.items() if 2 * count >= len(with_values)]

    def is_data(index: int) -> bool:
        present = [column for column in numeric if column < len(rows[index])]
        return any(patterns[index]) and all(
            patterns[index][column] or rows[index][column].lower() in cells.MISSING
            for column in present
        )

    def only_gaps(index: int) -> bool:
        return set(rows[index]) != {"-"} and all(c.lower() in cells.MISSING for c in rows[index])

    start = next(filter(is_data, rows), None)
    if start is None:
        raise DataError("No row has a number in each of its numeric columns.")
    width = max(numeric, default=0) + 1
    above = [index for index in rows if index < start and not only_gaps(index)]
    worded = [index for index in above if not any(patterns[index])]
    asked = {plain(name) for name in wanted}

    def likelihood(index: int) -> tuple[int, bool, bool, int]:
        row = rows[index]
        named = sum(plain(cell) in asked or bool(TIME_NAME.fullmatch(cell)) for cell in row)
        return named, len(row) >= width, not all(map(_UNIT.fullmatch, row)), index

    header = max(worded, key=likelihood, default=None)
    if header is not None and (len(rows[header]) > 1 or width == 1 or likelihood(header)[0]):
        return rows[header], min(index for index in rows if index > worded[-1])
    # Columns may also have numbers for names, as in "t,1,2" and in what pandas writes by default.
    first, *later = (index for index in rows if len(rows[index]) >= width or index >= start)
    counting = width > 1 and rows[first] == [str(column) for column in range(width)]
    if later and counting and all("." in cell for cell in rows[later[0]]):
        return rows[first], later[0]
    if first in above and not patterns[first][0] and rows[first][0].lower() not in cells.MISSING:
        return rows[first], later[0]
    return [], first


def _parse(
    lines: list[str], start: int, separator: str, width: int, **options: object
) -> pd.DataFrame:
    most = max(
        len(line.split()) if separator == " " else line.count(separator) + 1 for line in lines
    )
    try:
        frame = pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(max(most, width)),
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            **options,
        )
    except pd.errors.ParserError as error:
        raise DataError(f"The table is malformed: {str(error).strip()}") from None
    frame = frame.set_axis(frame.index + start + 1).dropna(how="all")
    too_long = frame.iloc[:, width:].notna().any(axis=1)
    if too_long.any():
        raise DataError(
            f"Line {too_long.idxmax()} has more cells than the table's {width} columns."
        )
    # Between spaces an empty cell leaves no trace, and its neighbours would move up.
    if separator == " " and (too_short := frame[width - 1].isna()).any():
        raise DataError(
            f"Line {too_short.idxmax()} has fewer cells than the table's {width} columns."
        )
    return frame.iloc[:, :width]
