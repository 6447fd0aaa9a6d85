"""The rows of a table that a user brings: CSV, TSV, JSON Lines, a JSON array or Parquet.

Every value becomes text and stays as it was typed, so `007`, `1.50` and `NA` are not converted.
"""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from probcoupling.errors import InputError, require

MAX_BYTES = 200_000_000
MAX_CELL = 100_000
MAX_LINES_ABOVE_HEADER = 50

SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet")


@dataclass(frozen=True)
class Columns:
    """The columns that a caller reads. Letter case, spaces and punctuation do not matter."""

    required: Sequence[str | tuple[str, ...]]
    """These tell the header from a title above it. A tuple asks for any one of its names."""
    optional: Sequence[str] = ()
    described: str = ""
    """How a message names the required columns, where a plain list of them would not do."""

    def _groups(self) -> list[tuple[str, ...]]:
        return [(names,) if isinstance(names, str) else names for names in self.required]

    def spelling(self) -> dict[str, str]:
        """Each known name, under its bare form."""
        known = [*self.optional, *(name for names in self._groups() for name in names)]
        return {bare(name): name for name in known}

    def are_in(self, names: Iterable[str]) -> bool:
        present = set(names)
        return all(present.intersection(group) for group in self._groups())

    def __str__(self) -> str:
        return self.described or ", ".join(names[0] for names in self._groups())


@dataclass(frozen=True)
class Row:
    where: str
    """The start of a message about this row, such as `mine.csv, line 3`."""
    cells: Mapping[str, Any]
    """Known columns go by the caller's names, and others by their own. A value is text, which is
    empty where it is missing, or a list or a dict of such values."""

    def text(self, column: str) -> str:
        """The cell without the spaces around it. It is empty if the row has no such cell."""
        return checked_text(self.where, column, self.cells.get(column, ""))

    def filled(self, column: str) -> str:
        """The same, for a cell that may not be empty."""
        text = self.text(column)
        require(text, f"{self.where}: {column} is empty or missing. Fill it in, or delete the row.")
        return text


def bare(name: str) -> str:
    """`Option A`, `optionA` and `OPTION-A` all give `optiona`."""
    return re.sub(r"[\W_]", "", name).lower()


def checked_text(where: str, column: str, value: Any) -> str:
    require(isinstance(value, str), f"{where}: {column} is not text. Write it as one string.")
    require(
        len(value) <= MAX_CELL,
        f"{where}: {column} is over the limit of {MAX_CELL:,} characters. Shorten it.",
    )
    require(
        not re.search("[\x00\ud800-\udfff]", value),
        f"{where}: {column} holds a NUL or half of a character. Type it again.",
    )
    return str(value)


def read_table(path: Path, columns: Columns, name: str | None = None) -> Iterator[Row]:
    """The rows that are not empty, in order.

    `name` stands for the file in messages and gives its format. By default it is the path.
    """
    path, name = Path(path), name or str(path)
    suffix = Path(name).suffix.lower()
    require(path.is_file(), f"{name}: there is no such file. Check the path.")
    require(
        suffix in SUFFIXES,
        f"{name}: tables are read from .csv, .tsv, .jsonl, .json or .parquet files. "
        "Save it as CSV UTF-8.",
    )
    require(
        path.stat().st_size <= MAX_BYTES,
        f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Split it into smaller files.",
    )
    if suffix == ".parquet":
        return _not_empty(record_rows(f"{name}, row", _parquet_records(path, name), columns))
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV UTF-8.") from None
    if suffix in (".csv", ".tsv", ".txt"):
        return _separated_rows(name, text, columns)
    return _not_empty(_rows(_json_objects(name, text, columns), columns))


def record_rows(
    label: str, records: Iterable[Mapping[Any, Any]], columns: Columns
) -> Iterator[Row]:
    """A row for each record, such as those of a data frame. Messages call it `label` 1, 2, ..."""
    numbered = enumerate(records, start=1)
    return _rows(((f"{label} {n}", record.items()) for n, record in numbered), columns)


def _rows(
    records: Iterable[tuple[str, Iterable[tuple[Any, Any]]]], columns: Columns
) -> Iterator[Row]:
    spelling = columns.spelling()
    for where, record in records:
        pairs = list(record)
        names = _names([str(key) for key, _ in pairs], spelling)
        _refuse_repeated(where, names, spelling)
        try:
            cells = {name: _as_text(value) for name, (_, value) in zip(names, pairs, strict=True)}
        except RecursionError:
            raise InputError(f"{where} is nested too deeply. Write flat rows.") from None
        yield Row(where, cells)


