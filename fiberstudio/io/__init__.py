"""Reading microscope files: one reader a format, behind `open_volume`."""

from importlib import import_module
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.volume import Volume
from fiberstudio.io.source import FileVolume, explained

_READERS = {
    ".ims": "imaris.ImarisVolume",
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm"), "tiff.TiffVolume"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "picture.PictureVolume"),
    ".czi": "czi.CziVolume",
    ".lif": "lif.LifVolume",
    ".nd2": "nikon.Nd2Volume",
    ".zarr": "ome_zarr.ZarrVolume",
}
SUFFIXES = tuple(_READERS)


def _is_zarr(folder: Path) -> bool:
    return (folder / "zarr.json").is_file() or (folder / ".zattrs").is_file()


def is_volume_path(path: str | Path) -> bool:
    """Whether the name is that of a format we read. Hidden files, such as macOS's `._` copies, are not."""
    path = Path(path)
    return path.suffix.lower() in _READERS and not path.name.startswith(".")


def _reader(path: Path) -> str:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the name, and that its drive is connected.")
    if path.is_dir():
        return _READERS[".zarr"] if _is_zarr(path) or path.suffix.lower() == ".zarr" else "slices.SliceFolder"
    if path.suffix.lower() not in _READERS:
        raise InputError(
            f"{path}: not a format that FiberStudio reads. "
            "Save it as Imaris, TIFF, CZI, LIF, ND2, OME-Zarr, PNG or JPEG."
        )
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty. Copy or export it again.")
    return _READERS[path.suffix.lower()]


def open_volume(path: str | Path, series: int = 1) -> Volume:
    """Open one series (counted from 1) of a file, an OME-Zarr store or a folder of numbered slices, read-only."""
    path = Path(path)
    # Each reader's library is slow to import, so only the one needed is.
    module, name = _reader(path).split(".")
    reader: type[FileVolume] = getattr(import_module(f"{__name__}.{module}"), name)
    volume = reader(path)
    try:
        with explained(path):
            volume.open(series)
    except BaseException:
        volume.close()
        raise
    return volume
