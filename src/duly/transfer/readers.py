"""Reads the rows of a file, one at a time, each with its place in the file."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import ijson

from duly.schema.errors import ValidationError

Line = tuple[str, dict[str, Any] | ValidationError]
"""Where a row stands, and the row or what is wrong with it."""

CONTENT = ("content", "memory", "text")
_HEADER_WITHIN = 20
_WRAPPED = re.compile(r'\s*(?:\[|\{[^{}\[]*"(results|memories)"\s*:\s*\[|\{[ \t]*\r?\n)')


def column_name(name: str) -> str:
    """ "User ID", "user-id" and "userId" all name user_id."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=I[dD]$|At$)", "_", name.strip())).lower()


def read_rows(path: Path, columns: tuple[str, ...] = CONTENT) -> Iterator[Line]:
    """A table's header is known by naming one of `columns`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            head = file.read(4096)
            file.seek(0)
            suffix, opens_as_json = path.suffix.lower(), head.lstrip().startswith(("{", "["))
            if suffix in (".csv", ".tsv") or not (opens_as_json or suffix in (".json", ".jsonl", ".ndjson")):
                yield from _table(file, columns)
            elif wrapped := _WRAPPED.match(head):
                yield from _document(file, "item" if "{" not in wrapped[0] else f"{wrapped[1] or 'results'}.item")
            else:
                yield from _lines(file)
    except UnicodeDecodeError:
        raise ValidationError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise ValidationError(f"{path} cannot be read: {error.strerror}.") from None


def _object(value: object) -> dict[str, Any] | ValidationError:
    return value if isinstance(value, dict) else ValidationError("It is not a JSON object.")


def _lines(file: TextIO) -> Iterator[Line]:
    for number, line in enumerate(file, 1):
        if line.strip():
            try:
                yield f"line {number}", _object(json.loads(line))
            except (ValueError, RecursionError):
                yield f"line {number}", ValidationError("It is not valid JSON.")


class _Bytes:
    """ijson reads bytes, and does not take a BOM."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        return self._file.read(size // 4).encode()


def _document(file: TextIO, prefix: str) -> Iterator[Line]:
    number = 0
    try:
        for number, value in enumerate(ijson.items(_Bytes(file), prefix, use_float=True), 1):
            yield f"item {number}", _object(value)
    except ijson.JSONError:
        yield f"item {number + 1}", ValidationError("The JSON is broken here, so the rest cannot be read.")


def _table(file: TextIO, columns: tuple[str, ...]) -> Iterator[Line]:
    """The header is the first row that names a content column, and it shows the separator."""
    csv.field_size_limit(2**24)
    for above, line in enumerate(islice(file, _HEADER_WITHIN)):
        for separator in ",;\t|":
            header = [
                column_name(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ]
            if set(header) & set(columns):
                yield from _records(file, header, separator, above + 1)
                return
    raise ValidationError(f"No header row names the column {' or '.join(columns)}.")


def _records(file: TextIO, header: list[str], separator: str, done: int) -> Iterator[Line]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValidationError(f'The header names the column "{twice[0]}" twice.')
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = f"line {done + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            yield place, ValidationError("Its quotes do not match, so the lines that they span were not read.")
            continue
        if any(cells[len(header) :]):
            yield place, ValidationError(f'It has more cells than the header; quote a cell that holds "{separator}".')
        elif any(cells) and [column_name(cell) for cell in cells] != header:
            yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
