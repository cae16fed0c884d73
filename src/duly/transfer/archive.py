"""Duly's own export: a header line, one JSON line for each row of each table, and a closing line."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, TextIO

from pydantic import TypeAdapter

from duly.engine.call import Call
from duly.schema import records as r
from duly.schema.errors import NotFoundError, ValidationError
from duly.store.filters import Where
from duly.store.session import TABLES
from duly.transfer.readers import Line

FORMAT = 1
_LOCAL = {"imported"}  # It says something about this store alone.
HEADER, END = "duly_export", "duly_export_end"

# Statements come before their versions. Credentials and replay records belong to one store, and stay there.
KINDS: dict[str, type[Any]] = {
    table.name.removeprefix("duly_"): kind
    for kind, table in TABLES.items()
    if kind not in (r.KeyRecord, r.IdempotencyRecord)
}
KINDS = {"owners": r.Owner, **KINDS}


@cache
def adapter(table: str) -> TypeAdapter[Any]:
    return TypeAdapter(KINDS[table])


def export(call: Call, out: TextIO, user_id: str | None = None) -> Counter[str]:
    """Write a project, or one user, from one snapshot. Vectors are left out, since an import makes its own."""
    whose: Where = {"user_id": call.user(user_id)} if user_id else {}
    counts: Counter[str] = Counter()
    with call.read() as session:
        [project] = session.projects(id=call.project_id)
        if whose and not (session.owners.first(**whose) or session.receipts.first(**whose)):
            raise NotFoundError(f'Nothing is stored for the user "{user_id}".')
        header = {
            HEADER: FORMAT,
            "ignore_case": project.ignore_case,
            "salt": project.salt,
            "config": project.config,
            "closed": True,
        }
        out.write(json.dumps(header, ensure_ascii=False) + "\n")
        for name, kind in KINDS.items():
            for record in session.rows(kind).scan(**whose):
                out.write(f'{{"table":"{name}","row":{adapter(name).dump_json(record, exclude=_LOCAL).decode()}}}\n')
                counts[name] += 1
    out.write(json.dumps({END: True}) + "\n")
    return counts


def rows(lines: Iterator[Line]) -> Iterator[Line]:
    """The lines after the header, and a fault if the closing line that it promises is missing."""
    header = next(lines)[1]
    ended = isinstance(header, dict) and not header.get("closed")
    for place, row in lines:
        if isinstance(row, dict) and END in row:
            ended = True
        else:
            yield place, row
    if not ended:
        yield "at its end", ValidationError("The export is cut short; import a whole copy, to add what is missing.")
