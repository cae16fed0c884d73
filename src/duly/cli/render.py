"""Prints results. Users' text is printed as text: never as markup, never with control characters."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

from duly.schema import results as r

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def clean(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else _CONTROL.sub("�", str(value))


def say(text: str) -> None:
    print(clean(text))


def as_json(result: BaseModel) -> None:
    print(result.model_dump_json(indent=2))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Ids are never wrapped, so that they can be copied."""
    columns = [Column(name, no_wrap=name.lower().endswith("id"), overflow="fold") for name in headers]
    shown = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        shown.add_row(*(Text(clean(cell)) for cell in row))
    if shown.row_count:
        console = Console()
        console.width = max(console.width, 100) if console.is_terminal else 160
        console.print(shown)
    elif empty:
        say(empty)


def outcome(result: r.Outcome, json: bool) -> None:
    if json:
        return as_json(result)
    say(result.message)
    rows = [(c.action, c.memory.content if c.memory else "(erased)", c.memory_id) for c in result.changes]
    table(("Change", "Memory", "Id"), [*rows, *(("outdated?", m.content, m.id) for m in result.conflicts)])
    if result.question:
        say(result.question)
    if result.chips:
        say(f"Answer with --correction TEXT, or with --chip {' | '.join(chip.name for chip in result.chips)}")
    if result.conflicts:
        say(f"Settle it with: duly confirm {result.id} --retire ID (or no --retire, to keep them)")
    say(f"Outcome {result.id} ({result.status})")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function that takes how much is done, and of how much."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
