"""Renders the console's pages."""

import difflib
import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _differences(old: str, new: str) -> Iterator[tuple[str, str]]:
    """(tag, text) pieces, word by word."""
    before, after = (re.findall(r"\s*\S+", text) for text in (old, new))
    for kind, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal" and b > a:
            yield "del", "".join(before[a:b])
        if d > c:
            yield ("span" if kind == "equal" else "ins"), "".join(after[c:d])


def _when(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y, %H:%M}"


def _took(span: timedelta) -> str:
    seconds = max(0, span.total_seconds())
    return f"{seconds:.2f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


_PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("pages")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_PAGES.filters.update(
    when=_when, took=_took, number="{:,}".format, readable=lambda data: json.dumps(data, ensure_ascii=False, indent=1)
)
_PAGES.globals.update(
    differences=_differences, query=lambda **given: "?" + urlencode({k: v for k, v in given.items() if v})
)


def _root(here: str) -> str:
    """The way from a page up to the server's root. Links are relative, since a proxy may serve Duly under any path."""
    return "../" * (here.partition("?")[0].count("/") - 1) or "./"


def render(here: str, name: str, status: int = 200, **context: Any) -> Response:
    """Templates write their links from the root. Users' text cannot pose as one, since its quotes are escaped."""
    page = _PAGES.get_template(f"{name}.html").render({"visit": None, **context})
    return HTMLResponse(re.sub(r'(?<= )(href|action|src)="/', rf'\1="{_root(here)}', page), status, HEADERS)


def redirect(here: str, path: str) -> Response:
    return RedirectResponse(_root(here) + path.removeprefix("/"), 303, HEADERS)
