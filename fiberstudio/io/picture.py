"""PNG, JPEG and BMP pictures. Their resolution is a print setting, never a calibration."""

import logging

import imagecodecs
import numpy as np
from PIL import Image

from fiberstudio.io.colors import RGB
from fiberstudio.io.limits import check_limits, check_piece
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.source import damaged

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # libpng remarks on harmless colour profiles.
Image.MAX_IMAGE_PIXELS = None  # Stitched images are larger than Pillow allows; `limits` decides instead.

_FORMATS = ("PNG", "JPEG", "BMP")
_PNG_BIT_DEPTH_AT = 24


def _without_alpha(samples: np.ndarray) -> np.ndarray:
    """What is transparent is background. Of black strokes on nothing, the opacity is the picture."""
    colours, alpha = samples[:-1], samples[-1]
    if alpha.min() == alpha.max():
        return colours
    visible = np.rint(colours * (alpha / np.float32(np.iinfo(alpha.dtype).max))).astype(samples.dtype)
    return visible if visible.any() else np.broadcast_to(alpha, colours.shape)


class PictureVolume(PlaneVolume):
    def open(self, series: int) -> None:
        super().open(series)
        self.read((slice(0, 1),) * 3)  # Only decoding shows that a picture is whole.

    def _open(self, series: int) -> None:
        self.choose_series([""], series)
        with self.path.open("rb") as file:
            header = file.read(_PNG_BIT_DEPTH_AT + 1)
            try:
                picture = Image.open(file, formats=_FORMATS)
            except Image.UnidentifiedImageError:
                raise damaged(self.path, "it does not start like a PNG, JPEG or BMP picture") from None
        self._is_png = picture.format == "PNG"
        self.shape = 1, picture.height, picture.width
        self.dtype = np.dtype(np.uint16 if self._is_png and header[_PNG_BIT_DEPTH_AT] == 16 else np.uint8)
        self._samples = 1 if picture.mode in ("1", "L", "LA", "I;16") else 3
        if self._samples == 3:
            self.name_channels(RGB, 3)
        check_limits(self.path, self.shape, self.dtype)
        check_piece(self.path, (self._samples, *self.shape), self.dtype)

    def _decode(self) -> np.ndarray:
        if self._is_png:  # Pillow would drop the low byte of 16-bit colour.
            pixels = imagecodecs.png_decode(self.path.read_bytes())
        else:
            with Image.open(self.path) as picture:
                pixels = np.asarray(picture.convert("L" if self._samples == 1 else "RGB"))
        samples = np.moveaxis(np.atleast_3d(pixels), -1, 0)
        if len(samples) in (2, 4):
            samples = _without_alpha(samples)
        return np.broadcast_to(samples, (self._samples, *self.shape[1:]))

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        return self.decoded_window(self.path, self._decode, channel, rows, columns)
