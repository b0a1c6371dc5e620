"""Finding which mask belongs to which image, however people name them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.io import is_volume_path

_IMAGE_WORDS = {"image", "images", "img", "imgs", "raw"}
_MASK_WORDS = {
    *("mask", "masks", "label", "labels", "gt", "truth", "groundtruth", "seg", "segmentation", "segmented"),
    *("centerline", "centerlines", "centreline", "centrelines", "skeleton", "annotation", "annotations"),
}
_NO_NAME = _IMAGE_WORDS | _MASK_WORDS | {"ground", "of", "ome", "tif", "tiff", "png", "jpg"}


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[Path, Path]]
    """(image, mask)"""
    unpaired: list[Path]


def pair_files(folder: Path) -> Pairing:
    """From the subfolders images and masks, or from one folder in which masks are named like `a_mask.png`."""
    images, masks = _images_and_masks(folder)
    mask_of: dict[Path, Path] = {}
    for name_of_image, name_of_mask in (_stem, _stem), (_name, _name), (_name, _name_without_suffix):
        groups: dict[object, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for image in images:
            groups[name_of_image(image)][0].append(image)
        for mask in masks:
            groups[name_of_mask(mask)][1].append(mask)
        for named_images, named_masks in filter(all, groups.values()):
            if len(named_images) + len(named_masks) > 2:
                files = ", ".join(str(path.relative_to(folder)) for path in named_images + named_masks)
                raise InputError(f"{folder}: it is unclear which of {files} belong together. Rename or remove one.")
            mask_of[named_images[0]] = named_masks[0]
        used = set(mask_of.values())
        images, masks = [path for path in images if path not in mask_of], [path for path in masks if path not in used]
    if not mask_of:
        raise InputError(
            f"{folder}: no image has a mask of the same name. "
            "Put the images in a subfolder images, and their masks, named alike, in a subfolder masks."
        )
    return Pairing(sorted(mask_of.items()), images + masks)


def _images_and_masks(folder: Path) -> tuple[list[Path], list[Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give the folder that holds the subfolders images and masks.")
    images, masks = _subfolder(folder, "images", _IMAGE_WORDS), _subfolder(folder, "masks", _MASK_WORDS)
    if masks:
        return _volumes_in(images or folder), _volumes_in(masks)
    files = _volumes_in(images or folder)
    named_masks = {path for path in files if _MASK_WORDS.intersection(_words(path.stem))}
    return [path for path in files if path not in named_masks], sorted(named_masks)


def _subfolder(folder: Path, usual: str, words: set[str]) -> Path | None:
    found = [path for path in folder.iterdir() if path.is_dir() and "".join(_words(path.name)) in words]
    found = [path for path in found if path.name.casefold() == usual] or found
    if len(found) > 1:
        raise InputError(f"{folder}: both {found[0].name} and {found[1].name} could hold the {usual}. Rename one.")
    return found[0] if found else None


def _volumes_in(folder: Path) -> list[Path]:
    return sorted(filter(is_volume_path, folder.iterdir()))


def _words(text: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", text.casefold())


def _stem(path: Path) -> object:
    return path.stem.casefold()


def _name(path: Path) -> tuple[str | int, ...]:
    """`Img_007` and `7-mask` have the same name."""
    return tuple(int(word) if word.isdecimal() else word for word in _words(path.stem) if word not in _NO_NAME)


def _name_without_suffix(path: Path) -> object:
    """A last word of the user's own, as in `a_traced`. A number or a lone letter tells images apart instead."""
    name = _name(path)
    return name[:-1] if len(name) > 1 and isinstance(name[-1], str) and len(name[-1]) > 1 else name
