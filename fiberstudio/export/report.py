"""A report as one HTML file that needs nothing else: no script, no font and no picture outside it."""

from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from html import escape
from io import BytesIO

from PIL.Image import Image

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b222c; background: #fff; max-width: 1180px; margin: 2em auto;
  padding: 0 1.5em; overflow-wrap: break-word }
h1 { font-size: 1.9em; margin: 0 } h2 { margin: 1.8em 0 .5em; border-bottom: 1px solid #d3d9e0; font-size: 1.25em }
p { max-width: 62em } .muted, figcaption, dt { color: #5d6877 }
ul { padding: .7em 1em .7em 2em; border-radius: 6px; background: #eef7f5 } ul.caution { background: #fdf3df }
li.detail { margin-left: 1.4em; list-style: circle }
.wide { overflow-x: auto } table { border-collapse: collapse; font-size: .9em; font-variant-numeric: tabular-nums }
th, td { padding: .3em 1.3em .3em .4em; text-align: left; border-bottom: 1px solid #e4e8ee; vertical-align: top }
td:not(:last-child) { white-space: nowrap }
th { border-color: #5d6877 } tr.marked { font-weight: 600; background: #eef7f5 }
.gallery { display: flex; flex-wrap: wrap; gap: 18px } figure { margin: 0; break-inside: avoid }
.plot { width: 375px } .plot.broad { width: auto } .card { width: 280px; font-size: .85em } img { max-width: 100% }
.card img { width: 280px; height: 220px; object-fit: contain; background: #11141a; border-radius: 4px }
figcaption { font-size: .85em } a { color: #0b7f73 }
dl { display: grid; grid-template-columns: auto 1fr; gap: 0 1em; margin: .2em 0 } dd { margin: 0 }
dd.caution { color: #9c6400; font-weight: 700 }
"""
_CARD_PIXELS = (560, 440)


class Report:
    """Every text that it is given is escaped."""

    def __init__(self, title: str, subtitle: str) -> None:
        self._title = escape(title)
        self._parts = [f'<h1>{self._title}</h1><p class="muted">{escape(subtitle)}</p>']

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str, *, muted: bool = False) -> None:
        self._parts.append(f'<p class="{"muted" * muted}">{escape(text)}</p>')

    def points(self, lines: Iterable[str], *, caution: bool = False) -> None:
        """An indented line is a detail of the one before."""
        items = "".join(f'<li class="{"detail" * line.startswith(" ")}">{escape(line.strip())}</li>' for line in lines)
        self._parts.append(f'<ul class="{"caution" * caution}">{items}</ul>')

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]], marked: Collection[int] = ()) -> None:
        head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
        body = "".join(
            f'<tr class="{"marked" * (number in marked)}">{"".join(f"<td>{escape(cell)}</td>" for cell in row)}</tr>'
            for number, row in enumerate(rows)
        )
        self._parts.append(f'<div class="wide"><table><tr>{head}</tr>{body}</table></div>')

    def gallery(self, figures: Iterable[str]) -> None:
        """Of what `plot` and `card` return."""
        self._parts.append(f'<div class="gallery">{"".join(figures)}</div>')

    def html(self) -> str:
        return (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{_STYLE}</style></head>\n<body>\n"
            + "\n".join(self._parts)
            + "\n</body></html>\n"
        )


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def plot(svg: str, title: str, file_name: str, *, broad: bool = False) -> str:
    address = _address("svg+xml", svg.encode())
    link = f'<a download="{escape(file_name)}" href="{address}">SVG</a>'
    return (
        f'<figure class="plot{" broad" * broad}"><img alt="{escape(title)}" src="{address}">'
        f"<figcaption>{escape(title)} · {link}</figcaption></figure>"
    )


def card(picture: Image, title: str, facts: Iterable[tuple[str, str, bool]]) -> str:
    """Each fact is a name, a value, and whether it calls for attention."""
    small, stored = picture.convert("RGB"), BytesIO()
    small.thumbnail(_CARD_PIXELS)
    small.save(stored, "JPEG", quality=82)
    listed = "".join(
        f'<dt>{escape(name)}</dt><dd class="{"caution" * caution}">{escape(value)}</dd>'
        for name, value, caution in facts
    )
    return (
        f'<figure class="card"><img alt="{escape(title)}" src="{_address("jpeg", stored.getvalue())}">'
        f"<b>{escape(title)}</b><dl>{listed}</dl></figure>"
    )
