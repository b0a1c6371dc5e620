"""A report on A4 pages. Text wraps, and a table too wide for the page continues below, so nothing is cut."""

from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import get_data_path
from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import inch, mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from fiberstudio.core.files import atomic_path
from fiberstudio.export.document import Block, Card, Cards, Document, Heading, Plot, Plots, Points, Table, Text

_MARGIN, _FRAME_PADDING = 16 * mm, 6
_WIDTH = A4[0] - 2 * _MARGIN - 2 * _FRAME_PADDING
_INK, _MUTED, _RULE, _TINT, _CAUTION = "#1b222c", "#5d6877", "#d3d9e0", "#eef7f5", "#9c6400"
_PLAIN, _BOLD = "DejaVuSans", "DejaVuSans-Bold"
_CELL_SIZE, _CELL_PADDING = 7, 3
_WIDEST_WORD = 110.0
"""In points. A longer word is broken rather than given a wider column."""
_CARDS_IN_A_ROW, _CARD_HEIGHT = 4, 92
_LEAST_PLOT_SCALE, _TALLEST_PLOT = 0.8, 220 * mm
_LONGEST_CELL = 1500
"""Characters. A row cannot be taller than a page."""


def _style(size: float, color: str = _INK, font: str = _PLAIN, **options: Any) -> ParagraphStyle:
    return ParagraphStyle("", fontName=font, fontSize=size, leading=1.35 * size, textColor=color, **options)


def _text(text: str, style: ParagraphStyle, **options: Any) -> platypus.Paragraph:
    printable = "".join(character if character.isprintable() or character == "\xa0" else " " for character in text)
    return platypus.Paragraph(escape(printable, quote=False), style, **options)


@cache
def _register_fonts() -> None:
    """matplotlib's, which have Greek and the signs of units. PDF's own fonts do not."""
    for name in _PLAIN, _BOLD:
        pdfmetrics.registerFont(TTFont(name, str(Path(get_data_path()) / "fonts" / "ttf" / f"{name}.ttf")))


