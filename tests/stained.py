"""Images of nuclei, and movies of muscle, with known answers."""

import numpy as np
import tifffile
from scipy import ndimage


def ellipsoid(shape, voxel, center, semi_axes, angle_deg=0.0):
    """Where in a box it lies, and its mask there. Semi-axes are along, across and in z; `center` is in voxels."""
    reach = max(semi_axes) / np.array(voxel) + 1
    box = tuple(slice(max(int(c - r), 0), min(int(c + r) + 1, n)) for c, r, n in zip(center, reach, shape, strict=True))
    z, y, x = ((axis - c) * size for axis, c, size in zip(np.ogrid[box], center, voxel, strict=True))
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    parts = zip((x * cos - y * sin, x * sin + y * cos, z), semi_axes, strict=True)
    return box, sum((part / axis) ** 2 for part, axis in parts) <= 1


def nucleus_labels(shape, voxel, count, seed, semi_axes=(6.0, 3.0, 2.5), touching=0.3):
    """So many nuclei, in um. That share of them is pushed against an earlier one."""
    random, labels, centers = np.random.default_rng(seed), np.zeros(shape, np.int32), []
    while len(centers) < count:
        axes, angle = np.multiply(semi_axes, random.uniform(0.8, 1.2, 3)), random.normal(20, 30)
        places = [random.uniform(0, 1, 3) * (np.array(shape) - 1)]
        if centers and random.random() < touching:
            way = random.normal(size=3) * (shape[0] > 1, 1, 1)
            start = centers[random.integers(len(centers))]
            places = [start + way / np.linalg.norm(way) * away / voxel for away in np.arange(0.5, 3, 0.05) * min(axes)]
            places += [start + (places[-1] - start) * times for times in np.arange(1, 2, 0.02)]
        for center in places:
            if ((center < 0) | (center > np.array(shape) - 1)).any():
                break
            box, mask = ellipsoid(shape, voxel, center, axes, angle)
            if (labels[box][mask] > 0).mean() < 0.02:
                centers.append(center)
                labels[box][mask & (labels[box] == 0)] = len(centers)
                break
    return labels


def photographed(labels, voxel, seed, photons=80, blur=(0.8, 0.3, 0.3), fading=0.5):
    """Each with its own brightness and grain, blurred, fading to this share with depth, and with noise."""
    random = np.random.default_rng(seed)
    grain = ndimage.gaussian_filter(random.normal(size=labels.shape), 0.5 / np.array(voxel))
    light = np.r_[0, random.uniform(0.5, 1, labels.max())][labels] * np.exp(0.2 * grain / grain.std())
    light = ndimage.gaussian_filter(light, np.divide(blur, voxel))
    light += 0.15 * ndimage.gaussian_filter(light, 5 / np.array(voxel))
    light *= (fading ** np.linspace(0, 1, len(light)))[:, None, None]
    return (random.poisson(photons * (light + 0.03)) + random.normal(100, 2, light.shape)).astype(np.uint16)


def write_channels(path, channels, voxel=(1.0, 0.5, 0.5), axes="CZYX", **metadata):
    """An OME-TIFF of the named arrays."""
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", voxel, strict=True)}
    metadata = {"axes": axes, "Channel": {"Name": list(channels)}, **sizes, **metadata}
    stack = np.stack([*channels.values()], axes.index("C")).astype(np.uint16)
    tifffile.imwrite(path, stack, ome=True, photometric="minisblack", metadata=metadata)
    return path


def myofibrils(shape=(160, 200), period=9.0, seed=0, striped=True):
    """Level bands of uneven brightness, each with stripes of its own phase."""
    random, (y, x) = np.random.default_rng(seed), np.ogrid[: shape[0], : shape[1]]
    image = np.zeros(shape)
    for row in range(12, shape[0] - 6, 20):
        stripes = (0.5 + 0.5 * np.cos(2 * np.pi * (x / period + random.random()))) ** 2
        image += np.exp(-(((y - row) / 3.5) ** 2)) * (0.1 + stripes if striped else 0.6)
    grain = ndimage.gaussian_filter(random.normal(size=shape), 6)
    return image * np.exp(0.15 * grain / grain.std())


def squeezed(still, shortening, angle_deg=0.0, drift=(0.0, 0.0)):
    """Along this direction, or from all sides if it is None, towards the middle, and then moved by (y, x)."""
    ways = (
        np.eye(2) if angle_deg is None else np.array([[-np.sin(np.radians(angle_deg)), np.cos(np.radians(angle_deg))]])
    )
    matrix, middle = np.eye(2) + ways.T @ ways * (1 / (1 - shortening) - 1), np.array(still.shape) / 2
    return ndimage.affine_transform(still, matrix, middle - matrix @ (middle + drift), order=3, mode="reflect").clip(0)


def twitches(count, peaks, rise=4.0, fall=6.0):
    """From 0 to 1 at each peak and back, in half waves."""
    since = np.arange(count)[:, None] - np.array(peaks)
    return ((1 + np.cos(np.pi * (since / np.where(since < 0, rise, fall)).clip(-1, 1))) / 2).sum(axis=1)
