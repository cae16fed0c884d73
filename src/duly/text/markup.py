"""What hosts and plugins put around a person's words. It has fixed forms, so it is parsed and not learned."""

import re
from collections import defaultdict

_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]{0,60})(?:\s[^<>]{0,2000})?>")
# Elements that hold the person's own words: a host's wrapper for them, or a rich-text editor's formatting.
_OWN = re.compile(
    r"(?:user[_-]?)?(?:query|message|input|request|prompt|task)|user|p|div|span|b|i|u|a|em|strong|li|ul|ol"
)
_STAMP = r"(?:\w{3},? )?(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?:\d\d)[^\]\n]{0,40}"
_MARKERS = re.compile(
    rf"^[ \t]*\[{_STAMP}\][ \t]*"
    r"|\[(?:image|file|photo|video|audio|media|attachment|attached|pasted)\b[^\[\]\n]{0,500}\]"
    r"|^On [^\n]{1,200} wrote:[ \t]*\r?$",
    re.IGNORECASE | re.MULTILINE,
)
_BLOCKS = re.compile(r"<memory>[\s\S]*?(?:</memory>|\Z)|```[\s\S]*?(?:```|\Z)|^[ \t]*>.*$", re.MULTILINE)
_TURN = re.compile(
    rf"^[ \t]*(?:\[{_STAMP}\][ \t]*)?\**(user|human|assistant|ai|bot|system|tool)\**:\**", re.IGNORECASE | re.MULTILINE
)
_SPEAKERS = {"human": "user", "ai": "assistant", "bot": "assistant"}


def without_markup(text: str) -> str:
    """The text less injected elements, code blocks, attachment markers, time stamps and quoted replies."""
    kept: list[str] = []
    opened: dict[str, list[int]] = defaultdict(list)  # Where in `kept` each unclosed element began.
    end = 0
    for tag in _TAG.finditer(text):
        closes, name = tag[1], tag[2].lower()
        kept.append(text[end : tag.start()])
        end = tag.end()
        if _OWN.fullmatch(name):
            kept.append("\n" if name in ("p", "div", "li") else "")
        elif closes and opened[name]:
            kept[opened[name].pop() :] = ["\n"]
        else:  # Until it is closed it may be plain text, as in "List<int>".
            opened[name] += [] if closes else [len(kept)]
            kept.append(tag[0])
    return _MARKERS.sub("", _BLOCKS.sub("\n", "".join(kept) + text[end:]))


def turns(text: str) -> list[tuple[str, str]]:
    """The (speaker, words) of a transcript that came as one string. Any other text is one turn of the user's."""
    opening, *parts = _TURN.split(text)
    speakers = [_SPEAKERS.get(name.lower(), name.lower()) for name in parts[::2]]
    if "assistant" not in speakers and (opening.strip() or speakers != ["user"]):
        return [("user", text)]
    if opening.strip():  # The user has pasted someone's transcript under words of their own.
        return [("user", opening)]
    return [(speaker, words.strip()) for speaker, words in zip(speakers, parts[1::2], strict=True)]
