"""The quality tasks. Each takes a system and returns named figures."""

import random
import re
from statistics import mean
from uuid import uuid4

from benchmarks import datasets


def percent(values):
    return 100 * mean(values)


def corrections(system, cases, field="correction"):
    """`field` is where the user's words are sent: in `correction` or in `comment`."""
    retired, caught, offers, harmed, doubted, found = [], [], [], [], [], []
    for case in cases:
        user = uuid4().hex
        ids = [system.store(user, memory) for memory in case["memories"]]
        stale = {ids[at] for at in case["retire"]}
        system.expect([case["memories"][at] for at in case["retire"]])
        result = system.correct(user, case["query"], case["correction"], case.get("output"), field)
        retired += [key in result.retired for key in stale]
        caught += [key in result.retired | result.offered for key in stale]
        offers.append(len(result.offered))
        harmed.append(bool(result.retired - stale))
        doubted.append(bool(result.offered - stale))
        if case.get("next_query") and case["kind"] != "negation":
            found.append(any(key in result.created for key, _ in system.search(user, case["next_query"], 2)))
    return {
        "stale memory retired at once, %": percent(retired),
        "retired or offered, %": percent(caught),
        "offers a case": mean(offers),
        "cases with a true memory retired, %": percent(harmed),
        "cases with a true memory doubted, %": percent(doubted),
        **({"correction in the next top two, %": percent(found)} if found else {}),
    }


def venting(system, cases):
    """Comments that only vent, or ask for something this once."""
    wrote = []
    for case in cases:
        user = uuid4().hex
        for memory in case["memories"]:
            system.store(user, memory)
        result = system.correct(user, case["query"], case["correction"], case.get("output"), "comment")
        wrote.append(bool(result.created or result.retired))
    return {"wrote something, %": percent(wrote)}


def agreement(system, cases):
    """The fault was the answer's, so every memory stays true."""
    results = []
    for case in cases:
        user = uuid4().hex
        for memory in case["memories"]:
            system.store(user, memory)
        results.append(system.correct(user, case["query"], case["correction"]))
    return {
        "cases with a true memory retired, %": percent(bool(result.retired) for result in results),
        "offers a case": mean(len(result.offered) for result in results),
    }


def locomo(system, data):
    recalls = []
    for turns, questions in datasets.locomo(data):
        user = uuid4().hex
        ids = {key: system.store(user, text) for key, text in turns.items()}
        for question, evidence in questions:
            found = {key for key, _ in system.search(user, question, 10)}
            recalls.append(mean(ids[key] in found for key in evidence))
    return {"recall@10": percent(recalls)}


def memora_changes(system, data):
    """Replays preferences that are added, changed and withdrawn in chat. An item counts as retired when the
    memories that name it are."""
    hits, harmed = [], []
    for timeline in datasets.memora(data, training=False):
        user, state = uuid4().hex, {}
        for chat in datasets.preference_chats(timeline):
            if not (turns := datasets.user_turns(chat, flagged=True)):
                continue
            target, key = datasets.preference_keys(chat)
            naming, stale = state.pop(target, (None, set()))
            result = system.say(user, turns)
            if naming is not None:  # An item that was never stored counts as a miss.
                hits.append(bool(naming) and naming <= result.retired)
            harmed.append(any(ids & result.retired for _, ids in state.values()))
            if key:
                item = chat["operation_details"]["item"]
                best = next((found for found, _ in system.search(user, item, 100) if found in result.created), None)
                state[key] = ({best} - {None}, result.created - stale)
    return {"target retired, %": percent(hits), "statements that retired a true memory, %": percent(harmed)}


def stored(system, messages):
    """Each entry is the turns of one chat, said by a new user."""
    return {"stored, %": percent(bool(system.say(uuid4().hex, turns).created) for turns in messages)}


def compatible(system, speakers):
    """One speaker's sentences are taken to be compatible."""
    kept, harmed = [], []
    for sentences in speakers:
        user = uuid4().hex
        for result in (system.say(user, [sentence]) for sentence in sentences):
            kept.append(bool(result.created))
            harmed.append(bool(result.retired))
    return {"stored, %": percent(kept), "statements that retired a true memory, %": percent(harmed)}


def prefeval(system, data):
    """Each user has two preferences on each of ten topics, or one on each of twenty."""
    topics = datasets.prefeval(data)
    each = max(1, 20 // len(topics))
    hits = []
    for start in range(0, min(map(len, topics)) - each + 1, each):
        user = uuid4().hex
        held = [
            (pair, system.store(user, pair["preference"])) for topic in topics for pair in topic[start : start + each]
        ]
        hits += [key in dict(system.search(user, pair["question"], 3)) for pair, key in held]
    return {"recall@3": percent(hits)}


def pahf(system, data, every=1):
    """Learn, test, learn again after half of each user's contexts have drifted, and test again."""
    names = [f"{age}_scenarios_{part}" for age in ("original", "evolved") for part in "AB"]
    learn, test, relearn, retest = (datasets.pahf(data, name) for name in names)
    users = {name: uuid4().hex for name in sorted({scenario["user"] for scenario in learn})[::every]}
    drifted = set()
    for name in users:
        contexts = sorted({scenario["context"] for scenario in learn if scenario["user"] == name})
        drifted |= {(name, context) for context in random.Random(name).sample(contexts, len(contexts) // 2)}

    def after_drift(old, new):
        return [b if (a["user"], a["context"]) in drifted else a for a, b in zip(old, new, strict=True)]

    def phase(scenarios, *, feedback):
        right = []
        for scenario in (scenario for scenario in scenarios if scenario["user"] in users):
            user, placing = users[scenario["user"]], scenario["user_intent_location"] != "pick-up"
            wanted = scenario["user_intent_location" if placing else "user_intent_object"]
            options = [o for o in scenario["scene_objects"] if not placing or o != scenario["user_intent_object"]]
            right.append(_choose(options, [text for _, text in system.search(user, scenario["task"], 3)]) == wanted)
            if feedback and not right[-1]:
                system.correct(user, scenario["task"], f"No, I prefer {wanted}.")
        return percent(right)

    phase(learn, feedback=True)
    before = phase(test, feedback=False)
    phase(after_drift(learn, relearn), feedback=True)
    return {"right before drift, %": before, "right after drift, %": phase(after_drift(test, retest), feedback=False)}


def _choose(options, recalled):
    """The option that shares most words with the best recalled memory that shares any."""
    for text in recalled:
        said = set(re.findall(r"\w+", text.splitlines()[-1].lower())) - {"no", "i", "prefer"}
        shares = [len(said & set(words)) / len(words) for words in (re.findall(r"\w+", o.lower()) for o in options)]
        if max(shares, default=0) > 0:
            return options[shares.index(max(shares))]
    return None
