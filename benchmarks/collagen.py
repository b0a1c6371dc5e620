"""The traced collagen images of Park et al. as folders of images and masks, whole or in part."""

from pathlib import Path

import numpy as np
from PIL import Image

from fiberstudio.workflows.training.labels import Dataset, folder_dataset

_FILES = {"a": "a.tif", "b": "b.png"}


def collagen_dataset(data: Path, folder: Path, names: str = "ab", part: tuple[slice, ...] = ()) -> Dataset:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        for source, target in (_FILES[name], f"{name}.png"), (f"{name}_centerline.png", f"{name}_mask.png"):
            with Image.open(data / "collagen" / source) as picture:
                Image.fromarray(np.array(picture)[part]).save(folder / target)
    return folder_dataset(folder)
