"""The ordinary flaws of a recording, and changes of view, each with what it should do to the measures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.restoration import richardson_lucy
from skimage.transform import resize

from fiberstudio.core.recipe import Region


@dataclass(frozen=True)
class Trial:
    kind: str
    strength: str
    image: np.ndarray
    zoom: float = 1.0
    turn: float = 0.0
    mirrored: bool = False
    lost: tuple[Region, ...] = ()
    """What the flaw removes, and the plain image is therefore measured without."""
    pixel: tuple[float, float] = (1.0, 1.0)


def _without(top, bottom, left, right):
    corners = (top, left), (top, right), (bottom, right), (bottom, left)
    return Region(points=tuple((y - 0.5, x - 0.5) for y, x in corners), exclude=True)


def _resized(image, down, across):
    shape = round(image.shape[1] * down), round(image.shape[2] * across)
    return np.stack(
        [resize(plane, shape, order=3, clip=False, anti_aliasing=min(down, across) < 0.7) for plane in image]
    )


def _deconvolved(image, sigma, rounds):
    """Slice by slice, with a Gaussian for the lens. Mirrored margins keep the frame's edge from ringing."""
    reach = round(3 * sigma)
    spot = np.exp(-0.5 * (np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) / sigma) ** 2)
    margin = 4 * reach
    planes = [richardson_lucy(np.pad(plane, margin, "reflect"), spot / spot.sum(), rounds, False) for plane in image]
    return np.stack(planes)[:, margin:-margin, margin:-margin]


def trials(image: np.ndarray, seed: int = 0, largest_zoom: float = 3) -> Iterator[Trial]:
    """`image` is (z, y, x)."""
    random, (depth, height, width) = np.random.default_rng(seed), image.shape
    black, bright = np.quantile(image, [0.01, 0.998])
    above = np.maximum(image.astype(np.float32) - np.float32(black), 0)
    span = np.float32(bright - black)
    # A camera's offset, which is what makes zero fill differ from a dark background.
    raised = above + span / 2

    for share, gain in ((0.003, 3), (0.009, 10)):
        specks = np.zeros(image.shape, np.float32)
        count = max(round(share * image.size / (50 * min(depth, 3))), 1)
        specks[tuple(random.integers(0, image.shape, (count, 3)).T)] = 1
        specks = ndimage.binary_dilation(specks, np.hypot(*np.ogrid[-4:5, -4:5])[None].repeat(min(depth, 3), 0) <= 4)
        glow = ndimage.gaussian_filter(specks.astype(np.float32), 1.2, axes=(1, 2))
        yield Trial("specks", f"{share:.1%}, x{gain}", above + gain * span * glow)
    for share in (0.0005, 0.003):
        yield Trial("hot pixels", f"{share:.2%}", np.where(random.random(image.shape) < share, 30 * span, above))
    for name, fill in (("zeros", 0), ("NaN", np.nan)):
        yield Trial("fill", f"margin of {name}", np.pad(raised, ((0, 0), (0, 24), (0, 64)), constant_values=fill))
        holed = raised.copy()
        holed[:, : height // 4, : width // 4] = fill
        yield Trial("fill", f"tile of {name}", holed, lost=(_without(-1, height // 4, -1, width // 4),))
    yield Trial("denoised", "Gaussian 0.7", ndimage.gaussian_filter(above, 0.7, axes=(1, 2)))
    yield Trial("denoised", "median 3", ndimage.median_filter(above, (1, 3, 3)))
    yield Trial("deconvolved", "sigma 1.5, 20 rounds", _deconvolved(above + span / 100, 1.5, 20))
    for share in (0.01, 0.04):
        rows = random.normal(0, share * span, (depth, height, 1)).astype(np.float32)
        yield Trial("row offsets", f"{share:.0%}", raised + rows)
    y, x = np.ogrid[:height, :width]
    for gain in (1.15, 1.5):
        yield Trial("seams", f"x{gain}", (above + 0.2 * span) * np.where((y % 128 > 119) | (x % 128 > 119), gain, 1))
    for photons in (200, 50, 25):
        yield Trial("photons", str(photons), random.poisson(above / span * photons).astype(np.float32))
    yield Trial("8 bits", "", np.rint(np.minimum(above / span * 200, 255)).astype(np.uint8))
    for pixels in (3, 17):
        lost = _without(-1, pixels, -1, width + 1), _without(-1, height + 1, -1, pixels)
        yield Trial("crop", f"{pixels} px", above[:, pixels:, pixels:], lost=lost)
    yield Trial("shift", "half a pixel", ndimage.shift(above, (0, 0.5, 0.5), mode="nearest"))
    yield Trial("mirror", "", above[..., ::-1], mirrored=True)
    yield Trial("turn", "90°", np.rot90(above, axes=(1, 2)), turn=90)
    for angle in (11, 37):
        yield Trial("turn", f"{angle}°", ndimage.rotate(raised, angle, axes=(1, 2)), turn=angle)
    for zoom in (0.75, 1.2, 2, 3):
        if zoom <= largest_zoom:
            yield Trial("resize", f"x{zoom}", _resized(above, zoom, zoom), zoom=zoom)
    yield Trial("oblong pixels", "2 high", _resized(above, 1, 2), pixel=(1, 0.5))
    yield Trial("oblong pixels", "2 wide", _resized(above, 2, 1), pixel=(0.5, 1))
    if depth > 1:
        moves = {f"{step} px a slice": np.outer(np.arange(depth), (step, 0)) for step in (1, 3)}
        moves |= {f"jitter {sigma} px": np.rint(random.normal(0, sigma, (depth, 2))) for sigma in (1, 3)}
        for name, shifts in moves.items():
            shifts = (shifts - shifts.min(0)).astype(int)
            room = shifts.max(0)
            moved = [
                np.pad(plane, np.column_stack([shift, room - shift]))
                for plane, shift in zip(raised, shifts, strict=True)
            ]
            yield Trial("drift", name, np.stack(moved))
