"""Reads dates as people and spreadsheets write them."""

import re
import warnings
from datetime import UTC, datetime, timedelta
from typing import Literal

from dateutil import parser

Order = Literal["day-first", "month-first"]
COLUMNS = ("created_at", "updated_at", "expires_at", "expiration_date")

_SHORT = re.compile(r"\s*(\d{1,2})[-./ ]+(\d{1,2})[-./ ]+\d{2,4}\b")
_EXCELS_ZERO = datetime(1899, 12, 30, tzinfo=UTC)


def order_shown_by(value: object) -> Order | None:
    """In 17.08.2023 the day must come first, and in 8/17/2023 the month."""
    found = _SHORT.match(str(value))
    if found and max(int(found[1]), int(found[2])) > 12:
        return "day-first" if int(found[1]) > 12 else "month-first"
    return None


def read(value: object, order: Order | None) -> datetime:
    """Raises ValueError, with the cause."""
    text = str(value).strip()
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text):
        return _EXCELS_ZERO + timedelta(seconds=round(86400 * float(text.replace(",", "."))))
    if re.fullmatch(r"\d{9,10}(?:\.\d+)?|\d{13}", text):
        return datetime.fromtimestamp(float(text) / (1000 if text.isdecimal() and len(text) == 13 else 1), UTC)
    short = _SHORT.match(text)
    if short and int(short[1]) != int(short[2]) and not (order := order or order_shown_by(text)):
        raise ValueError(f"{text} may have the day or the month first; give --date-order day-first or month-first")
    try:
        with warnings.catch_warnings(action="error"):  # The library only warns of a zone that it does not know.
            # A part that the text leaves out is filled in from the default, and so differs between the two.
            first, second = (
                parser.parse(text, default=default, dayfirst=bool(short) and order == "day-first")
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
            )
    except (ValueError, OverflowError, Warning):
        raise ValueError("is not a date that can be read; write it as 2023-08-17") from None
    if first != second:
        raise ValueError("needs a day, a month and a year")
    return first
