"""Finds a speaker's own statements and instructions in a message."""

import re
from datetime import datetime

from duly.text.wording import SELF, THIRD_PERSON, is_negated, tells_of_change
from duly.text.words import content_stems, is_content, stem, vocabulary, words


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace("'", "['’]"), re.IGNORECASE | re.MULTILINE)


_BLOCKS = _pattern(r"<memory>[\s\S]*?(?:</memory>|\Z)|```[\s\S]*?(?:```|\Z)|\"\"\"[\s\S]*?(?:\"\"\"|\Z)|^[ \t]*>.*$")
_QUOTED = _pattern(r"[\"“][^\"“”]{1,2000}[\"”]|(?<!\w)'[^\n]{1,500}?'(?!\w)")
_PASTE = _pattern(
    r"\b(?:summari[sz]e|summary|translate|proofread|rewrite|reword|reply to|respond to|tl;?dr|wrote|writes|says|said|"
    r"forwarded|(?:this|following|an?|the) (?:\S+ )?(?:e-?mail|message|letter|text|note|post|review|article))\b"
    r"[^:\n]{0,120}(?::\s|\n)|^(?:from:|subject:|dear \w|-{3,})"
)
_PREFACE = _pattern(
    r"\A(?:(?:and |but |so )?(?:that(?:'s| is) (?:true|right)|you know|well|oh|ok(?:ay)?|"
    r"so|yes|yeah|hi|hello|hey|thanks|actually|honestly|anyway|"
    r"also|by the way|btw|fyi|for the record|just so you know|that reminds me|on another note|"
    r"(?:(?:speaking|talking) (?:of|about)|it \w+,? and speaking of) [^,:]{1,80})[,:!]\s+|"
    r"(?:that|it|this) (?:\w+ )?reminds me (?:a lot )?(?:of )?(?:how much|how|why|that) (?=(?:i|my|when)\b))+"
)
_ASKING = (
    r"\A(?:(?:please|and|also|just|kindly|can you|could you|would you|you can|i (?:want|need|'d like) you to),? )*"
)
_REMEMBER = _pattern(
    _ASKING + r"(?:remember|do(?:n'?t| not) forget|(?:keep|bear) in mind|note(?= that|:)|make a note)"
    r"(?: that| this)?[:,]? (.+)"
)
_CHANGE = _pattern(_ASKING + r"(?:change|update|set|correct|switch) ((?:my|our) .{1,80}?)(?: from .{1,80}?)? to (.+)")
_FORGET = _pattern(
    _ASKING + r"(?:forget|stop remembering|do(?:n'?t| not) (?:remember|store|save)|"
    r"(?:delete|erase|remove)(?= (?:what|everything|all|the (?:fact|memory)|that i)|"
    r" .{1,80} from (?:your )?memory))\b(.*)"
)
_FORGET_FRAME = vocabulary("know said told tell mentioned remember memory fact everything anything ever forget")
_QUESTION = _pattern(
    r"[?？]\W*\Z|\A(?:what|how|why|who|which|where|"
    r"(?:can|could|would|will|do|did|are|have) you)\b(?! i\b)"
)
_FAULT = _pattern(r"\A(?:no|wrong|do(?:n'?t| not)|never|always)\b|\b(?:should|instead|rather than|next time|, not)\b")
_MILESTONE = _pattern(
    r"(?:my|our|the) (?:\S+ ){1,4}(?:(?:start|begin|end|expire|renew|open|close)(?:s|e?d)|began|is due)\b"
)
_RELATIVE_DAY = _pattern(
    r"\b(?:today|tonight|tomorrow|yesterday|(?:next|last|this) (?:week(?:end)?|month|year|night|\w+day)|"
    r"\w+ (?:days|weeks|months|years) ago|in \w+ (?:days|weeks|months))\b"
)
_SPLICE = _pattern(r"\A((?:i|my|we)\b[^,]+), (?=(?:i|we)\b)")  # "I'm Tom, I work as a nurse."
_OWN_SUBJECT = _pattern(r"(?:,? and|;) (?=(?:i|we|the user)\b|(?:my|our) \w+ (?:is|are|was|has)\b)")
_SHARED_COPULA = _pattern(
    r"\A(i am|i'?m|(?:the )?\w+ is) ((?:an? )?\w+(?: \w+)?),? and ((?:an? \w|\w+ (?:to|of|in|at|with|about) )[^,]*)\Z"
)
_SHARED_SUBJECT = _pattern(
    r"\A(i|we|the user|user)((?:'\w+)? .+?),? and ((?:also |never )?"
    r"(?:am|is|has|(?:have|live|work|own|drive|speak|love|like|hate|prefer|enjoy|play|use|eat|drink)s?) .+)\Z"
)
_VERDICTS = vocabulary("""
    wrong incorrect false untrue right correct true bad terrible awful useless unhelpful helpful good nonsense
    answer reply response know idea clue sure dunno idk unsure whatever nothing try asked meant wanted
""")
_LONGEST_QUOTED_NAME = 6


