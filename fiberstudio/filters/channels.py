"""What a channel's name says about whether it shows fibers or nuclei."""

import re

_NUCLEI = re.compile(
    r"dapi|hoechst|\bh333?\d\d\b|draq|to-?pro|sytox|propidium|nucle(us|i|ar)|nuc(blue|red|green|spot)|\bnuc\b"
    r"|\bdna\b|(sir|spy\d*)-?dna|\bh2b\b",
    re.IGNORECASE,
)
_UNSTAINED = re.compile(r"bright.?field|\bbf\b|\bdic\b|phase|trans(mi|\b)|t-?pmt|\besid\b", re.IGNORECASE)
_SARCOMERES = re.compile(
    r"actinin|\bactn|titin|\bttn|myomesin|tropo|\bc?tn[nit]|myosin|\bmyh|\bmyl|sarcom", re.IGNORECASE
)
_FIBERS = re.compile(r"actin|phalloidin|lifeact|tubul|collagen|\bshg\b|desmin|vimentin|fib(er|re)", re.IGNORECASE)


def names_nuclei(name: str) -> bool:
    return bool(_NUCLEI.search(name.replace("_", " ")))


def likeliest_by_name(names: tuple[str, ...]) -> list[int]:
    """The channels whose names speak most for fibers: several where the names do not decide."""

    def rank(name: str) -> int:
        words = name.replace("_", " ")
        if _SARCOMERES.search(words):
            return 2
        return -1 if names_nuclei(name) or _UNSTAINED.search(words) else int(bool(_FIBERS.search(words)))

    ranks = [rank(name) for name in names]
    return [index for index, own in enumerate(ranks) if own == max(ranks)]
