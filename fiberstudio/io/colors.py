"""The colours in which files show their channels."""

import re

from fiberstudio.core.volume import Color

RGB = ("Red", "Green", "Blue")
_NAMED: dict[str, Color] = {
    "red": (255, 0, 0),
    "green": (0, 255, 0),
    "blue": (0, 0, 255),
    "cyan": (0, 255, 255),
    "magenta": (255, 0, 255),
    "yellow": (255, 255, 0),
    "gray": (255, 255, 255),
    "grey": (255, 255, 255),
}


def named_color(lookup_table: str) -> Color | None:
    return _NAMED.get(lookup_table.strip().lower())


def packed_color(value: int) -> Color:
    """From an integer whose lowest three bytes are red, green and blue."""
    return value >> 16 & 255, value >> 8 & 255, value & 255


def hex_color(text: str | None) -> Color | None:
    """From `RRGGBB` or `#AARRGGBB`."""
    digits = re.fullmatch(r"#?([0-9a-fA-F]{6,8})", str(text).strip())
    return packed_color(int(digits[1], 16)) if digits else None
