"""Which reader opens which name."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.io.source import FileVolume

_READERS = {
    ".ims": "imaris.ImarisVolume",
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk", ".ome"), "tiff.TiffVolume"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "picture.PictureVolume"),
    ".czi": "czi.CziVolume",
    **dict.fromkeys((".lif", ".lof", ".xlef"), "lif.LifVolume"),
    ".nd2": "nikon.Nd2Volume",
    **dict.fromkeys((".oib", ".oif"), "olympus.FluoViewVolume"),
    ".oir": "olympus_oir.OirVolume",
    **dict.fromkeys((".dv", ".r3d", ".mrc"), "deltavision.MrcVolume"),
    ".zarr": "ome_zarr.ZarrVolume",
}
SUFFIXES = tuple(_READERS)


def _is_zarr(folder: Path) -> bool:
    return (folder / "zarr.json").is_file() or (folder / ".zattrs").is_file()


def is_volume_path(path: str | Path) -> bool:
    """Whether the name is that of a format we read. Hidden files, such as macOS's `._` copies, are not."""
    path = Path(path)
    return path.suffix.lower() in _READERS and not path.name.startswith(".")


def _reader_name(path: Path) -> str:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the name, and that its drive is connected.")
    if path.is_dir():
        return _READERS[".zarr"] if _is_zarr(path) or suffix == ".zarr" else "slices.SliceFolder"
    if suffix not in _READERS:
        raise InputError(
            f"{path}: not a format that FiberStudio reads. Save it as TIFF, or see File formats in the manual."
        )
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty. Copy or export it again.")
    if suffix == ".oir" and not find_spec("oirfile"):
        raise InputError(
            f"{path}: OIR files open only where FiberStudio runs on Python 3.12 or later. "
            "Export it as OIF or OIB, or save it from Fiji as TIFF."
        )
    return _READERS[suffix]


def reader_of(path: Path) -> type[FileVolume]:
    """Each reader's library is slow to import, so only the one needed is."""
    module, name = _reader_name(path).split(".")
    reader: type[FileVolume] = getattr(import_module(f"{__package__}.{module}"), name)
    return reader
