"""Replaces keys, tokens, private keys, passwords and card numbers with a marker."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import redact_secret
from stdnum import luhn

from duly.text.reader import model as reader
from duly.text.words import MARKER

_UNLIMITED = redact_secret.WholeInputLimits(max_input_bytes=2**32 - 1, max_findings=2**32 - 1)
# The library knows each vendor's exact shape. These are Duly's own credentials, and what people paste only in part.
_LOOSE = re.compile(
    r"\b(?:dulyu?_\.?[\w-]{40,}(?:\.[0-9a-f]{40})?|sk-(?:proj|svcacct|admin|ant|or)-[\w-]{8,}|sk-(?=[a-z]*[A-Z\d])\w{20,})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{1,40}-----|(?:\s+[\w+/=]{16,})*)",
    re.ASCII,
)
# As cards are printed or typed, and with the first digits of the large networks.
_CARD = re.compile(
    r"(?<![\w+/-])(?<!\d\.)(?<!\d{4} )(?=4|5[1-5]|2[2-7]|3[0-8]|6[025])"
    r"(?:\d{14,16}|\d{4}([ -])\d{4}\1\d{4}\1\d{4}|\d{4}([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d)",
    re.ASCII,
)
_OTHER_NUMBER = re.compile(r"(?:order|invoice|tracking|parcel|ticket|imei|phone)(?:[\W_]|no|number|id|ref|is)*\Z", re.I)
_GAPS = re.compile(r"\\[nrt]|[\xa0\u202f]")  # A tool's arguments are JSON, in which a line break is two characters.
# The reader is too slow to see every text of every request, so there it sees only the sentences around these words.
# A run shows it all of a chat.
_CUE = re.compile(
    r"pass(?:[ -]?(?:word|phrase|code)|wd|wort)|\b(?:pw|pwd|pin)\b|(?:door|alarm|gate|safe|entry|access|recovery) code"
    r"|\blog ?[io]n(?: is\b| with\b|:)|kennwort|contraseña|mot de passe|\bsenha|kata sandi"
    r"|парол|密码|密碼|パスワード|كلمة (?:ال)?(?:سر|مرور)|पासवर्ड|পাসওয়ার্ড"
)
_AROUND_A_CUE, _MOST_CUES = 150, 20


def _in_prose(text: str, reads: Iterator[int]) -> Iterator[tuple[int, int]]:
    lowered, end = text.lower(), 0
    while (cue := _CUE.search(lowered, end)) and next(reads, None) is not None:
        start = max(end, cue.start() - _AROUND_A_CUE, text.rfind("\n", end, cue.start()) + 1)
        line_end = text.find("\n", cue.end() + 3, cue.end() + _AROUND_A_CUE)
        end = line_end if line_end > 0 else cue.end() + _AROUND_A_CUE
        for first, last in reader.shipped().read(text[start:end]).secrets:
            if "secret" not in text[start + first : start + last] or MARKER not in text[start:end]:
                yield start + first, start + last


def _spans(text: str) -> Iterator[tuple[int, int]]:
    text = _GAPS.sub(lambda gap: " " * len(gap[0]), text)
    for finding in redact_secret.scan(text, limits=_UNLIMITED):
        if finding.action in ("redact", "block"):
            yield finding.start, finding.end
    yield from (found.span() for found in _LOOSE.finditer(text))
    for found in _CARD.finditer(text):
        named_otherwise = _OTHER_NUMBER.search(text, max(0, found.start() - 30), found.start())
        if luhn.is_valid(re.sub(r"\D", "", found[0])) and not named_otherwise:
            yield found.span()


def mask(text: str, label: str = "", reads: Iterator[int] | None = None) -> str:
    """`label` is the name of the field that holds the text. It can show that a value is a secret. `reads` counts
    down the reader's turns, where several texts share them."""
    labelled = f"{label}: {text}" if label else text
    kept: list[str] = []
    done = len(labelled) - len(text)
    prose = [(done + start, done + end) for start, end in _in_prose(text, reads or iter(range(_MOST_CUES)))]
    for start, end in sorted((*_spans(labelled), *prose)):
        if end > done and labelled[start:end] not in MARKER:
            if start >= done or not kept:
                kept += [labelled[done:start], MARKER]
            done = end
    return "".join([*kept, labelled[done:]])


def mask_all(value: Any, label: str = "", reads: Iterator[int] | None = None) -> Any:
    """Masks every text in a JSON value."""
    reads = reads or iter(range(_MOST_CUES))
    if isinstance(value, str):
        return mask(value, label, reads)
    if isinstance(value, list):
        return [mask_all(inner, "", reads) for inner in value]
    if isinstance(value, dict):
        return {mask(key, "", iter(())): mask_all(inner, key, reads) for key, inner in value.items()}
    if isinstance(value, int) and 10**13 < value < 10**16 and mask(str(value), label) == MARKER:
        return MARKER
    return value


def mask_fields(data: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: mask_all(value) if value and name in names else value for name, value in data.items()}
