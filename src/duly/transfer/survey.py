"""A first look through foreign files, for what no single row can show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from duly.engine.call import Call
from duly.schema.errors import ValidationError
from duly.transfer import dates, foreign
from duly.transfer.readers import Line, column_name, pages


@dataclass
class Survey:
    rows: int = 0
    orders: set[dates.Order] = field(default_factory=set)
    agents: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # mem0's, for each user.


def survey(lines: Iterable[Line], default_user: str | None) -> Survey:
    found = Survey()
    for _, row in lines:
        found.rows += 1
        if isinstance(row, dict):
            named = {column_name(key): value for key, value in row.items()}
            found.orders.update(filter(None, (dates.order_shown_by(named.get(name)) for name in dates.COLUMNS)))
            if named.get("agent_id"):
                user_id = next(filter(None, map(named.get, foreign.USER)), default_user or "")
                found.agents[str(user_id)].add(str(named["agent_id"]))
    return found


def missing_pages(paths: Sequence[Path], rows: int) -> str | None:
    """mem0 returns its memories a page at a time."""
    found = [page for path in paths for page in pages(path)]
    expected = max((page.count for page in found), default=0)
    if rows < expected:
        return f"It has {rows:,} of the {expected:,} memories that it counts; import all the pages together."
    if found and all(page.has_next for page in found):
        return "It links to a next page; import all the pages together."
    return None


def check_agents(call: Call, agents: dict[str, set[str]]) -> None:
    """mem0 keeps each agent's memories apart. Those that an earlier import brought count too."""
    with call.peek() as session:
        for user_id, names in agents.items():
            stored = session.memories.columns("provenance", user_id=call.user(user_id or None))
            names = names | {provenance["agent_id"] for [provenance] in stored if "agent_id" in provenance}
            if len(names) > 1:
                raise ValidationError(
                    f"One user has memories of several agents ({', '.join(sorted(names)[:5])}), and each agent would "
                    'recall them all. Set properties = ["agent_id"] on the topic, or give --merge-agents.'
                )
