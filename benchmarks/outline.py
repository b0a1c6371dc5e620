"""How well the tissue's outline and axis are found, given the true fibers: python -m benchmarks.outline"""

from itertools import product

import numpy as np

from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.geometry import BAND_SHARE
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.measure import measure

ANGLES = (0, 17, 40, 65, 90, -30)
HEIGHT, WIDTH = 600, 800


def errors(tissue):
    """Of the area, in percent, and of the axis, in degrees: NaN where none is found."""
    volume = SimulatedVolume(tissue)
    image = volume.read().astype(np.float32)
    dark, bright = np.percentile(image[:, ::4, ::4], [5, 99.5])
    result = measure(Tracing("", volume.truth, Thumbnail((image - dark) / (bright - dark), (1, 1, 1)), RunRecord()))
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    turn = np.radians(tissue.mean_angle)
    off_axis = np.abs((x - WIDTH / 2) * np.sin(turn) + (y - HEIGHT / 2) * np.cos(turn))
    true_share = (off_axis < BAND_SHARE * HEIGHT).mean() if tissue.outline else 1
    axis = result.summary["axis_angle_deg"]
    return (
        100 * (result.tissue.any(axis=0).mean() / true_share - 1),
        np.nan if axis is None else abs(wrap_angle(axis - tissue.mean_angle)),
    )


def main():
    print("| Tissue | Slices | Fibers cover | Worst area error | Axes found | Worst axis error |\n" + "|---" * 6 + "|")
    for band, slices, density in product((True, False), (1, 8), (0.03, 0.2)):
        shape = slices, HEIGHT, WIDTH
        tissues = [
            Tissue(shape=shape, seed=seed, mean_angle=angle, outline=band, density=density)
            for seed, angle in enumerate(ANGLES, 7000)
        ]
        areas, axes = np.transpose([errors(tissue) for tissue in tissues])
        axes = axes[np.isfinite(axes)]
        print(
            f"| {'a band' if band else 'fills the frame'} | {slices} | {density:.0%} | {max(areas, key=abs):+.1f}% "
            f"| {len(axes)} of {len(ANGLES)} | {f'{axes.max():.1f}°' if len(axes) else ''} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
