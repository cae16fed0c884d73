"""Reads the public sets, in their authors' own formats."""

import json
import tarfile
from collections import defaultdict
from pathlib import Path

HELD_OUT = Path(__file__).with_name("data") / "held-out.jsonl"
AGREEMENT = HELD_OUT.with_name("agreement.jsonl")
HARD, TUNING, LANGUAGES, VENTING, CHATS, BORROWED, MONTH = (
    HELD_OUT.with_name(f"{name}.jsonl")
    for name in ("hard", "tuning", "languages", "venting", "chats", "borrowed", "month")
)
# Only the totals of these are ever looked at. A set whose errors have been read is no longer unseen.
UNSEEN, UNSEEN_CHATS, UNSEEN_BORROWED = (
    HELD_OUT.with_name(f"{name}.jsonl") for name in ("unseen", "unseen-chats", "unseen-borrowed")
)
CONSTRAINTS = HELD_OUT.with_name("constraints.json")
# Training reads these personas, so the benchmark leaves them out.
MEMORA_TRAINING = ("academic_researcher", "content_writer", "financial_analyst")


def read_json(path):
    return json.loads(path.read_text("utf-8-sig"))


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def locomo(data):
    """For each conversation: its turns by id, and its questions with the ids of their evidence."""
    for sample in read_json(data / "locomo" / "locomo10.json"):
        sessions = (value for value in sample["conversation"].values() if isinstance(value, list))
        turns = {turn["dia_id"]: f"{turn['speaker']}: {turn['text']}" for session in sessions for turn in session}
        questions = [(item["question"], set(item["evidence"]) & set(turns)) for item in sample["qa"]]
        yield turns, [(question, evidence) for question, evidence in questions if evidence]


def personas(data):
    """Each speaker's sentences about themselves."""
    splits = read_json(data / "locomo" / "msc_personas_all.json").values()
    return [pair[speaker] for split in splits for pair in split for speaker in ("Speaker 1", "Speaker 2")]


def prefeval(data):
    """For each topic, its preferences with their questions."""
    return [read_json(path) for path in sorted((data / "prefeval" / "explicit_preference").glob("*.json"))]


def small_talk(data, split):
    intents = set(read_json(data / "clinc150" / "domains.json")["small_talk"])
    return [text for text, intent in read_json(data / "clinc150" / "data_full.json")[split] if intent in intents]


def errands(data):
    """One-off requests of CLINC's `train` split, from the domains in which people say nothing lasting."""
    domains = read_json(data / "clinc150" / "domains.json")
    intents = {intent for name in domains.keys() - {"small_talk", "meta"} for intent in domains[name]}
    return [text for text, intent in read_json(data / "clinc150" / "data_full.json")["train"] if intent in intents]


def orders(data, split):
    """Taskmaster's coffee orders. The first half is `train`."""
    lines = (data / "taskmaster" / "orders.txt").read_text("utf-8-sig").splitlines()
    return lines[: len(lines) // 2] if split == "train" else lines[len(lines) // 2 :]


def memora(data, *, training):
    """The chats of each persona and period, in order."""
    timelines = defaultdict(list)
    with tarfile.open(data / "memora" / "data.tar.gz") as archive:
        for member in archive:
            parts = Path(member.name).parts
            if member.isfile() and parts[-2:-1] == ("conversations",) and (parts[-3] in MEMORA_TRAINING) == training:
                timelines[parts[-4:-2]].append(json.load(archive.extractfile(member)))
    return [sorted(chats, key=lambda chat: chat["session_id"]) for _, chats in sorted(timelines.items())]


def user_turns(chat, *, flagged=False):
    turns = (turn for turn in chat["conversation"] if turn["speaker"] == "user_agent")
    return [turn["message"] for turn in turns if turn["share_memory"] or not flagged]


def preference_chats(timeline):
    return [chat for chat in timeline if chat["session_type"] == "preference" and "item" in chat["operation_details"]]


def preference_keys(chat):
    """The item that a Memora chat retires, if any, and the one that it sets, if any."""
    details, operation = chat["operation_details"], chat["operation"]
    key = (details["subcategory"], details["item"])
    target = (details["subcategory"], details.get("old_item") or details["item"])
    return (None if operation == "add" else target), (None if operation == "delete" else key)


def pahf(data, name):
    return read_json(data / "pahf" / "scenarios" / f"{name}.json")


def msc_turns(data):
    """Each turn of people's chats, after the turn before it, and whether it holds a fact."""
    for chat in read_lines(data / "msc" / "valid.jsonl"):
        texts = ["", *(turn["text"] for turn in chat["dialog"])]
        yield from (
            (before, turn["text"], bool(turn["persona_text"]))
            for before, turn in zip(texts, chat["dialog"], strict=False)
        )


def ikat(data):
    """Each conversation's personal statements, and its turns: (utterance, response, the statements needed)."""
    for topic in read_json(data / "ikat" / "2023_train_topics.json"):
        held = topic["ptkb"]
        turns = [
            (t["utterance"], t["response"], [held[str(key)] for key in t["ptkb_provenance"]]) for t in topic["turns"]
        ]
        yield list(held.values()), turns
    for topic in read_json(data / "ikat" / "2025_test_topics.json"):
        yield topic["ptkb"], [(t["user_utterance"], t["response"], t["relevant_ptkbs"]) for t in topic["responses"]]
