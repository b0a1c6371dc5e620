"""What a channel's name says about whether it shows fibers."""

import re

_NO_FIBERS = re.compile(
    r"dapi|hoechst|draq|to-?pro|sytox|propidium|nucle|nucblue|nucred|sir-?dna|\bdna\b|\bh2b\b"
    r"|bright.?field|\bbf\b|\bdic\b|phase|trans(mi|\b)|t-?pmt|\besid\b",
    re.IGNORECASE,
)
_SARCOMERES = re.compile(
    r"actinin|\bactn|titin|\bttn|myomesin|tropo|\bc?tn[nit]|myosin|\bmyh|\bmyl|sarcom", re.IGNORECASE
)
_FIBERS = re.compile(r"actin|phalloidin|lifeact|tubul|collagen|\bshg\b|desmin|vimentin|fib(er|re)", re.IGNORECASE)


def likeliest_by_name(names: tuple[str, ...]) -> list[int]:
    """The channels whose names speak most for fibers: several where the names do not decide."""

    def rank(name: str) -> int:
        words = name.replace("_", " ")
        return 2 if _SARCOMERES.search(words) else -1 if _NO_FIBERS.search(words) else int(bool(_FIBERS.search(words)))

    ranks = [rank(name) for name in names]
    return [index for index, own in enumerate(ranks) if own == max(ranks)]
