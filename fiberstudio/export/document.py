"""A report's content, apart from whether it becomes a web page or a PDF. Its texts are plain, never markup."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from io import BytesIO

from PIL.Image import Image

_CARD_PIXELS = (560, 440)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    muted: bool = False


@dataclass(frozen=True)
class Points:
    lines: Sequence[str]
    """An indented line is a detail of the one before."""
    caution: bool = False


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: Collection[int] = ()
    """The rows that stand out."""


@dataclass(frozen=True)
class Plot:
    title: str
    file_name: str
    svg: str
    inches: tuple[float, float]
    png: bytes | None = None
    """Without it, the plot is left out of the PDF."""


@dataclass(frozen=True)
class Plots:
    plots: Sequence[Plot]


@dataclass(frozen=True)
class Card:
    title: str
    jpeg: bytes
    facts: Sequence[tuple[str, str, bool]]
    """A name, a value, and whether it calls for attention."""

    @classmethod
    def of(cls, title: str, picture: Image, facts: Sequence[tuple[str, str, bool]]) -> "Card":
        small, stored = picture.convert("RGB"), BytesIO()
        small.thumbnail(_CARD_PIXELS)
        small.save(stored, "JPEG", quality=82)
        return cls(title, stored.getvalue(), facts)


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]


Block = Heading | Text | Points | Table | Plots | Cards


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: list[Block] = field(default_factory=list)