def _not_empty(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(row.cells.values()))


def _names(typed: Sequence[str], spelling: Mapping[str, str]) -> list[str]:
    return [spelling.get(bare(name), name.strip()) for name in typed]


def _refuse_repeated(where: str, names: Sequence[str], spelling: Mapping[str, str]) -> None:
    if len(set(names)) < len(names):
        for name in spelling.values():
            require(names.count(name) < 2, f"{where}: {name} appears twice. Keep one.")


class _Object(list[tuple[str, Any]]):
    """A JSON object as its pairs, so that a key that appears twice is noticed."""


_loads = partial(json.loads, parse_int=str, parse_float=str, object_pairs_hook=_Object)


def json_cell(cell: str) -> Any:
    """What a cell holds as JSON, in the form of `Row.cells`, or None if it is not JSON."""
    try:
        return _as_text(_loads(cell))
    except (ValueError, RecursionError):
        return None


def _as_text(value: Any) -> Any:
    if hasattr(value, "tolist"):  # A data frame holds numpy's arrays and scalars.
        value = value.tolist()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, _Object | Mapping):
        return {str(key): _as_text(inner) for key, inner in dict(value).items()}
    if isinstance(value, list | tuple):
        return [_as_text(inner) for inner in value]
    if isinstance(value, bytes):  # It is not text, which `Row.text` says if a caller asks for it.
        return value
    return json.dumps(value) if isinstance(value, bool) else str(value).strip()


def _parquet_records(path: Path, name: str) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(1024):
                yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a whole Parquet file ({error}). Save it again.") from None


def _json_objects(name: str, text: str, columns: Columns) -> Iterator[tuple[str, _Object]]:
    """The first character, and not the file's suffix, tells an array from JSON Lines."""
    fix = f"Write one object per line, or one array of objects, with the keys {columns}."

    def parse(where: str, content: str) -> Any:
        try:
            return _loads(content)
        except (ValueError, RecursionError) as error:
            fault = getattr(error, "msg", error)
            if content is text and hasattr(error, "lineno"):
                where = f"{name}, line {error.lineno}"
            raise InputError(f"{where} is not JSON ({fault}). {fix}") from None

    values: Iterable[tuple[str, Any]]
    if text.lstrip().startswith("["):
        values = ((f"{name}, row {n}", row) for n, row in enumerate(parse(name, text), start=1))
    else:
        lines = ((f"{name}, line {n}", line) for n, line in enumerate(io.StringIO(text), start=1))
        values = ((where, parse(where, line)) for where, line in lines if line.strip())
    for where, value in values:
        require(isinstance(value, _Object), f"{where} is not a JSON object. {fix}")
        yield where, value


def _find_header(name: str, lines: Sequence[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The first line that some separator splits into the required names, and that separator."""
    spelling = columns.spelling()
    for index, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:MAX_CELL]], delimiter=separator, skipinitialspace=True))
            if columns.are_in(names := _names(cells, spelling)):
                _refuse_repeated(f"{name}, line {index + 1}", names, spelling)
                return index, separator, names
    first = next((line.strip() for line in lines if line.strip()), "")
    raise InputError(
        f"{name}: found no header with the columns {columns}. The file starts with "
        f"{first[:80]!r}. Add or correct the header, and save the file as UTF-8."
    )


def _separated_rows(name: str, text: str, columns: Columns) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    header, separator, names = _find_header(name, lines, columns)
    body, spelling = lines[header + 1 :], columns.spelling()
    known = [column for column in names if column in spelling.values()]
    rows = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    if separator == "\t" and not _quotes_pair_up(body):
        # Plain TSV has no quoting, so there a quotation mark is a character like any other.
        rows = csv.reader(body, delimiter=separator, quoting=csv.QUOTE_NONE)
    line = header + 2
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            named = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            repeats_header = all(bare(named[column]) == bare(column) for column in known)
            if any(cells) and not repeats_header:
                last = max(i for i, cell in enumerate(cells) if cell)
                require(
                    any(names[last:]),
                    f"{name}, line {line}: {cells[last][:80]!r} lies beyond the header's last "
                    f"column. Put double quotes around cells that hold {separator!r}.",
                )
                yield Row(f"{name}, line {line}", named)
            line = header + 2 + rows.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: {error}. Close each quoted cell, and write a double quote "
            'inside one as "".'
        ) from None


def _quotes_pair_up(lines: Sequence[str]) -> bool:
    try:
        for _ in csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True):
            pass
    except csv.Error:
        return False
    return True
