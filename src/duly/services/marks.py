"""Marks: keyed hashes that keep corrected, forgotten and erased text from coming back."""

from collections.abc import Sequence

from duly.core.records import Mark, Statement, VersionRecord
from duly.language.fingerprint import fingerprint
from duly.language.words import fold
from duly.services.call import Call


def of_text(call: Call, user_id: str, group: str, text: str) -> str:
    return call.mark("text", user_id, group, *fingerprint(text, fold(user_id)))


def of_id(call: Call, statement_id: str) -> str:
    return call.mark("id", statement_id)


def clean_slate(call: Call, group: str) -> str:
    """Its mark says when a user last had a whole group forgotten."""
    return call.mark("clean slate", group)


def gone(call: Call, statement: Statement) -> Mark:
    key = of_text(call, statement.user_id, statement.group, statement.content)
    return Mark(user_id=statement.user_id, id=key, ids=[statement.id])


def erased(call: Call, statements: Sequence[Statement], versions: Sequence[VersionRecord]) -> list[Mark]:
    groups = {statement.id: statement.group for statement in statements}
    return [
        *(Mark(user_id=statement.user_id, id=of_id(call, statement.id)) for statement in statements),
        *(
            Mark(user_id=v.user_id, id=of_text(call, v.user_id, groups[v.statement_id], v.state["content"]))
            for v in versions
        ),
    ]
