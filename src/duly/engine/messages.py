"""An outcome's sentence for the user. It holds no memory text, so erasure has nothing to find in it."""

from collections import Counter
from collections.abc import Sequence

from duly.schema.names import Action
from duly.schema.records import Edit

_VERBS: dict[Action, str] = {
    "created": "saved",
    "superseded": "replaced",
    "updated": "updated",
    "merged": "merged",
    "deleted": "forgot",
    "restored": "restored",
    "promoted": "shared",
    "disabled": "disabled",
    "reinforced": "reinforced",
    "demoted": "lowered the rank of",
}


def count(number: int) -> str:
    return f"{number:,} {'memory' if number == 1 else 'memories'}"


def describe(edits: Sequence[Edit], conflicts: int, nothing: str = "Nothing changed") -> str:
    created = {edit["id"] for edit in edits if edit["action"] == "created"}
    told = (edit for edit in edits if edit["action"] != "updated" or edit["id"] not in created)
    actions = Counter(action for action, _ in {(edit["action"], edit["memory_id"]) for edit in told})
    done = " and ".join(f"{verb} {count(actions[action])}" for action, verb in _VERBS.items() if actions[action])
    sentence = done.capitalize() or nothing
    return f"{sentence}; {count(conflicts)} may be out of date." if conflicts else f"{sentence}."
