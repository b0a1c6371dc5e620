"""An order of axes, as a user writes it."""

import re

from fiberstudio.core.errors import SettingError

Order = dict[str, int | None]
"""The axes, slowest first, each with its length if one was given."""

PAGES_MAY_BE = {"zyx": "slices", "cyx": "channels", "tyx": "time points", "syx": "separate images"}


class AxesError(SettingError, ValueError):
    """Also a ValueError, by which pydantic knows a wrong setting."""


def parse_axes(text: str) -> Order:
    """From `tzyx`, or `zc2yx` with a length. One that starts with xy is fastest first, as Fiji writes it."""
    text = re.sub(r"[\s,]", "", text.lower())
    named = re.findall(r"([tczsyx])([1-9]\d{0,6})?", text)
    order: Order = {letter: int(size) if size else None for letter, size in named}
    if "".join(map("".join, named)) != text or len(order) < len(named) or not {"y", "x"} <= order.keys():
        raise AxesError(f"{text!r} is no order of axes. Name y, x and any of t, z, c and s once, as in zyx or tzyx.")
    return dict(reversed(order.items())) if text.startswith("xy") else order
