"""The fiber graph as CSV and GraphML."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from fiberstudio.core.files import atomic_path
from fiberstudio.core.graph import Graph
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.export.tables import Dialect, write_batches, write_csv

_BATCH_ROWS = 50_000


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


def _keys(owner: str, schema: dict[str, pl.DataType]) -> str:
    def xml_type(kind: pl.DataType) -> str:
        return "double" if kind.is_float() else "long" if kind.is_integer() else "string"

    return "".join(
        f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{xml_type(kind)}"/>\n'
        for name, kind in schema.items()
    )


def _elements(table: pl.DataFrame, opening: pl.Expr, attributes: list[str], closing: str) -> bytes:
    data = [pl.format(f'<data key="{name}">{{}}</data>', name) for name in attributes]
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
            file.write(_elements(nodes, node, list(of_nodes), "</node>\n"))
        for edges, points, counts in edge_batches(graph, progress):
            numbers = pl.DataFrame({"edge": np.repeat(edges["edge_id"], 3 * counts), polyline: points.ravel()})
            texts = numbers.cast({polyline: pl.String}).group_by("edge", maintain_order=True).agg(polyline)
            file.write(_elements(edges.with_columns(texts[polyline].list.join(" ")), edge, list(of_edges), "</edge>\n"))
        file.write(b"</graph>\n</graphml>\n")
