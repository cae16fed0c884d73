"""Whether one proposal supports another. Embeddings put opposites side by side, so this goes by the words."""

from functools import lru_cache

from duly.language.sameness import gist
from duly.language.wording import LIGHT_STEMS, NEGATORS, is_content, read
from duly.language.words import fold, stem, vocabulary, words

_NEGATING = NEGATORS | vocabulary("avoid stop")
_AGAINST = _NEGATING | vocabulary("skip omit exclude excluding ignore disable drop remove forbid refuse")
_RELATIONS = vocabulary("before after above below over under more less fewer only first last up down off unless")
_SLACK_CHARS = 20
_GENERIC = LIGHT_STEMS | frozenset(
    map(stem, vocabulary("show quote state mention display list say add ensure sure must remember every time"))
)
_IGNORED = _GENERIC | {stem(word) for word in _NEGATING}


def _order(text: str) -> list[str]:
    return list(dict.fromkeys(stem(word) for word in read(text).words if is_content(word)))


@lru_cache(20_000)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(stem(word) for word in words(text) if is_content(word)) - _IGNORED


def supports(proposal: str, lesson: str) -> bool:
    """The lesson may say nothing that its supporter did not, so that no rider collects others' support."""
    if not _words_of(lesson) <= _words_of(proposal):  # The quick test, since every lesson of a topic is tried.
        return False
    symbols = [{character for character in fold(text) if not character.isascii()} for text in (proposal, lesson)]
    if symbols[1] - symbols[0] or len(lesson) > len(proposal) + _SLACK_CHARS:
        return False
    if gist(proposal) == gist(lesson):
        return True
    new, old = read(proposal), read(lesson)
    against = [sum(word in _AGAINST for word in reading.words) for reading in (new, old)]
    relations = [_RELATIONS.intersection(reading.words) for reading in (new, old)]
    if against[0] != against[1] or relations[0] != relations[1] or new.values != old.values:
        return False
    shared, extra = _words_of(lesson), _words_of(proposal) - _words_of(lesson)
    if len(shared) < 2 or len(extra) >= min(3, len(shared)):
        return False
    # "X instead of Y" and "Y instead of X" share every word.
    orders = [[term for term in _order(text) if term in shared] for text in (proposal, lesson)]
    contrasted = bool(new.denied or old.denied or new.former or old.former)
    return orders[0] == orders[1] or (
        contrasted and not against[0] and new.denied & shared == old.denied & shared != set()
    )
