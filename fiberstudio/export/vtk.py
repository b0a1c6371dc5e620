"""The fiber graph and the tensor grid in VTK's binary legacy format, which ParaView and meshio read."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from fiberstudio.core.files import atomic_path
from fiberstudio.core.graph import Graph
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import Shape
from fiberstudio.export.graphs import edge_batches

_LINE_CELL = 3


def _header(title: str, dataset: str) -> bytes:
    return f"# vtk DataFile Version 4.2\nFiberStudio {title}\nBINARY\nDATASET {dataset}\n".encode()


def _section(file: BinaryIO, heading: str, batches: Iterable[np.ndarray]) -> None:
    file.write(f"{heading}\n".encode())
    for batch in batches:
        file.write(batch.astype(">f4" if batch.dtype.kind == "f" else ">i4").tobytes())
    file.write(b"\n")


def _field(column: pl.Series, count: int) -> str:
    """Of SCALARS sections, VTK's reader would take only the first."""
    return f"{column.name} 1 {count} {'float' if column.dtype.is_float() else 'int'}"


def _inner(counts: np.ndarray) -> np.ndarray:
    """Which points of some edges are not nodes."""
    inner, stops = np.ones(counts.sum(), bool), np.cumsum(counts)
    inner[stops - counts] = inner[stops - 1] = False
    return inner


def _lines(graph: Graph, progress: Progress) -> Iterable[np.ndarray]:
    numbered = len(graph.nodes)
    for edges, _, counts in edge_batches(graph, progress):
        inner, stops = _inner(counts), np.cumsum(counts)
        ids = numbered + np.cumsum(inner) - 1
        ids[stops - counts], ids[stops - 1] = edges["source"].to_numpy() - 1, edges["target"].to_numpy() - 1
        numbered += int(inner.sum())
        starts = np.delete(np.arange(len(ids)), stops - 1)
        yield np.column_stack([np.full(len(starts), 2), ids[starts], ids[starts + 1]])


def write_graph_vtk(graph: Graph, path: Path, progress: Progress = SILENT) -> None:
    """Line cells, which share their points at junctions. The nodes are the first points, in order."""
    lines = len(graph.points) - len(graph.edges)
    nodes = graph.nodes.select(f"{axis}_{graph.unit}" for axis in "xyz").to_numpy()

    def points() -> Iterable[np.ndarray]:
        yield nodes
        yield from (batch[_inner(counts)] for _, batch, counts in edge_batches(graph, progress.part(0, 0.3)))

    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write(_header(f"fibers, in {graph.unit}", "UNSTRUCTURED_GRID"))
        _section(file, f"POINTS {len(nodes) + lines - len(graph.edges)} float", points())
        _section(file, f"CELLS {lines} {3 * lines}", _lines(graph, progress.part(0.3, 0.7)))
        _section(file, f"CELL_TYPES {lines}", [np.full(lines, _LINE_CELL, np.uint8)])
        names = graph.edges.drop("source", "target", f"length_{graph.unit}").columns
        file.write(f"CELL_DATA {lines}\nFIELD values {len(names)}\n".encode())
        for name, part in zip(names, progress.part(0.7, 1).parts(len(names)), strict=True):
            values = (np.repeat(edges[name].to_numpy(), counts - 1) for edges, _, counts in edge_batches(graph, part))
            _section(file, _field(graph.edges[name], lines), values)


def write_tensor_vtk(table: pl.DataFrame, shape: Shape, cell: tuple[float, float, float], path: Path) -> None:
    """A point at the middle of each cell, whose place is in the table's first three columns. Empty cells hold 0."""
    table = table.fill_null(0)
    tensors = table.select(pl.col("".join(sorted(a + b))).alias(a + b) for a in "xyz" for b in "xyz").to_numpy()
    vectors = {"DIMENSIONS": shape[::-1], "ORIGIN": table.row(0)[:3], "SPACING": cell[::-1]}
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write(_header("orientation tensors", "STRUCTURED_POINTS"))
        file.write("".join(f"{name} {' '.join(map(str, vector))}\n" for name, vector in vectors.items()).encode())
        _section(file, f"POINT_DATA {len(table)}\nTENSORS orientation float", [tensors])
        columns = table.select("^(total_length|length_density)_.*$")
        file.write(f"FIELD values {columns.width}\n".encode())
        for column in columns:
            _section(file, _field(column, len(column)), [column.to_numpy()])
