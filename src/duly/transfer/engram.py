"""Reads a project out of Weaviate Engram, which lists 100 memories at most and has no paging.

It only reads. Each finished slice is appended to the output and noted in a journal, so it can be resumed.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx2
import tenacity
import tomli_w

from duly.schema.errors import AuthError, DulyError, UnavailableError, ValidationError
from duly.schema.records import now
from duly.text.words import is_content, words
from duly.transfer.readers import read_rows

CAP = 100
MEMORIES, GROUPS, JOURNAL = "memories.jsonl", "groups.toml", "progress.jsonl"
_TRIES = 8
_PATIENCE = 40  # Searches in a row that find nothing new, before a slice is given up.
_MAX_SEARCHES = 4000


class Refused(DulyError):
    """Engram answered with a 4xx status."""


class _Passing(UnavailableError):
    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(f"Engram kept failing ({cause}); run the same command again to resume.")
        self.retry_after = int(retry_after) if retry_after.isdecimal() else 0


class EngramReader:
    def __init__(self, url: str, key: str, pause: float) -> None:
        self._http = httpx2.Client(
            base_url=url.rstrip("/").removesuffix("/v1"), headers={"Authorization": f"Bearer {key}"}, timeout=60
        )
        self._backing_off = tenacity.wait_exponential_jitter(pause, jitter=pause)
        self._has_list = True

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        def wait(state: tenacity.RetryCallState) -> float:
            asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
            return min(120, max(self._backing_off(state), asked))

        passing, stop = tenacity.retry_if_exception_type(_Passing), tenacity.stop_after_attempt(_TRIES)
        return tenacity.Retrying(retry=passing, wait=wait, stop=stop, reraise=True)(self._try, method, path, body)

    def _try(self, method: str, path: str, body: dict[str, Any] | None) -> Any:
        try:
            response = self._http.request(method, path, json=body)
            if response.is_success:
                return response.json()
        except (httpx2.RequestError, ValueError) as error:
            raise _Passing(type(error).__name__) from None
        status = response.status_code
        if status == 401:
            raise AuthError("Engram refused the key.")
        if status != 429 and status < 500:
            raise Refused(f"Engram answered {status}: {' '.join(response.text.split())[:200]}", status)
        raise _Passing(f"status {status}", response.headers.get("Retry-After", ""))

    def groups(self) -> list[dict[str, Any]]:
        return list(self._send("GET", "/v1/groups")["groups"] or [])

    def search(self, scope: Mapping[str, Any], query: str, kind: str) -> list[dict[str, Any]]:
        body = {**scope, "query": query, "retrieval_config": {"retrieval_type": kind, "limit": CAP}}
        return list(self._send("POST", "/v1/memories/search", body)["memories"] or [])

    def page(self, scope: Mapping[str, Any]) -> Sequence[dict[str, Any]]:
        if self._has_list:
            try:
                return list(self._send("POST", "/v1/memories/list", {**scope, "limit": CAP})["memories"] or [])
            except Refused as refusal:
                if refusal.status not in (404, 405):
                    raise
                self._has_list = False
        return self.search(scope, "*", "fetch")


@dataclass
class Summary:
    memories: int = 0
    read_earlier: int = 0  # Slices that an earlier run into the same folder finished.
    unproven: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


def groups_as_toml(groups: Sequence[Mapping[str, Any]]) -> str:
    """Duly's own topics are added to the default group, for feedback, but take nothing from extraction."""
    out: dict[str, Any] = {}
    for group in groups:
        topics = {topic["topic_name"]: _topic(topic) for topic in group["topics"] or []}
        if group["name"] == "default":
            style = {"description": "How the user wants every answer written.", "always": True, "extract": False}
            topics.setdefault("ResponseStyle", style)
            topics.setdefault("UserProfile", {"bounded": True, "always": True, "extract": False})
            topics.setdefault("Lessons", {"user_scoped": False, "gated": True})
            topics.setdefault("Policies", {"user_scoped": False, "protected": True, "always": True})
        if topics:
            out[group["name"]] = {"topics": topics}
    return tomli_w.dumps({"groups": out})


def _topic(topic: Mapping[str, Any]) -> dict[str, Any]:
    description, bounded = topic.get("description") or "", bool(topic.get("is_bounded"))
    return {
        "description": description,
        "user_scoped": bool(topic["scoping"]["user_scoped"]),
        "properties": topic["scoping"].get("scope_properties") or [],
        "bounded": bounded,
        "summary": bounded and bool(re.search("summar|history", f"{topic['topic_name']} {description}".lower())),
    }


