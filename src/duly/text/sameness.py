"""Whether two memories are copies of one fact."""

import re
import unicodedata

from duly.schema.records import MemoryRecord
from duly.text.fingerprint import essentials, plain_verb
from duly.text.wording import is_negated, other_people, tells_of_past
from duly.text.words import content_stems, fold, terms, text_key, vocabulary, words

_BEFORE_VERB = vocabulary("always never usually often sometimes only also still not")
# Punctuation that is part of a name or a value, as in "feature/login", "--force" or "1,5". The rest closes a clause.
_MARKS = re.compile(r"[^\w\s'\"“”‘(\[]+(?=\w)|_+|[/\\*~@&|^]+")
_DETAIL = re.compile(r"\d+|\w+(?:[-/._@]\w+)+")
_DETAIL_OF_A_PERSON = re.compile(r"\d{2,}|\w@[\w.-]+")
_NAME = re.compile(r"(?<=[^.!?\s] |[^.!?]\")[A-Z]\w+")  # A capital that does not open a sentence.


def gist(text: str, speaker: str = "") -> tuple[str, ...]:
    """Equal for "I like tea" and "The user likes tea.", but not if order, tense, person or a symbol differ."""
    kept, signs = essentials(text, speaker)
    at = next((at for at, word in enumerate(kept) if word not in _BEFORE_VERB), len(kept))
    # "Prefers tea" opens with a verb, but "Williams is here" and "HTTPS only" with a name.
    if kept[at + 1 :] and kept[at].upper() not in text and f"{kept[at]} is " not in fold(text):
        kept[at] = plain_verb(kept[at])
    symbols = (character for character in text if not character.isascii() and unicodedata.category(character) == "So")
    return (*kept, *signs, *symbols, *_MARKS.findall(fold(text))) or (text_key(text),)


def differ_in_a_detail(one: str, other: str) -> bool:
    """Whether the texts differ in a single word, or name different numbers or identifiers. A model easily takes such
    texts for the same, when the detail is the very point."""
    first, second = (text_key(text).split() for text in (one, other))
    if len(first) == len(second) > 1 and sum(a != b for a, b in zip(first, second, strict=True)) == 1:
        return True
    return name_other_values(one, other)


def name_other_values(one: str, other: str) -> bool:
    first_details, second_details = (set(_DETAIL.findall(fold(text))) for text in (one, other))
    return bool(first_details - second_details and second_details - first_details)


def same_fact(one: MemoryRecord, other: MemoryRecord) -> bool:
    """Whether two memories of one user are copies, of which one may be a line of the profile."""
    if one.background and other.background and one.background != other.background:
        return False
    speaker = fold(one.user_id)
    if gist(one.content, speaker) == gist(other.content, speaker):
        return True
    line, prose = (one, other) if one.parent_id and one.slot else (other, one)
    if not (line.parent_id and line.slot) or prose.slot:
        return False
    said = prose.content
    if gist(line.content.partition(":")[2]) == gist(said, speaker):
        return True
    own = not (is_negated(said) or other_people(said) or tells_of_past(said))
    return own and set(terms(line.content)) == content_stems(said) - content_stems(speaker)


def borrows(text: str, private: str, public: str) -> bool:
    """Whether a text has a name, a number, an address or four words in a row that only `private` has."""

    def telltales(said: str) -> set[object]:
        found = words(said)
        names = {fold(name) for name in _NAME.findall(said)}
        return {
            *names,
            *_DETAIL_OF_A_PERSON.findall(fold(said)),
            *zip(found, found[1:], found[2:], found[3:], strict=False),
        }

    ours = {*telltales(text), *words(text)}
    return bool(ours & telltales(private) - telltales(public) - set(words(public)))
