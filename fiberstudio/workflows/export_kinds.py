"""The exports that are written only when asked for."""

from pathlib import Path

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.nuclei import Nuclei
from fiberstudio.core.progress import Progress
from fiberstudio.core.result import Result
from fiberstudio.core.volume import UNKNOWN_SPACING, Spacing, Volume
from fiberstudio.export.deck import write_deck
from fiberstudio.export.graphs import write_graph_readme, write_graph_tables, write_graphml, write_surface
from fiberstudio.export.map_picture import write_map_picture
from fiberstudio.export.nuclei import label_planes
from fiberstudio.export.rois import write_rois
from fiberstudio.export.tables import Dialect, write_csv
from fiberstudio.export.vtk import write_graph_vtk, write_tensor_vtk
from fiberstudio.export.workbook import write_workbook
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.metrics.boundary import stretch_axis, tissue_surface, with_boundaries
from fiberstudio.metrics.graph import fiber_graph
from fiberstudio.metrics.maps import local_map, tensor_grid
from fiberstudio.metrics.sarcomeres import sarcomere_table
from fiberstudio.results.tables import result_sheets

_OF_VOLUMES = ("ome-tiff", "ome-zarr")
_OF_GRAPH = ("graph", "graphml", "vtk", "inp")


def _write_graphs(result: Result, folder: Path, kinds: list[str], dialect: Dialect, progress: Progress) -> None:
    run, axis = result.tracing.run, stretch_axis(result)
    bonded, largest = run.recipe.graph_crossings == "bonded", run.recipe.graph_clusters == "largest"
    graph = with_boundaries(fiber_graph(result.network, bond_crossings=bonded, largest_cluster=largest), result)
    for kind, part in zip(kinds, progress.parts(len(kinds)), strict=True):
        if kind == "graph":
            write_graph_tables(graph, folder, dialect, part)
        elif kind == "graphml":
            write_graphml(graph, folder / "graph.graphml", part)
        elif kind == "vtk":
            write_graph_vtk(graph, folder / "graph.vtk", part)
        else:
            width = run.estimates.fiber_width or 2 * result.network.frame.voxel[2]
            write_deck(graph, axis, width / 2, folder / "network.inp", part)
    write_surface(tissue_surface(result), folder / "surface.stl")
    write_graph_readme(graph, result.tracing.name, axis, folder / "graph_README.txt", bonded=bonded, largest=largest)


def _write_nuclei(nuclei: Nuclei, frame: Frame, path: Path) -> None:
    z, y, x = frame.voxel if frame.unit == "um" else UNKNOWN_SPACING
    spacing = Spacing(None if frame.planar or frame.z_step_assumed else z, y, x)
    dtype = np.promote_types(np.min_scalar_type(nuclei.ids.max(initial=0)), np.uint16)
    write_tiff(path, label_planes(nuclei, frame), frame.shape, dtype, spacing, ome=True, compression="zlib")


def write_kinds(
    result: Result, folder: Path, kinds: tuple[str, ...], dialect: Dialect, source: Volume | None, progress: Progress
) -> None:
    # Kinds that share their groundwork are one job.
    jobs: dict[str, list[str]] = {}
    for kind in kinds:
        jobs.setdefault("volumes" if kind in _OF_VOLUMES else "graphs" if kind in _OF_GRAPH else kind, []).append(kind)
    for (job, members), part in zip(jobs.items(), progress.parts(len(jobs)), strict=True):
        part.update(0.0, "Exporting")
        match job:
            case "xlsx":
                write_workbook(folder / "results.xlsx", result_sheets(result), progress=part)
            case "sarcomeres":
                write_csv(sarcomere_table(result.sarcomeres, result.network.frame), folder / "sarcomeres.csv", dialect)
            case "nuclei" if result.nuclei is not None:
                _write_nuclei(result.nuclei, result.network.frame, folder / "nuclei.ome.tif")
            case "graphs":
                _write_graphs(result, folder, members, dialect, part)
            case "tensors":
                grid = tensor_grid(result)
                write_csv(grid.table, folder / "tensors.csv", dialect)
                write_tensor_vtk(grid.table, grid.shape, grid.cell, folder / "tensors.vtk")
            case "maps":
                grid, frame = local_map(result), result.network.frame
                write_csv(grid.table, folder / "maps.csv", dialect)
                picture = folder / "maps.png"
                write_map_picture(result.tracing.name, frame, grid.table, grid.shape[2], grid.cell[2], picture)
            case "rois":
                angles = result.fibers["angle_deg"].to_numpy()
                write_rois(result.network, angles, result.tracing.run, folder / "rois.zip", part)
            case "volumes":
                from fiberstudio.workflows.export_volumes import write_volumes

                write_volumes(result.tracing, folder, members, source, part)
