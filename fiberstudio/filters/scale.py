"""Fiber width and striation period, and the resampling that brings them to the size a model knows best.

The model works over a tenfold range of sizes, so the choice matters little, and it changes bit by bit with the image.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fiberstudio.core import field
from fiberstudio.core.contrast import CELL, local_levels
from fiberstudio.core.field import FIELD_CELL, MODEL_PERIOD, MODEL_WIDTH
from fiberstudio.core.sarcomeres import LENGTHS_UM
from fiberstudio.filters.pieces import piece_extents

WORKING_WIDTH = 3.7
"""Pixels that wider fibers are shrunk to: about what a lens gives, so an enlarged image is seen like its original."""
LARGEST_SHRINK = 32.0
SMALLEST_SHRINK = 0.6
ENLARGED_BELOW = 0.7
"""Of the model's sizes. Enlarging costs time, so stacks and stripes that are finer are brought up to this and no
further. Single images of smooth fibers go all the way, since more of the finest are found the larger they are."""
NOT_RESAMPLED = 0.06
CLOSER_LOOK = 1.3
"""Widths are judged this much enlarged. Shrinking hides the thinnest fibers, which would call for more shrinking."""
FINEST_Z_STEP = 1.8
"""In model pixels. Finer slices are averaged, if they show the same."""
ALIKE = 0.5
"""The likeness of neighbouring slices above which they may be averaged."""
THIN_STACK = 16
ALL_THE_SAME = 0.9

_IN_FOCUS, _DARK = 0.8, 0.03
"""Of the detail in the sharpest slice."""
_DEEPEST_FOCUS = 1.6
"""In periods, between the blurred slices on either side of a single layer of muscle."""
_LONGEST_LIKELY_UM = 3.5
"""An even grating that is coarser than this is more likely fibers than overstretched sarcomeres."""
_MASK_WIDTH = 5.0
_RIDGE_AREA = 3.0
"""Of the model's ridge, for each pixel of length."""
_ON_RIDGE = 0.4
_STUB_WIDTHS = 3.0, 6.0
"""The length of a piece of ridge, from one that says nothing of the scale to a fiber."""
_CALMED_PEAK = 0.75
"""What smoothing by one pixel leaves of a typical fiber's height."""
_MUSCLE_WEIGHT = 3.0
_CONFIRMED = (0.03, 0.15), (0.15, 1.0)
"""Muscle counts for less where its stripes explain little of the image: it is then often seen at a wrong scale."""
_LEAST_COVER = 0.008
_NEAR_NOISE = 4.0
"""Sigmas."""
_FAR_BRIGHTER = 5.0
_SPECK_COVER = 0.003
_OUTSHONE_SIGMAS = 10.0, 16.0
_OUTSHINING_COVER = 1.0, 2.5
"""Of the fibers' own. Specks on a dim tissue cover less."""
_FADED = 0.75
_CHANCE_LOSS = 100.0
"""Pixels of length: a doubtful fiber or two, which any noise may take."""
_FLAT_TOP = 0.985
_HIDDEN_LENGTH = 0.5
"""Of the length seen from afar. Where a closer look finds more, thin fibers set the scale."""
_MORE_LENGTH = 1.2
_STRAIGHT = 0.93
"""An alignment."""
_THINNEST_STRIPE = 0.2
"""Of its period."""
_CHANCE_STRIPES = 0.03
"""Of the length of smooth fibers: so much is taken for muscle by chance."""
_MANY_STRIPES, _SEEN_CLOSER = 60, 0.1
"""Muscle seen from afar is believed with so many sarcomeres, or if a closer look shows that share of it."""
_FEWEST_PIXELS = 25.0
"""Of fiber length: less says nothing about the scale."""


