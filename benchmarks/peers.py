"""Other programs' answers to the same question."""

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork


def _eight_bit(image):
    low, high = np.percentile(image, [0.1, 99.9])
    return image if image.dtype == np.uint8 else (np.clip((image - low) / (high - low), 0, 1) * 255).astype(np.uint8)


def ridge_detector(image, frame: Frame, widths=(3, 5), contrast=(20, 60)):
    """Steger's detector, slice by slice."""
    from ridge_detector import RidgeDetector

    lines = []
    for z, plane in enumerate(_eight_bit(image)):
        detector = RidgeDetector(np.array(widths), *contrast, min_len=8, dark_line=False, estimate_width=False)
        detector.detect_lines(plane)
        lines += [
            np.column_stack([np.full(line.num, z), line.row, line.col]) for line in detector.contours if line.num > 1
        ]
    return FiberNetwork.from_polylines(frame, lines)


def sato_skan(image, frame: Frame, sigmas=(1, 2, 3), slicewise=False):
    """Sato's filter, Otsu's threshold, thinning, and skan's paths between nodes."""
    from skan import Skeleton
    from skimage.filters import sato, threshold_otsu
    from skimage.morphology import skeletonize

    lines = []
    flat = slicewise or frame.planar
    for z, part in enumerate(image if flat else [image]):
        tubes = sato(part.astype(np.float32), sigmas, black_ridges=False)
        skeleton = Skeleton(skeletonize(tubes > threshold_otsu(tubes)))
        paths = (skeleton.path_coordinates(index) for index in range(skeleton.n_paths))
        lines += [np.column_stack([np.full(len(path), z), path]) if flat else path for path in paths]
    return FiberNetwork.from_polylines(frame, lines)


def orientationpy_angle(image, sigma=2.0):
    """Mean angle in degrees and alignment, from the structure tensor of each slice weighted by its anisotropy."""
    import orientationpy

    total = weight = 0.0
    for plane in image:
        gradients = orientationpy.computeGradient(plane.astype(float), mode="gaussian")
        tensor = orientationpy.computeStructureTensor(gradients, sigma=sigma)
        strength = np.sqrt(orientationpy.computeStructureDirectionality(tensor))
        total += (strength * np.exp(2j * np.radians(orientationpy.computeOrientation(tensor)["theta"]))).sum()
        weight += strength.sum()
    return np.degrees(np.angle(total)) / 2, abs(total) / weight
