"""Reading a study's design from the names of its files and folders."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Literal

from fiberstudio.io.source import volume_name

_GAP = r"[\s_.#-]?"
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_FIELD_WORDS = "field|fld|fov|position|pos|tile|site|view|roi|region|area|spot|location|loc|xy|scene"
_TISSUE_WORDS = (
    "eht|ehm|tissue|sample|specimen|replicate|rep|animal|mouse|rat|fish|heart|embryo|organoid|construct|cell|well|"
    "dish|gel|donor|patient|slide|coverslip"
)
_PIECES = {
    "field": rf"(?:{_START}|(?<=\d))(?:{_FIELD_WORDS}){_GAP}(?:[xy]?\d+(?:[_-]?[xy]\d+|[_-]\d+{_END})*|[a-z]){_END}",
    "batch": rf"{_START}(?:\d{{4}}[-_.]?[01]\d[-_.]?[0-3]\d|\d\d[-.]\d\d[-.]\d{{4}}|\d\d[01]\d[0-3]\d"
    rf"|(?:batch|exp|experiment|run|plate|diff){_GAP}\d+){_END}",
    "tissue": rf"{_START}(?:{_TISSUE_WORDS}){_GAP}(?:[a-z]?\d+|(?<![a-z])[a-z]|(?-i:[A-Z])(?![a-z]))"
    rf"(?:{_END}|(?=[a-z]{_END})|(?=(?:{_FIELD_WORDS}|f)\d))",
    "word": rf"\d+(?:[.,]\d+)?\s?[munpµμ][mg]{_END}|\d+[.,]\d+[^\W_]*|[^\W_]+?(?<=\d)(?=(?:{_FIELD_WORDS})\d)"
    r"|[^\s_-]+(?:-/[-+])?",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PIECES.items()), re.IGNORECASE)
_SHORT_TISSUE = re.compile(r"[tsmnr#]\d+|[a-h]\d\d", re.IGNORECASE)
_FIELD_AFTER_TISSUE = re.compile(
    r"\d+|[a-z]|(?:[fsxy]|img|image|stack|series|snap)\d*|left|right|top|bottom|upper|lower|cent(?:er|re)|mid(?:dle)?|edge",
    re.IGNORECASE,
)
"""These mean a field only once the tissue has been named."""

_Kind = Literal["field", "batch", "tissue", "word", "group"]


@dataclass(frozen=True)
class Guess:
    group: str
    """Empty where the names show no groups."""
    tissue: str


@dataclass
class _Token:
    text: str
    kind: _Kind


def guess_design(paths: Sequence[Path]) -> list[Guess]:
    """Each file's group and tissue. Two files get the same pair only if their names differ in nothing but the field."""
    names = _names(paths)
    if len({_joined(tokens, "group") for tokens in names}) < 2:
        _words_to_groups(names)
    groups = [_joined(tokens, "group") for tokens in names]
    counts = Counter(group.casefold() for group in groups)
    if len(counts) > 1 and min(counts.values()) > 1 and all(groups):
        shared = set.intersection(*({token.text for token in tokens if token.kind != "tissue"} for tokens in names))
        own = [[token for token in tokens if token.text not in shared] for tokens in names]
        tissues = [_joined(tokens, "batch", "tissue", "word") for tokens in own]
        return [Guess(group, tissue or group) for group, tissue in zip(groups, tissues, strict=True)]
    return [Guess("", tissue) for tissue in tissue_names(paths)]


def tissue_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, with its folder if they have several, and without its field."""
    tissues = (_joined(tokens, "group", "batch", "tissue", "word") for tokens in _names(paths))
    return [tissue or path.parent.name or path.name for tissue, path in zip(tissues, paths, strict=True)]


def _names(paths: Sequence[Path]) -> list[list[_Token]]:
    folders = [path.parent.parts for path in paths]
    depth = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
    return [_tokens(own[depth:], volume_name(path)) for own, path in zip(folders, paths, strict=True)]


def _joined(tokens: list[_Token], *kinds: _Kind) -> str:
    return "_".join(token.text for token in tokens if token.kind in kinds)


def _split(name: str) -> list[_Token]:
    return [_Token(found[0], found.lastgroup) for found in _TOKEN.finditer(name)]  # type: ignore[arg-type]


def _tokens(folders: Sequence[str], name: str) -> list[_Token]:
    tokens: list[_Token] = []
    for folder in folders:
        own = _split(folder)
        is_group = all(token.kind == "word" for token in own) and not (tokens and _SHORT_TISSUE.fullmatch(folder))
        tokens += [_Token(folder, "group")] if is_group else own
    tokens += _split(name)
    if not any(token.kind == "tissue" for token in tokens):
        short = [token for token in tokens if token.kind == "word" and _SHORT_TISSUE.fullmatch(token.text)]
        for token in short[:1]:
            token.kind = "tissue"
    named = [place for place, token in enumerate(tokens) if token.kind == "tissue"]
    following = [token for token in tokens[named[-1] + 1 :] if token.kind == "word"] if named else []
    for token in reversed(following):
        if not _FIELD_AFTER_TISSUE.fullmatch(token.text):
            break
        token.kind = "field"
    return tokens


def _words_to_groups(names: list[list[_Token]]) -> None:
    """The group is what is left of a name without its tissue's number, and without what all names say."""
    for tokens in names:
        words = [token for token in tokens if token.kind == "word"]
        if words and not any(token.kind == "tissue" for token in tokens):
            _mark_number(tokens, words)
    words_of = [[token for token in tokens if token.kind == "word"] for tokens in names]
    shared = set.intersection(*({token.text for token in words} for words in words_of))
    telling = [[token for token in words if token.text not in shared] for words in words_of]
    if not all(re.search(r"[^\W\d_]", _joined(words, "word")) for words in telling):
        telling = words_of  # WT beside WT_drug, or dose_1 beside dose_10
    for token in (token for words in telling for token in words):
        token.kind = "group"


def _mark_number(tokens: list[_Token], words: list[_Token]) -> None:
    """The 3 of `ctrl_3`, of `ctrl3` or of `3_ctrl`, or the b of `ctrl_b`."""
    if numbers := [token for token in words if re.fullmatch(r"\d+", token.text)]:
        numbers[-1].kind = "tissue"
    elif numbered := [(token, found) for token in words if (found := re.fullmatch(r"(.*\D)(\d+)", token.text))]:
        token, found = numbered[-1]
        token.text = found[1]
        tokens.insert(tokens.index(token) + 1, _Token(found[2], "tissue"))
    elif len(words[-1].text) == 1:
        words[-1].kind = "tissue"
