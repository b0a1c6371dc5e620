"""Drawing for the pictures in a result folder. Pillow does it, since matplotlib takes a second to load."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fiberstudio.core.files import atomic_path
from fiberstudio.core.volume import Color

Rectangle = tuple[float, float, float, float]
"""Left, top, right, bottom."""

PAPER: Color = (17, 20, 26)
CARD: Color = (27, 31, 40)
RULE: Color = (62, 69, 84)
INK: Color = (236, 239, 244)
MUTED: Color = (150, 159, 176)
ACCENT: Color = (96, 170, 250)


def unit_label(unit: str) -> str:
    return unit.replace("um", "µm").replace("2", "²").replace("3", "³")


def readable(value: float | None, suffix: str = "") -> str:
    """Three digits or all before the point; a dash for a measure that does not exist."""
    if value is None:
        return "\N{EN DASH}"
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return digits.replace("-", "\N{MINUS SIGN}") + suffix


def round_below(most: float) -> float:
    """The last of 1, 2, 5, 10, 20 and so on, or of their fractions, that is at most `most`."""
    power = 10.0 ** np.floor(np.log10(most))
    return float(max(factor * power for factor in (1, 2, 5) if factor == 1 or factor * power <= most))


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), PAPER)
        self.draw = ImageDraw.Draw(self.image)
        self._fonts: dict[tuple[int, bool], ImageFont.FreeTypeFont] = {}

    def _font(self, size: int, bold: bool) -> ImageFont.FreeTypeFont:
        if (size, bold) not in self._fonts:
            package = find_spec("matplotlib")
            assert package and package.origin
            name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
            path = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / name
            self._fonts[size, bold] = ImageFont.truetype(path, size)
        return self._fonts[size, bold]

    def text(
        self,
        at: tuple[float, float],
        words: str,
        size: int = 13,
        color: Color = MUTED,
        *,
        anchor: str = "ls",
        bold: bool = False,
        room: float = np.inf,
    ) -> None:
        """One line, cut short if it is wider than `room`."""
        font, words = self._font(size, bold), " ".join(words[:300].split())
        while len(words) > 1 and font.getlength(words) > room:
            words = words[:-2] + "…"
        self.draw.text(at, words, color, font, anchor)

    def card(self, box: Rectangle) -> None:
        self.draw.rounded_rectangle(box, 10, CARD)

    def scale_bar(self, picture: Rectangle, length_per_pixel: float, unit: str) -> None:
        """Under the left end of a picture."""
        left, _, right, bottom = picture
        length = round_below(max(right - left, 200) / 5 * length_per_pixel)
        end = left + round(length / length_per_pixel)
        self.draw.rectangle((left, bottom + 17, end - 1, bottom + 21), INK)
        self.text((end + 10, bottom + 25), f"{length:g} {unit_label(unit)}", 14, INK)

    def color_key(self, right: float, top: float, colors: np.ndarray, labels: Sequence[str]) -> None:
        """A strip of (n, 3) colours, with evenly spaced labels under it."""
        left = round(right) - len(colors)
        self.image.paste(Image.fromarray(np.repeat(colors[None], 8, axis=0)), (left, round(top)))
        for x, label in zip(np.linspace(left, right, len(labels)), labels, strict=True):
            self.text((x, top + 23), label, 12, anchor="ls" if x == left else "rs" if x == right else "ms")

    def save(self, path: Path) -> None:
        with atomic_path(path) as draft:
            self.image.save(draft, "PNG", compress_level=1)
