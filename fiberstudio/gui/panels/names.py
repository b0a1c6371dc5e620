"""Long file names, shortened so that they still differ."""

import re
from collections.abc import Callable, Sequence

_BREAK = re.compile(r"(?<=[ _\-])|(?=\.[A-Za-z])")
_ZERO_WIDTH_SPACE = "\N{ZERO WIDTH SPACE}"


def telling_names(names: Sequence[str], fits: Callable[[str], bool]) -> list[str]:
    """If some do not fit, the words that all have in the same place become an ellipsis. The rest may wrap."""
    chosen = names
    if len(set(names)) > 1 and not all(map(fits, names)):
        words = [_BREAK.split(name) for name in names]
        shared = set.intersection(*({*enumerate(own), *enumerate(own, -len(own))} for own in words))
        marked = (
            "".join("\0" if {(at, word), (at - len(own), word)} & shared else word for at, word in enumerate(own))
            for own in words
        )
        short = [re.sub("[ _-]?\0+", "…", name.rstrip("\0")) for name in marked]
        chosen = short if len(set(short)) == len(set(names)) and all(short) else names
    return [name if fits(name) else _ZERO_WIDTH_SPACE.join(_BREAK.split(name)) for name in chosen]