@dataclass(frozen=True)
class Sizes:
    """In pixels; `None` where the image shows no fibers, or no stripes."""

    width: float | None = None
    period: float | None = None
    striated: float = 1.0
    """The share of the say in the scale that goes to the period, where there is one."""

    def shrink(self, *, planar: bool) -> float:
        """Image pixels to a model pixel. Small departures from 1 are not worth the blur of resampling."""
        by_width = self.width / WORKING_WIDTH if self.width else 1.0
        share = self._say_of_period
        ideal = float(by_width ** (1 - share) * ((self.period or MODEL_PERIOD) / MODEL_PERIOD) ** share)
        below = ENLARGED_BELOW ** (share if planar else 1)
        shrink = min(ideal, LARGEST_SHRINK) if ideal > 1 else min(max(ideal / below, SMALLEST_SHRINK), 1)
        return shrink if abs(math.log(shrink)) > NOT_RESAMPLED else 1.0

    def judged_at(self, *, planar: bool) -> float:
        """The shrink of the look that tells these sizes best."""
        return max(float(self.shrink(planar=planar) / CLOSER_LOOK ** (1 - self._say_of_period)), SMALLEST_SHRINK)

    @property
    def _say_of_period(self) -> float:
        return self.striated if self.period and self.width else float(bool(self.period))

    @property
    def is_mostly_muscle(self) -> bool:
        return bool(self.period) and self.striated >= 0.5

    def are_thin_beside(self, period: float) -> bool:
        """Whether these fibers are too thin to be stripes of that period."""
        return self.width is not None and self.width < _THINNEST_STRIPE * period

    def could_be_muscle(self, pixel_um: float) -> bool:
        return LENGTHS_UM[0] <= (self.period or 0) * pixel_um <= _LONGEST_LIKELY_UM


class Likeness(NamedTuple):
    """Correlations of the fine structure in a stack's slices."""

    neighbours: float = 1.0
    ends: float = 0.0
    """Of the first with the last."""
    focus: tuple[float, ...] = (1.0,)
    """How much of it each slice holds, against the sharpest."""


