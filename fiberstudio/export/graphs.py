"""The fiber graph as CSV and GraphML, with the tissue's surface and a read-me."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from fiberstudio.core.files import atomic_path
from fiberstudio.core.graph import Graph
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.export.tables import Dialect, write_batches, write_csv

_BATCH_ROWS = 50_000
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
_README = """The fiber graph of {name}

{nodes:,} nodes and {edges:,} edges: {clusters}. Fibers that cross are {crossings}.
Lengths are in {unit}. x runs to the right, y downwards and z into the stack, from the centre of the first voxel.
A polyline starts and ends on its nodes, and an edge's length is that of its polyline.

Files
{files}

Nodes
  kind          end, branch, crossing, or ring: the start of a closed fiber
  junction_id   its row in junctions.csv
  cluster_id    its connected piece; 1 is the longest
  on_surface    within about two fiber widths of the surface of the analysed tissue
  on_border     as near to a face of the image, where the tissue may go on
  tissue_end    1 or 2 at the two ends of the axis at {axis:.1f} degrees, else 0

Edges
  source, target      its nodes
  fiber_id            its row in fibers.csv
  radius              half the fiber's width in the image, blur included
  sarcomere_length    that of its fiber; empty where it has no stripes
"""
_FILES = {
    "nodes.csv": "a row a node",
    "edges.csv": "a row an edge",
    "polylines.csv": "the points of each edge, from its source to its target",
    "graph.graphml": "all three as an undirected multigraph",
    "graph.vtk": "line cells for ParaView; the nodes are the first points",
    "network.inp": "beams in Abaqus format, stretched along the axis: solve it with `ccx network`.\n"
    f"{'':18}Its material values are placeholders",
    "surface.stl": "the closed surface of the analysed tissue",
}


def edge_batches(graph: Graph, progress: Progress) -> Iterator[tuple[pl.DataFrame, np.ndarray, np.ndarray]]:
    """Some edges, their points as (x, y, z), and how many points each has. There is at least one batch."""
    for start in range(0, max(len(graph.edges), 1), _BATCH_ROWS):
        progress.update(start / max(len(graph.edges), 1), "Writing the graph")
        offsets = graph.offsets[start : start + _BATCH_ROWS + 1]
        yield graph.edges.slice(start, _BATCH_ROWS), graph.points[offsets[0] : offsets[-1], ::-1], np.diff(offsets)


def write_graph_tables(graph: Graph, folder: Path, dialect: Dialect, progress: Progress = SILENT) -> None:
    """nodes.csv, edges.csv and polylines.csv."""
    write_csv(graph.nodes, folder / "nodes.csv", dialect)
    write_csv(graph.edges, folder / "edges.csv", dialect)
    names = [f"{axis}_{graph.unit}" for axis in "xyz"]
    polylines = (
        pl.DataFrame({"edge_id": np.repeat(edges["edge_id"], counts), **dict(zip(names, points.T, strict=True))})
        for edges, points, counts in edge_batches(graph, progress)
    )
    write_batches(polylines, folder / "polylines.csv", dialect)


def _key(owner: str, name: str) -> str:
    """An id must be unique among the keys of nodes and edges together."""
    return f"node_{name}" if (owner, name) == ("node", "cluster_id") else name


def _keys(owner: str, schema: dict[str, pl.DataType]) -> str:
    def xml_type(kind: pl.DataType) -> str:
        if kind == pl.Boolean:
            return "boolean"
        return "double" if kind.is_float() else "long" if kind.is_integer() else "string"

    return "".join(
        f'<key id="{_key(owner, name)}" for="{owner}" attr.name="{name}" attr.type="{xml_type(kind)}"/>\n'
        for name, kind in schema.items()
    )


def _elements(table: pl.DataFrame, opening: pl.Expr, attributes: list[str], owner: str) -> bytes:
    data = [pl.format(f'<data key="{_key(owner, name)}">{{}}</data>', name) for name in attributes]
    closing = f"</{owner}>\n"
    return str(
        table.select(pl.concat_str(opening, *data, pl.lit(closing), ignore_nulls=True).str.join()).item()
    ).encode()


def write_graphml(graph: Graph, path: Path, progress: Progress = SILENT) -> None:
    """An undirected multigraph. Each edge's polyline is a text of "x y z" triples."""
    polyline = f"polyline_{graph.unit}"
    of_nodes = dict(graph.nodes.drop("node_id").schema)
    of_edges = dict(graph.edges.drop("edge_id", "source", "target").schema) | {polyline: pl.String()}
    node = pl.format('<node id="{}">', "node_id")
    edge = pl.format('<edge id="e{}" source="{}" target="{}">', "edge_id", "source", "target")
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
            f'{_keys("node", of_nodes)}{_keys("edge", of_edges)}<graph id="fibers" edgedefault="undirected">\n'.encode()
        )
        for nodes in graph.nodes.iter_slices(_BATCH_ROWS):
            progress.check()
            file.write(_elements(nodes, node, list(of_nodes), "node"))
        for edges, points, counts in edge_batches(graph, progress):
            numbers = pl.DataFrame({"edge": np.repeat(edges["edge_id"], 3 * counts), polyline: points.ravel()})
            texts = numbers.cast({polyline: pl.String}).group_by("edge", maintain_order=True).agg(polyline)
            file.write(_elements(edges.with_columns(texts[polyline].list.join(" ")), edge, list(of_edges), "edge"))
        file.write(b"</graph>\n</graphml>\n")


def write_surface(triangles: np.ndarray, path: Path) -> None:
    """Binary STL of a closed surface, from (n, 3, 3) corners as (z, y, x). Its normals point outwards."""
    corners = triangles[..., ::-1]
    if np.linalg.det(corners.astype(np.float64)).sum() < 0:
        corners = corners[:, ::-1]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    records = np.zeros(len(corners), _TRIANGLE)
    records["corners"] = corners
    records["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    with atomic_path(path) as draft:
        draft.write_bytes(b"FiberStudio tissue surface".ljust(80) + len(records).to_bytes(4, "little") + records.data)


def write_graph_readme(graph: Graph, name: str, axis: float, path: Path, *, bonded: bool, largest: bool) -> None:
    """It describes the graph's files that lie beside it."""
    text = _README.format(
        name=name,
        nodes=len(graph.nodes),
        edges=len(graph.edges),
        clusters="only the largest cluster" if largest else f"all clusters ({graph.nodes['cluster_id'].n_unique():,})",
        crossings="bonded by a shared node" if bonded else "not bonded",
        unit="micrometres" if graph.unit == "um" else "pixels",
        axis=axis,
        files="\n".join(f"  {file:16}{meaning}" for file, meaning in _FILES.items() if (path.parent / file).exists()),
    )
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")
