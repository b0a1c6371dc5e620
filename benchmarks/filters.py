"""The speed of each filter on one core, beside the usual way of computing it: python -m benchmarks.filters"""

import time

import numpy as np
from scipy import ndimage
from skimage import restoration

from fiberstudio.filters.bandpass import bandpass
from fiberstudio.filters.deconvolve import richardson_lucy, tikhonov_miller


def psf(sigmas):
    point = np.zeros([8 * sigma + 1 for sigma in sigmas], np.float32)
    point.flat[point.size // 2] = 1
    return ndimage.gaussian_filter(point, sigmas, mode="constant")


def rate(work, volume):
    start = time.process_time()
    work(volume)
    return volume.size / (time.process_time() - start) / 1e6


def main():
    planes, stack = (np.random.default_rng(0).random(shape, np.float32) for shape in ((2, 1150, 1150), (24, 300, 300)))
    flat, deep, ring = psf((2, 2)), psf((1, 2, 2)), np.ones(planes.shape[1:])
    cases = {
        "Band-pass": (
            planes,
            lambda volume: bandpass(volume, (1, 1), 40, 3),
            lambda volume: [np.fft.ifft2(np.fft.fft2(plane) * ring).real for plane in volume],
        ),
        "Tikhonov-Miller, 2D": (
            planes,
            lambda volume: tikhonov_miller(volume, (0, 2, 2)),
            lambda volume: [restoration.wiener(plane, flat, 0.01) for plane in volume],
        ),
        "Tikhonov-Miller, 3D": (
            stack,
            lambda volume: tikhonov_miller(volume, (1, 2, 2)),
            lambda volume: restoration.wiener(volume, deep, 0.01),
        ),
        "Richardson-Lucy, 2D, 20 rounds": (
            planes,
            lambda volume: richardson_lucy(volume, (0, 2, 2)),
            lambda volume: [restoration.richardson_lucy(plane, flat, 20) for plane in volume],
        ),
        "Richardson-Lucy, 3D, 20 rounds": (
            stack,
            lambda volume: richardson_lucy(volume, (1, 2, 2)),
            lambda volume: restoration.richardson_lucy(volume, deep, 20),
        ),
    }
    print("| Filter | Million voxels a CPU second | Times numpy or scikit-image |\n|---|---|---|")
    for name, (volume, ours, usual) in cases.items():
        speed = max(rate(ours, volume) for _ in range(3))
        print(f"| {name} | {speed:.0f} | {speed / rate(usual, volume):.1f} |")


if __name__ == "__main__":
    main()