def write_pdf(document: Document, path: Path) -> None:
    _register_fonts()

    def footer(canvas: Any, page: Any) -> None:
        canvas.setFont(_PLAIN, 7)
        canvas.setFillColor(_MUTED)
        canvas.drawString(_MARGIN + _FRAME_PADDING, 10 * mm, document.title[:80])
        canvas.drawRightString(A4[0] - _MARGIN - _FRAME_PADDING, 10 * mm, str(page.page))

    story = [_text(document.title, _style(18, font=_BOLD)), _text(document.subtitle, _style(8.5, _MUTED))]
    for block, following in zip(document.blocks, [*document.blocks[1:], None], strict=False):
        if isinstance(block, Heading):
            story.append(platypus.CondPageBreak(inch * (1.5 if isinstance(following, Points | Table) else 3)))
        story += _flow(block)
    content, margins = BytesIO(), {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    pages = platypus.SimpleDocTemplate(
        content, pagesize=A4, title=document.title, author="", subject="", creator="FiberStudio", **margins
    )
    pages.build(story, onFirstPage=footer, onLaterPages=footer)
    with atomic_path(path) as draft:
        draft.write_bytes(content.getvalue())


def _flow(block: Block) -> Iterator[platypus.Flowable]:
    match block:
        case Heading(text):
            yield _text(text, _style(12, font=_BOLD, spaceBefore=14))
            yield platypus.HRFlowable("100%", 0.5, color=_RULE, spaceBefore=1, spaceAfter=6)
        case Text(text, muted):
            yield _text(text, _style(7.5, _MUTED, spaceAfter=3) if muted else _style(8.5, spaceAfter=6))
        case Points(lines, caution):
            for line in lines:
                indent = 14 * line.startswith(" ")
                style = _style(8.5, leftIndent=12 + indent, bulletIndent=indent, bulletFontName=_PLAIN, spaceAfter=2)
                yield _text(line.strip(), style, bulletText="⚠" if caution else "◦" if indent else "•")
        case Table():
            yield from _tables(block)
        case Plots(plots):
            yield from _plot_rows([plot for plot in plots if plot.png])
        case Cards(cards):
            for start in range(0, len(cards), _CARDS_IN_A_ROW):
                own = cards[start : start + _CARDS_IN_A_ROW]
                yield _side_by_side(list(map(_card, own)), [_WIDTH / _CARDS_IN_A_ROW] * len(own))


def _tables(table: Table) -> Iterator[platypus.Flowable]:
    """The columns that do not fit follow in a further table, which repeats the first."""
    rows = [[cell[:_LONGEST_CELL] for cell in row] for row in [table.headings, *table.rows]]
    fonts = [_BOLD if number == 0 or number - 1 in table.marked else _PLAIN for number in range(len(rows))]

    def width(texts: Iterator[tuple[str, str]]) -> float:
        widths = (pdfmetrics.stringWidth(text, font, _CELL_SIZE) for text, font in texts)
        return float(max(widths, default=0)) + 2 * _CELL_PADDING + 1

    columns = [list(zip(column, fonts, strict=True)) for column in zip(*rows, strict=True)]
    least = [min(width((word, f) for text, f in own for word in text.split(" ")), _WIDEST_WORD) for own in columns]
    most = [max(width(iter(own[1:])), narrow) for own, narrow in zip(columns, least, strict=True)]
    parts = [[0]]
    for column in range(1, len(columns)):
        if sum(least[own] for own in parts[-1]) + least[column] > _WIDTH:
            parts.append([0])
        parts[-1].append(column)
    for part in parts:
        cells = [
            [_text(row[own], _style(_CELL_SIZE, font=font)) for own in part]
            for row, font in zip(rows, fonts, strict=True)
        ]
        style: list[tuple[Any, ...]] = [
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
            ("VALIGN", (0, 0), (-1, 0), "BOTTOM"),
            ("LINEBELOW", (0, 0), (-1, -1), 0.3, _RULE),
            ("LINEBELOW", (0, 0), (-1, 0), 0.7, _MUTED),
            *((f"{side}PADDING", (0, 0), (-1, -1), _CELL_PADDING) for side in ("LEFT", "RIGHT")),
            *((f"{side}PADDING", (0, 0), (-1, -1), 2) for side in ("TOP", "BOTTOM")),
            *(("BACKGROUND", (0, number + 1), (-1, number + 1), _TINT) for number in table.marked),
        ]
        widths = _shared_out([least[own] for own in part], [most[own] for own in part])
        yield platypus.LongTable(cells, widths, style=style, repeatRows=1, spaceAfter=6)


def _shared_out(least: list[float], most: list[float]) -> list[float]:
    """Widths that fill the page. Columns that need little to stay on one line get it first."""
    widths, spare = list(least), _WIDTH - sum(least)
    order = sorted(range(len(least)), key=lambda column: most[column] - least[column])
    for rank, column in enumerate(order):
        given = min(most[column] - least[column], spare / (len(order) - rank))
        widths[column], spare = widths[column] + given, spare - given
    return [width + spare / len(widths) for width in widths]


def _side_by_side(cells: Sequence[Any], widths: Sequence[float]) -> platypus.Table:
    style = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]
    return platypus.Table([list(cells)], list(widths), style=style, hAlign="LEFT", spaceAfter=4)


def _plot_rows(plots: list[Plot]) -> Iterator[platypus.Flowable]:
    while plots:
        count = 2 if all(plot.inches[0] * inch * _LEAST_PLOT_SCALE <= _WIDTH / 2 for plot in plots[:2]) else 1
        row, plots, room = plots[:count], plots[count:], _WIDTH / count
        scales = [min(inch, (room - 6) / plot.inches[0], _TALLEST_PLOT / plot.inches[1]) for plot in row]
        pictures = [
            platypus.Image(BytesIO(plot.png or b""), plot.inches[0] * scale, plot.inches[1] * scale, mask=None)
            for plot, scale in zip(row, scales, strict=True)
        ]
        yield _side_by_side(pictures, [room] * len(row))


def _card(card: Card) -> list[platypus.Flowable]:
    picture = platypus.Image(
        BytesIO(card.jpeg), _WIDTH / _CARDS_IN_A_ROW - 8, _CARD_HEIGHT, "proportional", hAlign="LEFT"
    )
    facts = (
        _text(f"{name}: {value}"[:200], _style(6.5, *((_CAUTION, _BOLD) if caution else (_MUTED,))))
        for name, value, caution in card.facts
    )
    return [picture, _text(card.title, _style(6, font=_BOLD, spaceBefore=2)), *facts]
