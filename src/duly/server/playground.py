"""The playground: a chat with a scratch user, built from the widget. It never fakes an answer."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from duly.schema import routes as rt
from duly.schema.errors import DulyError, NotFoundError
from duly.schema.inputs import parse
from duly.schema.results import Receipt, Token
from duly.server.session import Admin, Visit

router = APIRouter(prefix="/playground")
USER = "duly-playground"
SYSTEM = "You are a helpful assistant. Follow what the memory says about the user and about how to answer."
SAMPLES = (
    "I eat steak most evenings.",
    "I cook for two.",
    "I am allergic to peanuts.",
    "I live in Leeds.",
    "I prefer window seats on flights.",
)


class _Question(BaseModel):
    prompt: str
    rerun: bool = False
    turns: list[tuple[str, str]]


@router.get("")
def page(visit: Admin) -> Response:
    return visit.page("playground", user_id=USER, model=visit.runtime.model is not None)


@router.post("/turns")
def earlier_turns(visit: Admin) -> list[dict[str, str | None]]:
    """The text of the receipts that a tab names. It keeps only their ids, so that erasure reaches all of it."""
    found = []
    for receipt_id in visit.fields.get("ids", "").split()[:100]:
        with suppress(NotFoundError):
            receipt = visit.do(rt.GET_RECEIPT, id=receipt_id, user_id=USER)
            found.append(
                {"receipt_id": receipt.id, "prompt": receipt.query, "context": receipt.context, "text": receipt.output}
            )
    return found


@router.post("/token")
def token(visit: Admin) -> Token:
    return visit.do(rt.CREATE_TOKEN, user_id=USER)


@router.post("/samples", status_code=204)
def samples(visit: Admin) -> None:
    for content in SAMPLES:
        visit.do(rt.REMEMBER, content=content, user_id=USER, properties=_properties(visit))


def _properties(visit: Visit) -> dict[str, str]:
    return dict.fromkeys(visit.call.config.group("default").property_names, "playground")


@router.post("/ask")
def ask(visit: Admin) -> Response:
    """JSON Lines: the receipt, then the answer piece by piece. `user_N` and `assistant_N` are the turns before."""
    fields = ((name.partition("_")[0], text) for name, text in visit.fields.items())
    turns = [(role, text) for role, text in fields if role in ("user", "assistant")]
    question = parse(_Question, {**visit.fields, "turns": turns})
    scope = {"user_id": USER, "properties": _properties(visit)}
    receipt = visit.do(rt.RECALL, query=question.prompt, history=[text for _, text in question.turns], **scope)
    opening = {"receipt_id": receipt.id, "context": receipt.context}
    if not question.rerun:
        earlier = [{"role": role, "content": text, "context": True} for role, text in question.turns]
        chat = {"messages": [*earlier, {"role": "user", "content": question.prompt}]}
        opening["run_id"] = visit.do(rt.ADD, input={"conversation": chat}, **scope).id
    return StreamingResponse(_answer(visit, receipt, question, opening), media_type="application/x-ndjson")


async def _answer(visit: Visit, receipt: Receipt, question: _Question, opening: dict[str, str]) -> AsyncIterator[str]:
    yield json.dumps(opening) + "\n"
    if not (model := visit.runtime.model):
        return
    answer = ""
    try:
        # Small models overlook a system prompt, so the context goes right beside the question.
        asked = f"{receipt.context}\n\n{question.prompt}".strip()
        async for piece in model.stream(SYSTEM, [*question.turns, ("user", asked)]):
            answer += piece
            yield json.dumps({"text": piece}) + "\n"
        await run_in_threadpool(visit.do, rt.ATTACH, id=receipt.id, output=answer)
    except DulyError as error:
        yield json.dumps({"error": error.detail}) + "\n"
