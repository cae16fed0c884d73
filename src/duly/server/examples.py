"""A body for each route that works as it stands, for `/docs` and the HTTP reference."""

from typing import Any

from duly.schema import routes as rt

_MIRA = {"user_id": "mira"}
_ITEM = {"namespace": ["notes", "mira"], "key": "trip"}
_CHAT = [{"role": "user", "content": "I am allergic to peanuts."}, {"role": "assistant", "content": "Noted."}]

BODIES: dict[rt.Route[Any, Any], dict[str, Any]] = {
    rt.REMEMBER: {**_MIRA, "content": "I live in Lisbon."},
    rt.RECALL: {**_MIRA, "query": "Where do I live?"},
    rt.FEEDBACK: {**_MIRA, "signal": "thumbs_down", "correction": "I moved to Porto."},
    rt.FORGET: {**_MIRA, "provenance": {"source": "old-crm"}},
    rt.ADD: {**_MIRA, "input": {"conversation": {"messages": _CHAT}}},
    rt.SEARCH: {**_MIRA, "query": "home town", "retrieval_config": {"retrieval_type": "hybrid", "limit": 5}},
    rt.LIST_MEMORIES: _MIRA,
    rt.UPDATE_MEMORY: {"pinned": True},
    rt.ATTACH: {"output": "You live in Lisbon."},
    rt.CONFIRM: {"retire": []},
    rt.ATTACH_EVALUATION: {"version": 1, "cases": 20, "improved": 3, "regressed": 0},
    rt.SET_WEBHOOK: {"url": "http://127.0.0.1:9000/reviews"},
    rt.REPLAY: {**_MIRA, "query": "Where do I live?"},
    rt.PUT_ITEM: {**_ITEM, "value": {"city": "Porto"}},
    rt.DELETE_ITEM: _ITEM,
    rt.SEARCH_ITEMS: {"namespace": ["notes"]},
    rt.CREATE_KEY: {"role": "app", "name": "web"},
    rt.ROTATE_KEY: {"grace_seconds": 3600},
    rt.CREATE_TOKEN: _MIRA,
}
