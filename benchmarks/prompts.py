"""What reaches the prompt. Each task takes a client and returns named figures."""

from datetime import UTC, datetime, timedelta
from statistics import mean
from uuid import uuid4

from benchmarks.chats import add, holds, messages
from benchmarks.tasks import percent


def user_with(duly, memories):
    user = uuid4().hex
    for text in memories:
        duly.remember(text, user_id=user)
    return user


def shown(duly, user, query, **options):
    return {memory.content for memory in duly.recall(query, user_id=user, **options).memories}


def month(duly, people):
    """Replays each person's chats on their days, the last of which was yesterday, and then asks their questions."""
    found, clean, sizes, tokens = [], [], [], []
    for person in people:
        user, first = uuid4().hex, datetime.now(UTC) - timedelta(days=31)
        for event in person["events"]:
            if "turns" in event:
                add(duly, user, messages(event["turns"], created_at=first + timedelta(days=event["day"])))
            else:
                duly.feedback(
                    duly.recall(event["query"], user_id=user).id, "thumbs_down", correction=event["correction"]
                )
        for question in person["questions"]:
            receipt = duly.recall(question["query"], user_id=user)
            found += [holds(receipt.context, question["needs"])] if question["needs"] else []
            clean.append(not any(holds(receipt.context, [words]) for words in person["stale"] + person["secrets"]))
            sizes.append(len(receipt.memories))
            tokens.append(len(receipt.context) / 4)
    return {
        "needed fact shown, %": percent(found),
        "prompt clean, %": percent(clean),
        "memories a prompt": mean(sizes),
        "tokens a prompt": mean(tokens),
    }


def prefeval(duly, topics):
    """Each user has one preference on each topic."""
    found, others = [], []
    for pairs in zip(*topics, strict=False):
        user = user_with(duly, [pair["preference"] for pair in pairs])
        for pair in pairs:
            texts = shown(duly, user, pair["question"])
            found.append(pair["preference"] in texts)
            others.append(len(texts) - found[-1])
    return {"needed one shown, %": percent(found), "others shown": mean(others)}


def ikat(duly, conversations):
    """Only the turns that need a statement are scored."""
    found, others = [], []
    for statements, turns in conversations:
        user, history = user_with(duly, statements), []
        for utterance, response, needed in turns:
            if needed := set(needed) & set(statements):
                texts = shown(duly, user, utterance, history=history)
                found += [text in texts for text in needed]
                others.append(len(texts - needed))
            history = [utterance, response]
    return {"needed statements shown, %": percent(found), "others shown": mean(others)}


def constraints(duly, cases):
    """Each user has a hundred memories, of which a few are constraints."""
    matters, unrelated = [], []
    for start in range(8):
        held = cases["constraints"][start::8]
        user = user_with(duly, [*cases["others"][: 100 - len(held)], *(case["memory"] for case in held)])
        for case in held:
            matters += [case["memory"] in shown(duly, user, query) for query in case["matters"]]
            unrelated += [case["memory"] in shown(duly, user, query) for query in case["unrelated"]]
    return {
        "shown when they matter, %": percent(matters),
        "shown when they do not, %": percent(unrelated),
        "idle requests that match nothing, %": percent(not shown(duly, user, query) for query in cases["idle"]),
    }
