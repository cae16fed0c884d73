"""The versions of a memory, or of all that a user has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from duly.core import results as r
from duly.core.errors import ValidationError
from duly.core.records import Statement, VersionRecord
from duly.core.requests.base import ForUser
from duly.core.requests.memories import OneMemory
from duly.services import present
from duly.services.call import Call
from duly.services.lookup import find, lineage
from duly.store.session import Session


def history(call: Call, request: OneMemory) -> r.History:
    statements = find(call, [request.id], request.user_id, request.group)[request.id]
    with call.read() as session:
        related = statements if statements[0].parent_id else lineage(session, statements, successors=True)
        return r.History(versions=_versions(call, session, related))


def export_user(call: Call, request: ForUser) -> r.Export:
    if not (user_id := call.user(request.user_id)):
        raise ValidationError("user_id is required.")
    with call.read() as session:
        statements = [s for s in session.statements.find(order=("created_at",), user_id=user_id) if call.sees(s)]
        memories = [present.memory(call, parts) for parts in present.by_memory(statements).values()]
        return r.Export(memories=memories, versions=_versions(call, session, statements))


def _versions(call: Call, session: Session, statements: Sequence[Statement]) -> list[r.Version]:
    known = {statement.id: statement for statement in statements}
    versions: list[r.Version] = []
    bounded: dict[str, list[VersionRecord]] = defaultdict(list)
    for record in sorted(session.versions.among("statement_id", known), key=lambda v: (v.created_at, v.version)):
        then = replace(known[record.statement_id], **record.state)
        if call.sees(then) and then.parent_id:
            bounded[then.parent_id].append(record)
        elif call.sees(then):
            versions.append(_version(record, then))
    return versions + [version for records in bounded.values() for version in _bounded_versions(records, known)]


def _bounded_versions(records: Sequence[VersionRecord], parts: dict[str, Statement]) -> list[r.Version]:
    """The whole memory after each commit that touched one of its parts."""
    then: dict[str, Statement] = {}
    versions: dict[object, r.Version] = {}
    for number, record in enumerate(records, 1):
        then[record.statement_id] = replace(parts[record.statement_id], **record.state, updated_at=record.created_at)
        shown = present.shown_parts(list(then.values()))
        whole = replace(shown[0], content="\n".join(part.content for part in shown), superseded_by=None)
        first = record.created_at == records[0].created_at
        action = "created" if first else "updated" if whole.status == "active" else record.action
        versions[record.created_at] = _version(replace(record, version=number, action=action), whole)
    return list(versions.values())


def _version(record: VersionRecord, statement: Statement) -> r.Version:
    return r.Version(
        memory_id=statement.memory_id,
        version=record.version,
        action=record.action,
        content=statement.content,
        status=statement.status,
        pinned=statement.pinned,
        superseded_by=statement.superseded_by,
        source=r.Source.model_validate(record.source),
        created_at=record.created_at,
    )
