"""Numbers, units and column names as people read them."""

import html
import math

UNITS = {"um": "µm", "px": "px", "deg": "°", "um2": "µm²", "um3": "µm³", "px2": "px²", "px3": "px³"}
_ABBREVIATIONS = {"iou": "IoU", **{word: word.upper() for word in ("f1", "mse", "tp", "fp", "fn", "tn", "ci")}}


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, and a dash for a measure that does not exist."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if isinstance(value, int) or abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}".replace(",", "\N{NARROW NO-BREAK SPACE}")
    return f"{value:.{digits}g}"


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return number(value)
    return f"{value:.1f}°" if unit == "deg" else f"{number(value)} {UNITS.get(unit, unit)}".strip()


def count(amount: int, noun: str) -> str:
    return f"{number(amount)} {noun}{'' if amount == 1 else 's'}"


def column_title(name: str) -> str:
    """`mean_length_um` as "Mean length (µm)"."""
    *words, last = (_ABBREVIATIONS.get(word, word) for word in name.split("_"))
    text = f"{' '.join(words)} ({UNITS[last]})" if last in UNITS and words else " ".join([*words, last])
    return (text[:1].upper() + text[1:]).replace(" per (", " (per ")


def time_left(seconds: float) -> str:
    if seconds < 57:
        return f"{5 * math.ceil(seconds / 5):.0f} s left"
    return f"{seconds / 60:.0f} min left" if seconds < 5400 else f"{seconds / 3600:.1f} h left"


def tooltip(text: str) -> str:
    """Plain text that wraps: Qt would take any markup in it as markup."""
    return f"<p>{html.escape(text)}</p>".replace("\n", "<br>")
