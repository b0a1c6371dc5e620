"""Real light fields against their known answers: python -m benchmarks.lightfield_real --data DIR"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage, stats

from fiberstudio.lightfield.calibrate import calibrate
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.views import disc
from fiberstudio.workflows.lightfield.captures import find_lenslets, read_capture, read_frame
from fiberstudio.workflows.lightfield.reconstruct import reconstruct

ZEBRAFISH_PITCH, ZEBRAFISH_CENTRE = 461, (925.2, 926.0)
COTTON_PLANE_AT_ZERO = 24


def zebrafish(folder, model):
    for name in ("white", "frame"):
        found = calibrate(read_frame(folder / f"{name}.png")).calibration
        print(
            f"zebrafish, {name}.png: {len(found.centers_px)} views, pitch off by "
            f"{abs(found.pitch_px - ZEBRAFISH_PITCH):.2f} px, centre by "
            f"{np.linalg.norm(found.middle - ZEBRAFISH_CENTRE):.2f} px"
        )
    lenslets = find_lenslets(read_frame(folder / "white.png"), "white.png")
    for route in ("volume", "paper"):
        settings = LightFieldSettings(route=route, model=model)
        volumes = reconstruct(read_capture(folder / "frame.png"), settings, lenslets).objects.volumes
        shares = ", ".join(f"{share:.1%}" for share in np.sort(volumes)[::-1][:3] / volumes.sum())
        print(f"zebrafish, route {route}: {len(volumes)} objects, the largest with {shares} of the volume")


def cotton(folder, model):
    settings = LightFieldSettings(grid="hex7", disparity="-40:23:1", model=model)
    result = reconstruct(read_capture(folder, settings), settings)
    inner = disc(result.mask.shape[1:], 310)
    for number in (6, 14, 20):
        ours = result.focal_stack[list(result.disparities).index(number - COTTON_PLANE_AT_ZERO)]
        theirs = read_frame(folder / f"plane_{number}.png")
        print(f"cotton, plane {number}: r = {np.corrcoef(ours[inner], theirs[inner])[0, 1]:.4f} away from the rim")
    thickness = result.mask.sum(axis=0)
    depth = np.tensordot(result.disparities, result.mask, 1) / np.maximum(thickness, 1)
    theirs = read_frame(folder / "depth.png")
    # Their map was enlarged with interpolation, so along its outline it fades to 0 through values that are no depths.
    for name, region in {"all of": theirs > 0, "3 px inside": ndimage.binary_erosion(theirs > 0, iterations=3)}.items():
        both = region & (thickness > 0)
        print(
            f"cotton, {name} their depth map: rank correlation {stats.spearmanr(depth[both], theirs[both])[0]:.3f}; "
            f"the mask covers {both.sum() / region.sum():.0%} of it"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default="lightfield")
    arguments = parser.parse_args()
    zebrafish(arguments.data / "lightfield" / "zebrafish", arguments.model)
    cotton(arguments.data / "lightfield" / "cotton", arguments.model)


if __name__ == "__main__":
    main()