class Look(NamedTuple):
    """What the model found in some windows at one scale: a value for each of their field's cells."""

    shrink: float
    smooth: np.ndarray
    """The length of smooth fiber, in model pixels."""
    striated: np.ndarray
    widths: np.ndarray
    periods: np.ndarray
    """In the image's pixels."""
    directions: np.ndarray
    """exp(2i x angle)."""
    heights: np.ndarray
    """Of the brightest value above the local background."""
    at_top: np.ndarray
    """Whether that value is as high as any in the window."""

    @classmethod
    def of(
        cls,
        shrink: float,
        image: np.ndarray,
        ridge: np.ndarray,
        cells: np.ndarray,
        waves: np.ndarray,
    ) -> "Look":
        """`waves` hold, for each cell, the share of the variance that its stripes explain and their true period."""
        rows, columns = (size // FIELD_CELL for size in image.shape)
        cells, (explained, periods) = cells[:, :rows, :columns], waves[:, :rows, :columns]

        def on_cells(plane: np.ndarray) -> np.ndarray:
            return plane[: rows * FIELD_CELL, : columns * FIELD_CELL].reshape(rows, FIELD_CELL, columns, FIELD_CELL)

        # Doubtful answers count for little: they are most of what the model gives at a wrong scale.
        sure = np.clip(3 * on_cells(ridge).max((1, 3)) - 0.8, 0, 1)
        widths = MODEL_WIDTH * np.exp(cells[field.WIDTH])
        # From afar, a nucleus is a short fiber.
        sure *= np.interp(on_cells(piece_extents(ridge > _ON_RIDGE)).max((1, 3)) / widths, _STUB_WIDTHS, (0, 1))
        smooth = on_cells(ridge).sum((1, 3)) / _RIDGE_AREA * sure * (1 - cells[field.TERRITORY])
        striated = np.clip(2.5 * cells[field.MUSCLE] - 1.25, 0, 1) * FIELD_CELL**2 / periods
        striated *= np.interp(explained, *_CONFIRMED)
        # Noise would add to the peaks and take from the background, and so make a dim image seem of more contrast.
        calm = ndimage.gaussian_filter(image, 1.0, truncate=2)
        background = local_levels(calm[None], planar=True).background[0]
        background = background.repeat(CELL // FIELD_CELL, 0).repeat(CELL // FIELD_CELL, 1)
        peaks = np.nan_to_num(on_cells(image).max((1, 3)))
        at_top = peaks >= _FLAT_TOP * peaks.max(initial=0)
        heights = np.nan_to_num(on_cells(calm).max((1, 3)) - background[:rows, :columns]).clip(0) / _CALMED_PEAK
        directions = cells[field.COS] + 1j * cells[field.SIN]
        return cls(
            shrink,
            *(
                each.ravel()
                for each in (smooth, striated, shrink * widths, shrink * periods, directions, heights, at_top)
            ),
        )

    @classmethod
    def pooled(cls, looks: list["Look"]) -> "Look":
        return cls(looks[0].shrink, *(np.concatenate(each) for each in list(zip(*looks, strict=True))[1:]))

    @property
    def covers(self) -> tuple[float, float]:
        """The shares of the windows' area that smooth fibers and muscle cover."""
        area = max(len(self.smooth), 1) * FIELD_CELL**2 * self.shrink
        return float(self.smooth @ self.widths) / area, float(self.striated @ self.periods) / area

    @property
    def length(self) -> float:
        """Of fiber, for each of the image's pixels."""
        return float(self.smooth.sum() + self.striated.sum()) / (max(len(self.smooth), 1) * FIELD_CELL**2 * self.shrink)

    @property
    def sizes(self) -> Sizes:
        smooth, striated = float(self.smooth.sum()), float(self.striated.sum())
        # The harmonic mean favours thin fibers, which shrinking would erase, where thick ones are still found.
        width = smooth / float(self.smooth @ (1 / self.widths)) if smooth > _FEWEST_PIXELS else None
        if striated <= _FEWEST_PIXELS + _CHANCE_STRIPES * smooth:
            return Sizes(width)
        period = math.exp(float(self.striated @ np.log(self.periods)) / striated)
        return Sizes(width, period, _MUSCLE_WEIGHT * striated / (_MUSCLE_WEIGHT * striated + smooth))

    def height(self, share: float) -> float | None:
        """The height above the local background that this share of the fibers stay under."""
        weights = self.smooth + self.striated
        if weights.sum() <= _FEWEST_PIXELS:
            return None
        return float(np.quantile(self.heights, share, weights=weights, method="inverted_cdf"))

    @property
    def has_specks(self) -> bool:
        """Whether enough is far brighter than the fibers to rule the image's spectrum."""
        return bool(np.mean(self.heights > _FAR_BRIGHTER * (self.height(0.5) or math.inf)) > _SPECK_COVER)

    def outshining(self, typical: float, noise: float) -> float:
        """The height of bodies beside which fibers of this `typical` height are mere background; 0 if there are none.

        That is where the fibers are few and near the noise, as the cytoplasm around stained nuclei is.
        """
        far_brighter = self.heights[self.heights > _FAR_BRIGHTER * typical]
        if not len(far_brighter):
            return 0.0
        cover = len(far_brighter) / len(self.heights) / (sum(self.covers) + 1e-9)
        faint = np.interp(typical * self.shrink / (noise + 1e-9), _OUTSHONE_SIGMAS, (1, 0))
        return float(np.median(far_brighter) * faint * np.interp(cover, _OUTSHINING_COVER, (0, 1)))

    def is_near_noise(self, noise: float) -> bool:
        """Whether there are fibers to speak of, and few sigmas above noise that is this strong in the input."""
        return sum(self.covers) > _LEAST_COVER and (self.height(0.5) or 0) * self.shrink < _NEAR_NOISE * noise

    def fades_in(self, noisier: "Look") -> bool:
        """If half the light would lose this much of the fibers, many are lost already."""
        own = float((self.smooth + self.striated).sum())
        return noisier.length < self.length * (_FADED - _CHANCE_LOSS / max(own, 1))

    @property
    def is_clipped(self) -> bool:
        """Whether most fibers are exactly as bright as the brightest."""
        weights = self.smooth + self.striated
        return bool(weights @ self.at_top > weights.sum() / 2)

    def explains_more_than(self, finer: "Look", longest: float) -> bool:
        """Up close, long stripes look like fibers; from afar, a myofibril or a bundle looks like one thick fiber.

        `longest` is the greatest `length` of any closer look.
        """
        (smooth, muscle), (finer_smooth, finer_muscle) = self.covers, finer.covers
        is_thick = smooth > 4 * (finer_smooth + finer_muscle) + 0.01 and longest < _HIDDEN_LENGTH * self.length
        return (
            is_thick and self.smooth.sum() > 2 * _FEWEST_PIXELS
        ) or muscle > 1.5 * finer_muscle + 0.9 * finer_smooth + 0.005

    def shows_more_fibers_than(self, finer: "Look") -> bool:
        """Of smooth ones. From too close, a model misses them, and takes the noise's grain for fibers and stripes."""
        are_smooth = self.sizes.width is not None and not self.sizes.period
        # Striated fibers look smooth from afar, so a closer look at those is the better one.
        are_smooth &= bool(finer.smooth.sum() > max(finer.striated.sum(), _FEWEST_PIXELS))
        return are_smooth and self.length > _MORE_LENGTH * finer.length

    def has_chance_stripes(self, closer: "Look") -> bool:
        """Whether its muscle is a few stripes of which a closer look shows nothing. Any texture has those from afar."""
        stripes = float(self.striated @ (self.shrink / self.periods))
        smooth, muscle = self.covers
        return muscle > smooth and stripes < _MANY_STRIPES and closer.covers[1] < _SEEN_CLOSER * muscle

    @property
    def is_straight(self) -> bool:
        """Whether its stripes run all one way."""
        return bool(abs(self.striated @ self.directions) > _STRAIGHT * (self.striated @ np.abs(self.directions)))


def mask_shrink(width: float | None) -> float:
    """A mask is thinned at its own size unless its fibers are clearly wider than a ridge."""
    shrink = (width or 0) / _MASK_WIDTH
    return min(shrink, LARGEST_SHRINK) if shrink > 1.1 else 1.0


def mask_width(masks: list[np.ndarray]) -> float | None:
    """A band's area is its width times its length, and its outline crosses 4 / pi rows and columns a pixel."""
    area = sum(int(mask.sum()) for mask in masks)
    outline = sum(int(np.diff(mask, axis=axis).sum()) for mask in masks for axis in (1, 2))
    return 2 * area / (outline * math.pi / 4) if outline else None


def slices_to_merge(z_step: float, depth: int, likeness: Likeness, period: float | None = None) -> float:
    """Slices that differ are never averaged, whatever their step is said to be.

    `z_step` is in model pixels, and so is `period`, which is given where the stack is mostly muscle.
    """
    if likeness.neighbours <= ALIKE:
        return 1.0
    focus = np.array(likeness.focus)
    # Solid muscle in register looks the same at any depth too, but unlike a single layer it stays in focus.
    is_solid = period is not None and ((focus >= _IN_FOCUS).sum() + 1) * z_step > _DEEPEST_FOCUS * period
    shows_depth = is_solid or focus[[0, -1]].min() < _DARK
    if not shows_depth and depth <= THIN_STACK and likeness.ends > ALL_THE_SAME * likeness.neighbours:
        # Every slice shows the same, so depth would be traced from noise.
        return depth
    merge = FINEST_Z_STEP / z_step
    return merge if math.log(merge) > NOT_RESAMPLED else 1.0
