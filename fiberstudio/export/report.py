"""A report as one HTML file that needs nothing else: no script, no font and no picture outside it."""

from base64 import b64encode
from html import escape

from fiberstudio.export.document import Block, Card, Cards, Document, Heading, Plot, Plots, Points, Table, Text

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
.card { width: 280px; font-size: .85em } img { max-width: 100% }
.card img { width: 280px; height: 220px; object-fit: contain; background: #11141a; border-radius: 4px }
figcaption { font-size: .85em } a { color: #0b7f73 }
dl { display: grid; grid-template-columns: auto 1fr; gap: 0 1em; margin: .2em 0 } dd { margin: 0 }
dd.caution { color: #9c6400; font-weight: 700 }
@media print { body { font-size: 9pt; margin: 0; padding: 0 } .wide { overflow: visible }
  td:not(:last-child) { white-space: normal } th, td { padding-right: .4em } }
"""


def report_html(document: Document) -> str:
    title = escape(document.title)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}</style></head>\n<body>\n"
        f'<h1>{title}</h1><p class="muted">{escape(document.subtitle)}</p>\n'
        + "\n".join(map(_html, document.blocks))
        + "\n</body></html>\n"
    )


def _html(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h2>{escape(text)}</h2>"
        case Text(text, muted):
            return f'<p class="{"muted" * muted}">{escape(text)}</p>'
        case Points(lines, caution):
            items = (f'<li class="{"detail" * line.startswith(" ")}">{escape(line.strip())}</li>' for line in lines)
            return f'<ul class="{"caution" * caution}">{"".join(items)}</ul>'
        case Table(headings, rows, marked):
            body = "".join(
                f'<tr class="{"marked" * (number in marked)}">{"".join(f"<td>{escape(c)}</td>" for c in row)}</tr>'
                for number, row in enumerate(rows)
            )
            head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
            return f'<div class="wide"><table><tr>{head}</tr>{body}</table></div>'
        case Plots(plots):
            return f'<div class="gallery">{"".join(map(_plot, plots))}</div>'
        case Cards(cards):
            return f'<div class="gallery">{"".join(map(_card, cards))}</div>'


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _plot(plot: Plot) -> str:
    address = _address("svg+xml", plot.svg.encode())
    link = f'<a download="{escape(plot.file_name)}" href="{address}">SVG</a>'
    return (
        f'<figure><img alt="{escape(plot.title)}" src="{address}">'
        f"<figcaption>{escape(plot.title)} · {link}</figcaption></figure>"
    )


def _card(card: Card) -> str:
    listed = "".join(
        f'<dt>{escape(name)}</dt><dd class="{"caution" * caution}">{escape(value)}</dd>'
        for name, value, caution in card.facts
    )
    return (
        f'<figure class="card"><img alt="{escape(card.title)}" src="{_address("jpeg", card.jpeg)}">'
        f"<b>{escape(card.title)}</b><dl>{listed}</dl></figure>"
    )