def own_words(text: str) -> str:
    """The message without recalled context, code, quotations and pasted text."""
    text = _BLOCKS.sub("\n", text)
    for pasted in _PASTE.finditer(text):
        if not re.search(r"\bi (?:\w+ )?\Z", text[max(0, pasted.start() - 12) : pasted.start()], re.IGNORECASE):
            text = text[: max(text.rfind(end, 0, pasted.start()) for end in ".!?\n") + 1]
            break

    def unless_speech(quoted: re.Match[str]) -> str:
        found = words(quoted[0])
        speech = len(found) > _LONGEST_QUOTED_NAME or (len(found) > 2 and found[0] in ("i", "my", "we"))
        return "" if speech else quoted[0]

    return _QUOTED.sub(unless_speech, text)


def without_preface(sentence: str) -> str:
    return _PREFACE.sub("", sentence.lstrip("-*• "))


def is_question(sentence: str) -> bool:
    return bool(_QUESTION.search(sentence))


def finds_fault(text: str) -> bool:
    return bool(_FAULT.search(text)) and not is_question(text)


def says_nothing(text: str) -> bool:
    """Whether it only passes judgement or shrugs, as "That's wrong" and "I don't know" do."""
    content = {word for word in words(text) if is_content(word)}
    a_value = content <= {"right", "true", "false"} and not is_negated(text)  # As in "On the right."
    return bool(content) and content <= _VERDICTS and not a_value


def is_milestone(sentence: str) -> bool:
    """Whether it says when something of the speaker's begins or ends."""
    return bool(_MILESTONE.match(sentence) and _RELATIVE_DAY.search(sentence))


def _closed(text: str) -> str:
    return re.sub(r"(?:,? please)?\?\Z", ".", text.strip(), flags=re.IGNORECASE)


def to_remember(sentence: str) -> str | None:
    found = _REMEMBER.match(sentence)
    asks = found and re.match(r"(?:when|what|how|if|who|where)\b.*\?\Z", found[1], re.IGNORECASE)
    return _closed(found[1]) if found and not asks and content_stems(found[1]) else None


def to_change(sentence: str) -> tuple[str, str] | None:
    """What to change, and its new value."""
    found = _CHANGE.match(sentence)
    return (found[1], _closed(found[2])) if found else None


def to_forget(sentence: str) -> str | None:
    """The words that name what to forget. They are empty for "forget that"."""
    found = _FORGET.match(sentence)
    if found is None:
        return None
    return " ".join(word for word in words(found[1]) if is_content(word) and word not in _FORGET_FRAME)


def to_forget_about_self(text: str) -> str | None:
    """For a correction. "Forget my old address" asks Duly to forget, but "Forget pastels" states a taste, and
    "Don't save my files there" is a rule for the agent."""
    opening = words(text)[:5]
    alone = "forget" in opening and not SELF.isdisjoint(opening) and not re.search(r"[,.;!] +\w| (?:and|but) ", text)
    return to_forget(text) if alone else None


def refers_back(sentence: str, *, surely: bool = False) -> bool:
    """Whether it leans on an earlier sentence for whom or what it is about. "It" often refers to nothing."""
    for word in words(sentence):
        if word in THIRD_PERSON and not (surely and word == "it"):
            return True
        if is_content(word) and stem(word) not in _OPINION:
            return False
    return False


_OPINION = frozenset(map(stem, vocabulary("love like enjoy hate dislike think find found feel felt guess always")))


def split_facts(sentence: str) -> list[str]:
    """ "I am vegetarian and allergic to peanuts" is two facts. Only the subject is ever repeated."""
    facts = _OWN_SUBJECT.split(_SPLICE.sub(r"\1; ", sentence))
    if len(facts) == 1:
        if found := _SHARED_COPULA.match(sentence):
            facts = [f"{found[1]} {found[2]}", f"{found[1]} {found[3]}"]
        elif found := _SHARED_SUBJECT.match(sentence):
            facts = [found[1] + found[2], f"{found[1]} {found[3]}"]
    leaning = any(not THIRD_PERSON.isdisjoint(words(fact)) for fact in facts[1:])
    if leaning or tells_of_change(sentence) or not all(content_stems(fact) for fact in facts):
        return [sentence]
    return [f"{fact}." for fact in facts[:-1]] + facts[-1:]


def dated(text: str, said_at: datetime) -> str:
    """ "Tomorrow" means nothing without the day on which it was said."""
    return f"{text} (said on {said_at:%Y-%m-%d})" if _RELATIVE_DAY.search(text) else text
