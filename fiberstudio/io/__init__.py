"""Reading microscope files: one reader a format, behind `open_volume`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fiberstudio.core.axes import parse_axes
from fiberstudio.core.volume import Volume
from fiberstudio.io.readers import SUFFIXES, is_volume_path, reader_of
from fiberstudio.io.reorder import reordered
from fiberstudio.io.source import explained
from fiberstudio.io.unnamed_pages import UnclearAxesError, guess_axes

if TYPE_CHECKING:
    from fiberstudio.core.recipe import Recipe

__all__ = ["SUFFIXES", "UnclearAxesError", "is_volume_path", "open_input", "open_volume"]


def open_volume(path: str | Path, series: int = 1, axes: str | None = None, *, expects_slices: bool = False) -> Volume:
    """Open one series of a file, an OME-Zarr store or a folder of numbered slices, read-only.

    Parameters
    ----------
    path : str or Path
        The file or folder. Of a set of files, any member.
    series : int
        Counted from 1.
    axes : str, optional
        What the file's axes really are, slowest first, such as ``"zyx"``, ``"cyx"`` or ``"zc2yx"``.
    expects_slices : bool
        Take the pages of a TIFF that does not say what they are for slices, even if they look unalike.

    Returns
    -------
    Volume
        Close it, or use it in a ``with`` statement.

    Raises
    ------
    UnclearAxesError
        If neither the file nor the look of its pages tells what they are.

    Examples
    --------
    >>> with fiberstudio.open_volume("heart.tif") as volume:
    ...     voxels = volume.read()  # (z, y, x), of the first channel and time point
    >>> voxels.shape == volume.shape
    True
    """
    path, order = Path(path), parse_axes(axes) if axes else None
    volume = reader_of(path)(path)
    try:
        with explained(path):
            volume.open(1 if order and "s" in list(order)[:-2] else series)
            if not order and volume.has_unnamed_pages and volume.shape[0] > 1:
                guess = guess_axes(volume, expects_slices=expects_slices)
                order, volume.notes = parse_axes(guess.axes), volume.notes + guess.notes
            return reordered(volume, order, series) if order else volume
    except BaseException:
        volume.close()
        raise


def open_input(path: str | Path, recipe: "Recipe") -> Volume:
    """The volume that a recipe means. One that speaks of slices tells what a TIFF's unnamed pages are."""
    expects_slices = bool(recipe.z_step) or recipe.mode == "2d" or recipe.from_mask
    return open_volume(path, recipe.series, recipe.axes, expects_slices=expects_slices)
