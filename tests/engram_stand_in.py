"""A stand-in for hosted Engram's read routes, with its cap of 100 results and no paging."""

import uuid

TOPICS = [
    ("UserKnowledge", False, True, []),
    ("ConversationSummary", True, True, ["conversation_id"]),
    ("Notes", False, True, ["repo"]),
    ("Handbook", False, False, []),
]


def memory(content, topic="UserKnowledge", user_id="alice", **properties):
    return {
        "id": str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{user_id} {content}")),
        "project_id": "p",
        "content": content,
        "topic": topic,
        "group": "default",
        "created_at": "2026-03-01T10:00:00Z",
        "updated_at": "2026-04-02T11:30:00Z",
        **({"user_id": user_id} if user_id else {}),
        **({"properties": properties} if properties else {}),
    }


class Engram:
    def __init__(self, memories, faults=(), has_list=True):
        self.memories, self.faults, self.has_list = memories, list(faults), has_list
        self.requests = []

    def __call__(self, method, path, body, headers):
        self.requests.append((method, path, body))
        if headers["Authorization"] != "Bearer eng_key":
            return 401, {"detail": "unknown key"}
        if self.faults and (status := self.faults.pop(0)):
            return status, {"detail": "try later"}
        if path == "/v1/groups":
            topics = [
                {
                    "topic_name": name,
                    "description": f'About "{name}"',
                    "is_bounded": bounded,
                    "scoping": {"user_scoped": by_user, "scope_properties": keys or None},
                }
                for name, bounded, by_user, keys in TOPICS
            ]
            return {"groups": [{"group_id": "g", "name": "default", "topics": topics}]}
        if path != "/v1/memories/search" and not (path == "/v1/memories/list" and self.has_list):
            return 404, "404 page not found"
        config = body.get("retrieval_config", body)
        if config["limit"] > 100:
            return 422, {"detail": "limit is at most 100"}
        found = [
            m
            for m in self.memories
            if m["topic"] in body["topics"]
            and m.get("user_id", "") == body.get("user_id", "").lower()
            and body.get("properties", {}).items() <= m.get("properties", {}).items()
        ]
        if config.get("retrieval_type") in ("bm25", "vector"):
            asked = set(body["query"].lower().split())
            found.sort(key=lambda m: -len(asked & set(m["content"].lower().split())))
        found = found[: config["limit"]]
        return {"memories": found or None, "total": len(found)}
