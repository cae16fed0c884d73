"""Replaces keys, tokens, private keys, passwords in URLs and card numbers with a marker."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import redact_secret
from stdnum import luhn

MARKER = "[secret]"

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


def mask(text: str, label: str = "") -> str:
    """`label` is the name of the field that holds the text. It can show that a value is a secret."""
    labelled = f"{label}: {text}" if label else text
    kept: list[str] = []
    done = len(labelled) - len(text)
    for start, end in sorted(_spans(labelled)):
        if end > done and labelled[start:end] not in MARKER:
            if start >= done or not kept:
                kept += [labelled[done:start], MARKER]
            done = end
    return "".join([*kept, labelled[done:]])


def mask_all(value: Any, label: str = "") -> Any:
    """Masks every text in a JSON value."""
    if isinstance(value, str):
        return mask(value, label)
    if isinstance(value, list):
        return [mask_all(inner) for inner in value]
    if isinstance(value, dict):
        return {mask(key): mask_all(inner, key) for key, inner in value.items()}
    if isinstance(value, int) and 10**13 < value < 10**16 and mask(str(value), label) == MARKER:
        return MARKER
    return value


def mask_fields(data: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: mask_all(value) if name in names else value for name, value in data.items()}
