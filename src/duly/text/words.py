"""Sentences and words: NFKC, case folding, Snowball stems, and bigrams for scripts without spaces."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby

import sentencex
from py_rust_stemmers import SnowballStemmer

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul (whose particles attach to the word).
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002fa1f"
# `\w` leaves out combining marks, which would cut words in Arabic, Hebrew and the scripts of India.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:(?:'|(?<=\d)[.:](?=\d)){_LETTER}+)*[+#]*")
_PILE = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32,}")
# The sentence splitter's time grows with the square of a line's length, so a long line is cut, at a stop if it has one.
_LINE = re.compile(r".{1,4000}(?:$|(?<=[.!?]) )|.{1,4000}", re.MULTILINE)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")

MARKER = "[secret]"  # What stands in a text in place of a secret.


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = vocabulary("""
    a about above after again all also am an and any are as at be because been before being below between both
    but by can could did do does doing down during each few for from further had has have having he her here
    hers herself him himself his how i if in into is it its itself just me more most my myself no nor not now
    of off on once only or other our ours out over own same shall she should so some such than that the their
    theirs them then there these they this those through to too under until up us very was we were what when
    where which while who whom why will with would you your yours
""")

NEGATORS = vocabulary("not no never nor neither none without")
_FILLERS = vocabulary("""
    actually really please pls thanks sorry oh ok okay well yeah yes nope nah ugh hmm wow honestly quite
    absolutely definitely totally completely simply still already anymore longer lately recently instead rather
""")
_JOINED = re.compile(rf"{_LETTER}{{2}}|{_LETTER}['’-]|['’-]{_LETTER}")

_CONTRACTIONS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
_IRREGULAR = {
    **dict.fromkeys(("can't", "cant", "cannot"), ("can", "not")),
    **dict.fromkeys(("won't", "wont"), ("will", "not")),
    **{f"{verb}nt": (verb, "not") for verb in vocabulary("do does did is are was were have has had would should")},
    **{f"{word}'s": (word, "is") for word in vocabulary("it he she that there what who here")},
    **{f"{word}s": (word, "is") for word in vocabulary("he she that there what")},
    "im": ("i", "am"),
    "ive": ("i", "have"),
    "theyre": ("they", "are"),
    "youre": ("you", "are"),
    "weve": ("we", "have"),
}


def fold(text: str) -> str:
    if not text.isascii():
        text = _PILE.sub(_in_canonical_order, text)
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def _in_canonical_order(pile: re.Match[str]) -> str:
    """Python's normaliser sorts a run of accents in quadratic time. Sorting it first gives the same result."""
    decomposed = "".join(unicodedata.normalize("NFKD", character) for character in pile[0])
    runs = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)


def text_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing or closing punctuation."""
    return " ".join(fold(text).split()).rstrip(".!。 ") or text


def words(text: str) -> list[str]:
    """Folded words, with contractions spelled out and possessive endings dropped."""
    out: list[str] = []
    for word in _WORD.findall(fold(text)):
        if word in _IRREGULAR:
            out += _IRREGULAR[word]
        elif "'" not in word:
            out.append(word)
        elif ending := next((ending for ending in _CONTRACTIONS if word.endswith(ending)), None):
            out += [word.removesuffix(ending), _CONTRACTIONS[ending]]
        else:
            out.append(word.removesuffix("'s"))
    return out


_stemmer = cache(SnowballStemmer)


def stem(word: str, language: str = "english") -> str:
    return _stem(word, language) if len(word) < 40 else word


@lru_cache(50_000)
def _stem(word: str, language: str) -> str:
    return str(_stemmer(language).stem_word(word))


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_IS_UNSPACED.match(word))


def bigrams(word: str) -> list[str]:
    """For a script without spaces. A Han character means something alone, too."""
    pairs = [word[at : at + 2] for at in range(len(word) - 1)]
    return pairs + [character for character in word if character >= "\u3400" or len(word) == 1]


def terms(text: str) -> list[str]:
    """The words by which two texts are compared."""
    kept = (word for word in words(text) if word not in STOP_WORDS)
    return [term for word in kept for term in (bigrams(word) if is_unspaced(word) else [stem(word)])]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence starts and ends, without the space around it. A line break ends one too."""
    for line in _LINE.finditer(text):
        for found in sentencex.get_sentence_boundaries("en", line[0]):
            if sentence := found["text"].strip():
                start = line.start() + found["start_index"] + found["text"].index(sentence)
                yield start, start + len(sentence)


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def is_inside_word(text: str, at: int) -> bool:
    """Whether a cut before this character would split a word."""
    return at > 0 and bool(_JOINED.match(text, at - 1))


def is_content(word: str) -> bool:
    return word not in STOP_WORDS and word not in _FILLERS and word not in NEGATORS and word != "user"


def content_stems(text: str) -> set[str]:
    return {stem(word) for word in words(text) if is_content(word)}


def is_question(sentence: str) -> bool:
    return bool(re.search(r"[?？؟]\W{0,5}\Z", sentence[-6:]))
