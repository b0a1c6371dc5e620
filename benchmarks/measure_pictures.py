"""Makes the pictures of docs/measures.md: python -m benchmarks.measure_pictures"""

from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

TARGET = Path(__file__).parents[1] / "docs" / "images"
FIBER, MARK, TISSUE = "#0072b2", "#d55e00", "#e4e8ec"
ALONG = np.linspace(-1, 1, 200)
# A point is x + iy, with y upwards. A panel reaches from -2 to 2 and from -1 to 1.


def draw(axes, points, color=FIBER, width=2, **style):
    axes.plot(np.real(points), np.imag(points), color=color, lw=width, **style)


def direction(degrees):
    return np.exp(1j * np.radians(degrees))


def straightness(axes, bend):
    points = 1.5 * ALONG + 1j * bend * np.sin(2 * np.pi * ALONG)
    draw(axes, points, width=3)
    draw(axes, points[[0, -1]], MARK, 1, ls="--", marker="o", ms=4)
    return f"straightness {abs(points[-1] - points[0]) / abs(np.diff(points)).sum():.2f}"


def angle(axes, degrees):
    draw(axes, 1.4 * ALONG, "grey", 0.8, ls=":")
    draw(axes, 0.9 * ALONG * direction(degrees), width=3)
    draw(axes, 0.5 * direction(np.linspace(0, degrees)), MARK, 1)
    return f"{degrees}°".replace("-", "\N{MINUS SIGN}")


def alignment(axes, spread):
    random, middles = np.random.default_rng(0), np.add.outer(np.linspace(-1.5, 1.5, 6), [-0.6j, 0, 0.6j]).ravel()
    angles = 20 + spread * (random.permutation(len(middles)) / len(middles) - 0.5)
    for middle, degrees in zip(middles, angles, strict=True):
        draw(axes, middle + 0.26 * ALONG * direction(degrees))
    return f"alignment {abs(direction(2 * angles).mean()):.2f}"


def junctions(axes, case):
    lines, marks, title = case
    for line in lines:
        draw(axes, line, width=3)
    draw(axes, marks, MARK, 0, marker="o")
    return title


def density(axes, case):
    height, count, title = case
    axes.fill_between([-1.8, 1.8], -height, height, color=TISSUE, lw=0)
    for y in (np.arange(count) + 0.5) / count * 2 - 1:
        draw(axes, 1.7 * ALONG + 1j * (height * y + 0.04 * np.sin(4 * ALONG + 9 * y)))
    return title


def stripes(axes, places, low, high):
    axes.vlines(places[abs(places) < 1.75], low, high, FIBER, lw=2.5)


def sarcomeres(axes, case):
    length, jitter, title = case
    random = np.random.default_rng(1)
    for y in (-0.85, -0.15):
        axes.fill_between([-1.8, 1.8], y, y + 0.5, color=TISSUE, lw=0)
        stripes(axes, length * (np.arange(-9, 10) + jitter * random.uniform(-1, 1, 19)), y, y + 0.5)
    if not jitter:
        draw(axes, [0.55j, length + 0.55j], MARK, 1.5, marker="|")
    return title


def muscle(axes, share):
    axes.fill_between([-1.8, 1.8], -0.8, 0.8, color=TISSUE, lw=0)
    stripes(axes, np.arange(-1.7, 3.6 * share - 1.8, 0.2), -0.8, 0.8)
    return f"muscle share {share:g}"


def nuclei(axes, case):
    elongation, spread, title = case
    middles, around = np.add.outer([-1.2, 0, 1.2], [-0.5j, 0.5j]).ravel(), np.pi * ALONG
    outline = 0.27 * (np.sqrt(elongation) * np.cos(around) + 1j * np.sin(around) / np.sqrt(elongation))
    for middle, turn in zip(middles, (0, 3, 5, 1, 2, 4), strict=True):
        points = middle + outline * direction(20 + spread * turn / 6)
        axes.fill(points.real, points.imag, color=FIBER, lw=0)
    return title


def beat(axes, case):
    """Sarcomere length against time, with its peak at x = -0.4."""
    mark, title = case
    since = 1.8 * ALONG + 0.4
    depth = (1 + np.cos(np.pi * (since / np.where(since < 0, 0.9, 1.6)).clip(-1, 1))) / 2
    draw(axes, 1.8 * ALONG + 1j * (0.7 - 1.4 * depth))
    draw(axes, mark, MARK, 1.5, marker="o", ms=3)
    return title


STRIPS = {
    "length": (straightness, [0, 0.25, 0.75]),
    "angle": (angle, [0, 45, 90, -45]),
    "alignment": (alignment, [0, 60, 120, 180]),
    "junctions": (
        junctions,
        [
            ([[-1.5 - 0.4j, 1.5 - 0.4j], [-0.4j, 1 + 0.7j]], [-0.4j], "a branch"),
            ([[-1.5 - 0.6j, 1.5 + 0.6j], [-1.2 + 0.7j, 1.2 - 0.7j]], [0], "a crossing"),
            ([[-1.5 - 0.3j, 1.5 - 0.3j], [-1.5 + 0.3j, 1.5 + 0.3j]], [], "no junction"),
        ],
    ),
    "density": (density, [(0.9, 6, "a wide tissue"), (0.45, 3, "the same density"), (0.9, 3, "half the density")]),
    "sarcomeres": (sarcomeres, [(0.3, 0, "short"), (0.45, 0, "long"), (0.45, 0.4, "long, low order")]),
    "muscle": (muscle, [1, 0.5, 0.25]),
    "nuclei": (nuclei, [(1, 0, "elongation 1"), (2.5, 180, "2.5, alignment 0"), (2.5, 0, "2.5, alignment 1")]),
    "beats": (
        beat,
        [
            ([-0.4 + 0.7j, -0.4 - 0.7j], "shortening"),
            ([-1.12 + 0.56j, -0.4 + 0.56j], "time to peak"),
            ([-0.4, 0.4], "time to half relaxation"),
        ],
    ),
}


def main():
    for name, (panel, cases) in STRIPS.items():
        figure, drawn = Figure((7, 1.1), dpi=110), BytesIO()
        places = {"left": 0.01, "right": 0.99, "bottom": 0.2, "top": 0.98}
        for axes, case in zip(figure.subplots(1, len(cases), gridspec_kw=places), cases, strict=True):
            axes.text(0, -1.1, panel(axes, case), ha="center", va="top")
            axes.set(xlim=(-2, 2), ylim=(-1, 1), aspect=1)
            axes.set_axis_off()
        figure.savefig(drawn, format="png")
        Image.open(drawn).convert("RGB").quantize(64).save(TARGET / f"measure-{name}.png", optimize=True)


if __name__ == "__main__":
    main()
