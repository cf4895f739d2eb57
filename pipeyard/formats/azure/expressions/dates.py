""".NET's date patterns, in the invariant culture."""

import re
from datetime import datetime

MONTHS = "January February March April May June July August September October November December"
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"

# A pattern of one letter names a whole layout.
STANDARD = {
    "d": "MM/dd/yyyy",
    "D": "dddd, dd MMMM yyyy",
    "g": "MM/dd/yyyy HH:mm",
    "G": "MM/dd/yyyy HH:mm:ss",
    "o": "yyyy-MM-ddTHH:mm:ss.fffffffK",
    "O": "yyyy-MM-ddTHH:mm:ss.fffffffK",
    "s": "yyyy-MM-ddTHH:mm:ss",
    "t": "HH:mm",
    "T": "HH:mm:ss",
    "u": "yyyy-MM-dd HH:mm:ssZ",
}
PART = re.compile(r"""([yMdHhmsfFtz])\1*|K|%|\\.|'[^']*'|"[^"]*\"""")


def format_date(moment: datetime, pattern: str) -> str:
    """Write a moment by a pattern such as yyyyMMdd. Other characters stand for themselves."""
    return PART.sub(lambda match: _part(moment, match[0]), STANDARD.get(pattern, pattern))


def _part(moment: datetime, part: str) -> str:
    letter, width = part[0], len(part)
    if letter in "%\\'\"":
        return part[1:] if letter == "\\" else part[1:-1]
    if letter == "y":
        return str(moment.year % 100 if width < 3 else moment.year).zfill(width)
    if letter in "Md" and width > 2:
        name = MONTHS.split()[moment.month - 1] if letter == "M" else DAYS.split()[moment.weekday()]
        return name[:3] if width == 3 else name
    if letter in "fF":
        digits = f"{moment.microsecond:06}0"[:width]
        return digits if letter == "f" else digits.rstrip("0")
    if letter == "t":
        return ("AM" if moment.hour < 12 else "PM")[:width]
    if letter in "zK":
        offset = moment.strftime("%z") or "+0000"
        if letter == "K" or width > 2:
            return f"{offset[:3]}:{offset[3:5]}"
        return offset[0] + str(int(offset[1:3])).zfill(width)
    numbers = {
        "M": moment.month,
        "d": moment.day,
        "H": moment.hour,
        "h": moment.hour % 12 or 12,
        "m": moment.minute,
        "s": moment.second,
    }
    return str(numbers[letter]).zfill(min(width, 2))
