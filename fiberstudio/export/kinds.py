"""The further files that a result can be exported as."""

from collections.abc import Iterable

from fiberstudio.core.errors import SettingError

EXPORT_KINDS = {
    "xlsx": "Excel workbook",
    "sarcomeres": "Every sarcomere, as CSV",
    "nuclei": "Numbered nuclei as OME-TIFF",
    "graph": "Nodes, edges and polylines as CSV",
    "graphml": "Fiber graph as GraphML",
    "vtk": "Fiber graph as VTK, for ParaView",
    "inp": "Fiber graph as beams, for CalculiX and Abaqus",
    "tensors": "Grid of orientation tensors, as CSV and VTK",
    "maps": "Maps of local alignment and density",
    "ome-tiff": "Mask and probability as OME-TIFF",
    "ome-zarr": "Mask and probability as OME-Zarr",
    "rois": "Traces as Fiji ROIs",
}
_ALSO_CALLED = {
    "all": tuple(EXPORT_KINDS),
    "abaqus": ("inp",),
    "calculix": ("inp",),
    "csv": ("graph",),
    "excel": ("xlsx",),
    "workbook": ("xlsx",),
    "mask": ("ome-tiff",),
    "probability": ("ome-tiff",),
    "tiff": ("ome-tiff",),
    "zarr": ("ome-zarr",),
    "roi": ("rois",),
    "sarcomere": ("sarcomeres",),
}


def check_kinds(words: Iterable[str]) -> tuple[str, ...]:
    """The kinds that these words ask for, in any case and with or without commas."""
    text = words if isinstance(words, str) else " ".join(words)
    asked = text.lower().replace("_", "-").replace(",", " ").split()
    kinds = {kind for word in asked for kind in _ALSO_CALLED.get(word, (word,))}
    if unknown := sorted(kinds - EXPORT_KINDS.keys()):
        raise SettingError(f"There is no export called {unknown[0]!r}. Choose from {', '.join(EXPORT_KINDS)} or all.")
    return tuple(kind for kind in EXPORT_KINDS if kind in kinds)
