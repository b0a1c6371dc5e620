"""What the report's figures and the window's plots of a study have in common."""

_GROUP_COLORS = ("#7f8b99", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""Grey for the reference, then Okabe and Ito's colours, which colour-blind readers can tell apart."""


def group_color(place: int) -> str:
    return _GROUP_COLORS[place and 1 + (place - 1) % (len(_GROUP_COLORS) - 1)]
