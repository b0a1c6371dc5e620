"""What the names of a study's groups say: which is the control, what dose each got, and whether case matters."""

import re
import unicodedata
from collections.abc import Sequence

from fiberstudio.core.errors import SettingError

_CONTROL = re.compile(
    r"(si|sh|sg)?(controls?|ctrl|ctr|ctl|con|scr|scrambled?|nt|nc)\d*|wt\d*|wildtype|vehicle|veh|untreated|nontreated|"
    r"baseline|sham|dmso|mock|placebo|saline|pbs|healthy|normal|isogenic|before|pre|nodrug|none"
)
_TWO_WORDS = re.compile(r"(wild|non?)[\W_](type|treated|drug)")
_NUMBER = r"(?<![\d.,])(\d+(?:[.,]\d+)?)"
_DOSE = re.compile(rf"{_NUMBER}[\s_]?(?:([pnuμm]?)(m|g)(?![^\W_])|%|gy\b|kpa\b|hz\b)|(?:dose[\s_-]?|^){_NUMBER}$")
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3}
_CASE_NEVER_MATTERS = re.compile(r"ko|ki|kd|oe|het|hom|mut|day|low|mid|old|iso|dox|eht|no|and")
_ALLELES = re.compile(r"(([a-z])\2)+")
_LONGEST_SYMBOL = 3


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", _TWO_WORDS.sub(r"\1\2", _plain(name)))


def _dose(name: str) -> tuple[float, str] | None:
    """The amount, and the rest of the name with the kind of unit."""
    if not (found := _DOSE.search(plain := _plain(name))):
        return None
    amount = float((found[1] or found[4]).replace(",", ".")) * _PREFIXES.get(found[2], 1)
    return amount, " ".join([*_words(plain.replace(found[0], " ")), found[3] or ""])


def _other_words(name: str) -> int | None:
    """How much a name says beside that it is a control. None if it does not say that."""
    if (dose := _dose(name)) and dose[0] == 0:
        return 0
    words = _words(name)
    others = [word for word in words if not _CONTROL.fullmatch(word)]
    return len(others) if len(others) < len(words) else None


def is_control(name: str) -> bool:
    return _other_words(name) is not None


def doses_of(groups: Sequence[str]) -> dict[str, float] | None:
    """Where three or more groups are different doses of one thing, with at most one control as dose 0."""
    dosed = {group: dose for group in groups if (dose := _dose(group)) and not (dose[0] and is_control(group))}
    doses = {
        group: dosed[group][0] if group in dosed else 0.0 for group in groups if group in dosed or is_control(group)
    }
    is_one_thing = len({what for amount, what in dosed.values() if amount}) == 1
    return doses if is_one_thing and len(set(doses.values())) == len(groups) > 2 else None


def ordered_groups(groups: Sequence[str], reference: str | None = None) -> list[str]:
    """Each group once, doses in rising order. First comes the reference: by default, the plainest control."""
    groups = list(dict.fromkeys(groups))
    if doses := doses_of(groups):
        groups.sort(key=doses.__getitem__)
    if reference is None:
        controls = {group: others for group in groups if (others := _other_words(group)) is not None}
        fitting = sorted(controls, key=controls.__getitem__)[:1]
    else:
        fitting = [reference] if reference in groups else [one for one in groups if _plain(one) == _plain(reference)]
        if len(fitting) != 1:
            raise SettingError(f'There is no group "{reference}". Choose the reference from: {", ".join(groups)}.')
    return list(dict.fromkeys([*fitting, *groups]))


def case_may_matter(spellings: Sequence[str]) -> bool:
    """Of names that are equal but for case. It may in symbols, such as the genotypes Aa and aa, and not in words."""
    runs = (re.findall(r"[^\W\d_]+", unicodedata.normalize("NFKC", name)) for name in spellings)
    differing = (variants[0].casefold() for variants in zip(*runs, strict=False) if len(set(variants)) > 1)
    return any(
        (len(word) <= _LONGEST_SYMBOL or _ALLELES.fullmatch(word))
        and not (_CONTROL.fullmatch(word) or _CASE_NEVER_MATTERS.fullmatch(word))
        for word in differing
    )
