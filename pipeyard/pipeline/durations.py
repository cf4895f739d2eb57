"""Lengths of time, as people write and read them."""

import re

UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
PART = r"(\d+(?:\.\d+)?)\s*(ms|[dhms])\s*"
LONGEST = 365 * UNITS["d"]


def parse_duration(text: str) -> float:
    """Seconds in `90`, `1.5s`, `45m` or `1h30m`. Anything else is a ValueError."""
    if re.fullmatch(f"(?:{PART})+", text):
        seconds = sum(float(number) * UNITS[unit] for number, unit in re.findall(PART, text))
    else:
        seconds = float(text)
    if not 0 < seconds <= LONGEST:
        raise ValueError(text)
    return seconds


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s"