def export(
    reader: EngramReader,
    folder: Path,
    users: Sequence[str],
    values: Mapping[str, Sequence[str]],
    advance: Callable[[int, int], None],
) -> Summary:
    """`values` lists known values of scope properties, by which a full slice is split."""
    groups = reader.groups()
    users = list({user.lower(): user for user in reversed(users)}.values())[::-1]
    topics = [
        (group["name"], topic["topic_name"], _topic(topic)) for group in groups for topic in group["topics"] or []
    ]
    if not users and any(topic["user_scoped"] for _, _, topic in topics):
        raise ValidationError("Engram cannot list its users; copy their ids from its console into --users-file.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / GROUPS).write_text(groups_as_toml(groups), "utf-8")
    slices = [
        ({"group": group, "topics": [name], **({"user_id": user} if user else {})}, topic["properties"])
        for group, name, topic in topics
        for user in (users if topic["user_scoped"] else [""])
    ]
    known = {memory["id"] for memory in _complete_lines(folder / MEMORIES)}
    done = {entry["slice"] for entry in _complete_lines(folder / JOURNAL)}
    summary = Summary()
    with (
        (folder / MEMORIES).open("a", encoding="utf-8") as out,
        (folder / JOURNAL).open("a", encoding="utf-8") as journal,
    ):
        for number, (scope, keys) in enumerate(slices):
            advance(number, len(slices))
            label = _label(scope["group"], scope["topics"][0], scope.get("user_id", ""))
            if label.lower() in done:
                summary.read_earlier += 1
                continue
            harvest, began = _Harvest(reader, values), now()
            try:
                harvest.gather(scope, keys)
            except Refused as refusal:
                summary.refused.append(f"{label}: {refusal.detail}")
            out.writelines(
                json.dumps(m, ensure_ascii=False) + "\n" for key, m in harvest.found.items() if key not in known
            )
            out.flush()
            known.update(harvest.found)
            # Only a proven slice counts as done, so that a rerun with more property values tries the rest again.
            if harvest.full:
                summary.unproven.append(f"{label} ({len(harvest.found):,} found)")
            elif harvest.listed:
                print(json.dumps({"slice": label.lower(), "at": began.isoformat()}), file=journal, flush=True)
    summary.memories = len(known)
    return summary


def _label(group: str, topic: str, user_id: str) -> str:
    return f"{group}/{topic}" + (f", user {user_id}" if user_id else "")


def slice_name(group: str, topic: str, user_id: str) -> str:
    return _label(group, topic, user_id).lower()


def read_whole(folder: Path) -> dict[str, datetime]:
    """The slices of an export that are proven complete, and when each was read."""
    journal = folder / JOURNAL
    entries = (row for _, row in read_rows(journal, ()) if isinstance(row, dict)) if journal.exists() else ()
    return {entry["slice"]: datetime.fromisoformat(entry["at"]) for entry in entries if "at" in entry}


def _complete_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Reads what an earlier run wrote, and cuts off a line that it did not finish."""
    if path.exists():
        with path.open("r+b") as file:
            while (line := file.readline()).endswith(b"\n"):
                yield json.loads(line)
            file.truncate(file.tell() - len(line))


class _Harvest:
    """All that can be found of one group, topic and user."""

    def __init__(self, reader: EngramReader, given: Mapping[str, Sequence[str]]) -> None:
        self._reader = reader
        self._given = given
        self.found: dict[str, dict[str, Any]] = {}
        self.full = self.listed = False

    def _take(self, memories: Sequence[dict[str, Any]]) -> int:
        before = len(self.found)
        self.found.update((m["id"], {key: v for key, v in m.items() if key != "score"}) for m in memories)
        return len(self.found) - before

    def gather(self, scope: dict[str, Any], keys: Sequence[str]) -> None:
        """A split never proves a full slice, since a value that nobody named may be missing."""
        page = self._reader.page(scope)
        self._take(page)
        self.listed = True
        if len(page) < CAP:
            return
        self.full = True
        self._probe(scope)
        if keys:
            seen = {(memory.get("properties") or {}).get(keys[0]) for memory in self.found.values()}
            for value in sorted({*self._given.get(keys[0], ()), *filter(None, seen)}):
                self.gather({**scope, "properties": {**scope.get("properties", {}), keys[0]: value}}, keys[1:])

    def _probe(self, scope: dict[str, Any]) -> None:
        """Search with the words and texts found so far, for as long as that turns up more."""
        asked: set[str] = set()
        idle = 0
        while idle < _PATIENCE and len(asked) < _MAX_SEARCHES:
            texts = [memory["content"] for memory in reversed(self.found.values())]
            counts = Counter(word for text in texts for word in set(words(text)) if is_content(word))
            terms = [word for word, _ in counts.most_common() if word not in asked][:10]
            probes = [*((word, "bm25") for word in terms), *[(t, "vector") for t in texts if t not in asked][:10]]
            if not probes:
                return
            for query, kind in probes:
                asked.add(query)
                idle = 0 if self._take(self._reader.search(scope, query[:2000], kind)) else idle + 1
