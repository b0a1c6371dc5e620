"""Beats against known answers: `python -m benchmarks.beats FOLDER`, the folder of real cardiac images."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

import fiberstudio
from tests.stained import squeezed, twitches

STILLS = "cell", "tissue", "rod", "zlines_b"
SIDE = 400
FRAMES, PEAKS = 24, (6, 17)
PHOTONS = 100
"""In the brightest parts."""


def movie_of(still: np.ndarray, shortening: float, angle: float | None, path: Path) -> Path:
    """Squeezed along `angle`, or from all sides. With fresh noise, a drift of 0.8 px a frame, and bleaching to half."""
    random, frames = np.random.default_rng(0), []
    for frame, share in enumerate(twitches(FRAMES, PEAKS, rise=3, fall=5)):
        moved = squeezed(still, share * shortening, angle, drift=(0.4 * frame, -0.7 * frame))
        frames.append(random.poisson(2 + moved * PHOTONS / np.quantile(still, 0.995) * 0.5 ** (frame / FRAMES)))
    tifffile.imwrite(path, np.array(frames, np.uint16), ome=True, metadata={"axes": "TYX"})
    return path


def main(folder: Path, scratch: Path) -> None:
    recipe, started = fiberstudio.Recipe(time="all"), time.process_time()  # type: ignore[arg-type]
    beats = fiberstudio.analyze(folder / "beating.ome.tif", recipe).extra_tables["beats"]
    print(f"beating: peaks at {beats['peak_time'].to_list()}, {time.process_time() - started:.0f} CPU seconds")
    for name in STILLS:
        with fiberstudio.open_volume(folder / f"{name}.tif") as volume:
            still = volume.read()[0].astype(float)
        top, left = (max(size - SIDE, 0) // 2 for size in still.shape)
        still = still[top : top + SIDE, left : left + SIDE]
        muscle = fiberstudio.analyze(still).summary["mean_angle_deg"]
        for shortening, angle in (0, muscle), (0.02, muscle), (0.15, muscle), (0.02, None), (0.15, None):
            path = movie_of(still, shortening, angle, scratch / "movie.ome.tif")
            tables = fiberstudio.analyze(path, recipe).extra_tables
            beats, how = tables["beats"].select("peak_time", "shortening").rows(), "from all sides"
            if angle is not None:
                # Sarcomeres that lie askew of the squeeze shorten less.
                turns = np.radians(tables["shortening"]["angle_deg"].to_numpy() - angle)
                lengths = np.hypot((1 - shortening) * np.cos(turns), np.sin(turns))
                how = "along its mean angle" + (f" (its sarcomeres by {1 - np.median(lengths):.2%})" if beats else "")
            found = ", ".join(f"{depth:.2%} at {peak}" for peak, depth in beats)
            print(f"{name} by {shortening:.0%} {how}: {found or 'no beat'}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
