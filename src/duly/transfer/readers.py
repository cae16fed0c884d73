"""Reads the rows of a file, one at a time, each with its place in the file."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
import ijson

from duly.schema.errors import ValidationError

Line = tuple[str, dict[str, Any] | ValidationError]
"""Where a row stands, and the row or what is wrong with it."""

_HEADER_WITHIN = 20
_JSON = (".json", ".jsonl", ".ndjson")
_WRAPPED = re.compile(r'\s*(?:\[|\{[^{}\[]*"(results|memories)"\s*:\s*\[|\{[ \t]*\r?\n)')


@dataclass(frozen=True)
class Page:
    """What one response of a paged API says about the others."""

    count: int
    has_next: bool


def column_name(name: str) -> str:
    """ "User ID", "user-id" and "userId" all name user_id."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=I[dD]$|At$)", "_", name.strip())).lower()


@contextmanager
def open_text(path: Path) -> Iterator[tuple[TextIO, str]]:
    """The file, and its first characters."""
    try:
        with path.open("rb") as raw:
            if path.suffix.lower() in _JSON:
                encoding: str = json.detect_encoding(raw.read(4))
            else:
                found = charset_normalizer.from_fp(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
                encoding = found.encoding if found else "utf_8"
        with path.open(encoding=encoding.replace("utf_8", "utf-8-sig"), newline="") as file:
            head = file.read(4096)
            file.seek(0)
            yield file, head
    except UnicodeError:
        raise ValidationError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8.") from None
    except OSError as error:
        raise ValidationError(f"{path} cannot be read: {error.strerror}.") from None


def read_rows(path: Path, needed: Collection[str], known: Collection[str] = ()) -> Iterator[Line]:
    """A table's header names one of the `needed` columns, and may name the `known` ones."""
    with open_text(path) as (file, head):
        suffix = path.suffix.lower()
        if suffix in (".csv", ".tsv") or not (head.lstrip().startswith(("{", "[")) or suffix in _JSON):
            yield from _table(file, needed, {*needed, *known})
        elif wrapped := _WRAPPED.match(head):
            yield from _document(file, "item" if "{" not in wrapped[0] else f"{wrapped[1] or 'results'}.item")
        else:
            yield from _lines(file)


def pages(path: Path) -> list[Page]:
    """One for each response in the file: alone, one after another, or in a list."""
    found: list[Page] = []
    count, has_next = 0, False
    with open_text(path) as (file, head), suppress(ijson.JSONError):  # Reading the rows reports it.
        for prefix, event, value in ijson.parse(_Bytes(file), multiple_values=True) if _WRAPPED.match(head) else ():
            if prefix in ("count", "item.count") and event == "number":
                count = int(value)
            elif prefix in ("next", "item.next"):
                has_next = bool(value)
            elif prefix in ("results", "item.results") and event == "start_array":
                found.append(Page(count, has_next))
            elif prefix in ("", "item") and event == "end_map" and found:
                found[-1], count, has_next = Page(count, has_next), 0, False
    return found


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
        for value in ijson.items(_Bytes(file), prefix, use_float=True, multiple_values=True):
            paged = isinstance(value, dict) and isinstance(value.get("results"), list)
            for row in value["results"] if paged else [value]:
                number += 1
                yield f"item {number}", _object(row)
    except ijson.JSONError:
        yield f"item {number + 1}", ValidationError("The JSON is broken here, so the rest cannot be read.")


def _table(file: TextIO, needed: Collection[str], known: set[str]) -> Iterator[Line]:
    """The header is the row that names the most columns, and it shows the separator. A title may name one too."""
    csv.field_size_limit(2**24)
    top = list(islice(file, _HEADER_WITHIN))
    best: tuple[int, int, list[str], str] | None = None
    for at, line in enumerate(top):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [column_name(cell) for cell in cells]
            named = len(known.intersection(header))
            under_title = (
                best and best[0] == 1 and at > best[1] and not "".join(top[best[1] + 1 : at]).strip(",;|\t\r\n ")
            )
            if set(header) & set(needed) and (not best or named > best[0] or under_title):
                best = (named, at, header, separator)
    if best is None:
        raise ValidationError(f"No header row names the column {' or '.join(needed)}.")
    _, at, header, separator = best
    yield from _records(chain(top[at + 1 :], file), header, separator, at + 1)


def _records(file: Iterator[str], header: list[str], separator: str, done: int) -> Iterator[Line]:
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
