"""Long file names, shortened so that they still differ."""

import re
from collections.abc import Callable, Sequence

_BREAK = re.compile(r"(?<=[ _\-])|(?=\.[A-Za-z])")
_ZERO_WIDTH_SPACE = "\N{ZERO WIDTH SPACE}"
_LETTERS = re.compile(r"[^\W\d_]+")
_FEWEST_LETTERS = 5


def _abbreviated(names: Sequence[str], fits: Callable[[str], bool]) -> Sequence[str]:
    """Long words lose their last letters, if that makes all fit and no two words alike."""
    words = {word for name in names for word in _LETTERS.findall(name)}
    for kept in range(max(map(len, words), default=0), _FEWEST_LETTERS - 1, -1):
        short = {word: f"{word[:kept]}." if len(word) > kept + 1 else word for word in words}
        if len(set(short.values())) < len(words):
            break
        tried = [_LETTERS.sub(lambda found: short[found[0]], name) for name in names]  # noqa: B023
        if all(map(fits, tried)):
            return tried
    return names


def telling_names(names: Sequence[str], fits: Callable[[str], bool]) -> list[str]:
    """If some do not fit, the words that all have in the same place become an ellipsis.

    Then long words are abbreviated. What still does not fit may wrap. Far shorter names that fit, such as that of a
    stray file, stay as they are and have no say.
    """
    longest = max(map(len, names), default=0)
    long = [name for name in names if 2 * len(name) > longest or not fits(name)]
    short = dict(zip(long, _shortened(long, fits), strict=True))
    return [short.get(name, name) for name in names]


def _shortened(names: Sequence[str], fits: Callable[[str], bool]) -> list[str]:
    chosen = names
    if len(set(names)) > 1 and not all(map(fits, names)):
        words = [_BREAK.split(name) for name in names]
        shared = set.intersection(*({*enumerate(own), *enumerate(own, -len(own))} for own in words))
        marked = (
            "".join("\0" if {(at, word), (at - len(own), word)} & shared else word for at, word in enumerate(own))
            for own in words
        )
        short = [re.sub("[ _-]?\0+", "…", name.rstrip("\0")) for name in marked]
        chosen = _abbreviated(short if len(set(short)) == len(set(names)) and all(short) else names, fits)
    return [name if fits(name) else _ZERO_WIDTH_SPACE.join(_BREAK.split(name)) for name in chosen]
