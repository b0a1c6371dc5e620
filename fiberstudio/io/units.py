"""Lengths and times as files state them, in micrometres and seconds."""

import re
from collections.abc import Sequence

from fiberstudio.core.volume import Spacing

# The micro sign arrives as either of two characters, as ImageJ's escape, or as a Latin-1 byte that is not UTF-8.
_MICRO = re.compile(r"[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}\N{REPLACEMENT CHARACTER}]|\\u00b5|\\u03bc", re.I)
_PREFIXES = [
    *[("Y", "yotta", 24), ("Z", "zetta", 21), ("E", "exa", 18), ("P", "peta", 15), ("T", "tera", 12)],
    *[("G", "giga", 9), ("M", "mega", 6), ("k", "kilo", 3), ("h", "hecto", 2), ("da", "deca", 1), ("", "", 0)],
    *[("d", "deci", -1), ("c", "centi", -2), ("m", "milli", -3), ("u", "micro", -6), ("n", "nano", -9)],
    *[("p", "pico", -12), ("f", "femto", -15), ("a", "atto", -18), ("z", "zepto", -21), ("y", "yocto", -24)],
]
_INCH = 0.0254


def _with_prefixes(symbol: str, *names: str) -> dict[str, float]:
    return {
        unit: 10.0**power
        for letter, word, power in _PREFIXES
        for unit in (letter + symbol, *(word + name for name in names))
    }


# The units of OME-XML, which writes symbols, and of OME-Zarr, which writes names.
_METRES = {
    **_with_prefixes("m", "meter", "metre"),
    **dict.fromkeys(("å", "\\u00c5", "angstrom"), 1e-10),
    **dict.fromkeys(("in", "inch", "inches"), _INCH),
    **dict.fromkeys(("ft", "foot"), 12 * _INCH),
    **dict.fromkeys(("yd", "yard"), 36 * _INCH),
    **dict.fromkeys(("mi", "mile"), 63360 * _INCH),
    **{"micron": 1e-6, "thou": _INCH / 1000, "li": _INCH / 12, "pt": _INCH / 72},
    **{"ua": 1.495978707e11, "ly": 9.4607304725808e15, "pc": 3.08567758149e16, "parsec": 3.08567758149e16},
}
_SECONDS = {
    **_with_prefixes("s", "second", "sec"),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}


def _converted(value: float | str | None, unit: str | None, units: dict[str, float]) -> float:
    """0 if either is unknown. Only the exact spelling tells Mm from mm; any other may have any case, and a plural."""
    unit = _MICRO.sub("u", str(unit).strip())
    factor = units.get(unit) or units.get(unit.lower()) or units.get(unit.lower().removesuffix("s"), 0)
    return abs(float(value or 0)) * factor


def micrometres(value: float | str | None, unit: str | None) -> float | None:
    """The size of a step, or `None` if its unit is no length or no microscope could have it."""
    size = float(f"{_converted(value, unit, _METRES) * 1e6:.10g}")
    return size if 1e-4 <= size <= 1e6 else None


def seconds(value: float | str | None, unit: str | None) -> float | None:
    """The length of an interval, or `None` if it is 0 or its unit is no time."""
    interval = float(f"{_converted(value, unit, _SECONDS):.10g}")
    return interval if 0 < interval < float("inf") else None


def mean_step(positions: Sequence[float]) -> float | None:
    """Of a run of time stamps or stage positions."""
    return (float(positions[-1]) - float(positions[0])) / (len(positions) - 1) if len(positions) > 1 else None


def unless_placeholder(spacing: Spacing) -> Spacing:
    """For formats that must state a size, and state exactly 1 on all axes when there is none."""
    return Spacing() if all(size in (1, None) for size in spacing) else spacing
