"""Lengths as files state them, in micrometres."""

from fiberstudio.core.volume import Spacing

# The micro sign arrives as either of two characters, as ImageJ's escape, or as a Latin-1 byte that is not UTF-8.
_MICRO = ("u", "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}", "\\u00b5", "\\u03bc", "\N{REPLACEMENT CHARACTER}")
_MICROMETRES = {
    **{f"{micro}m": 1.0 for micro in _MICRO},
    **{"m": 1e6, "cm": 1e4, "mm": 1e3, "nm": 1e-3, "pm": 1e-6, "å": 1e-4, "angstrom": 1e-4, "in": 25400.0},
    **{"meter": 1e6, "centimeter": 1e4, "millimeter": 1e3, "micrometer": 1.0, "nanometer": 1e-3},
    **{"micron": 1.0, "inch": 25400.0, "inche": 25400.0},
}


def micrometres(value: float | str | None, unit: str | None) -> float | None:
    """The size of a step, or `None` if its unit is no length or no microscope could have it."""
    factor = _MICROMETRES.get(str(unit).strip().lower().removesuffix("s").replace("metre", "meter"))
    if factor is None or value is None:
        return None
    size = abs(float(value)) * factor
    return float(f"{size:.10g}") if 1e-4 <= size <= 1e6 else None


def unless_placeholder(spacing: Spacing) -> Spacing:
    """For formats that must state a size, and state exactly 1 on all axes when there is none."""
    return Spacing() if all(size in (1, None) for size in spacing) else spacing
