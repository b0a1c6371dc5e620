"""The fiber graph as beams in an Abaqus-format input deck, which CalculiX solves as it is."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fiberstudio.core.files import atomic_path
from fiberstudio.core.graph import Graph
from fiberstudio.core.network import offsets_from_counts
from fiberstudio.core.progress import SILENT, Progress

PLACEHOLDER_MODULUS = 0.01
"""MPa, where lengths are in micrometres."""
PLACEHOLDER_POISSON = 0.3
STRAIN = 0.01
ELEMENT_RADII = 8.0
"""The longest beam, in typical radii."""
_FEWEST_IN_A_LOOP = 3
_STEEP = math.sin(math.radians(60))
"""A section's first direction must not run along its beam: it is z, and x for beams steeper than this."""
_RADIUS_DIGITS = 3
_ROWS = 200_000


@dataclass(frozen=True)
class Beams:
    places: np.ndarray
    """(x, y, z). The graph's nodes come first."""
    elements: pl.DataFrame
    """`element`, its nodes `first` and `second` counted from 1, `radius` and `steep`."""


def beams_of(graph: Graph, default_radius: float) -> Beams:
    """Each edge is cut into straight beams of equal arc length."""
    radii = graph.edges[f"radius_{graph.unit}"].cast(pl.Float64)
    typical = radii.filter(radii > 0).median()
    radius = typical if isinstance(typical, float) else default_radius
    radii = radii.set(radii.fill_null(0) <= 0, radius).round_sig_figs(_RADIUS_DIGITS)
    sources, targets = (graph.edges[end].to_numpy() for end in ("source", "target"))
    lengths = graph.edges[f"length_{graph.unit}"].to_numpy()
    counts = np.ceil(lengths / (ELEMENT_RADII * radius)).astype(np.int64)
    counts = np.maximum(counts, np.where(sources == targets, _FEWEST_IN_A_LOOP, 1))
    edges, offsets = np.repeat(np.arange(len(counts)), counts), offsets_from_counts(counts)
    ranks = np.arange(len(edges)) - offsets[edges]

    arcs = np.append(0, np.cumsum(np.linalg.norm(np.diff(graph.points, axis=0), axis=1), dtype=np.float64))
    starts, stops = arcs[graph.offsets[:-1]], arcs[graph.offsets[1:] - 1]
    inner = ranks > 0
    at = (starts[edges] + (stops - starts)[edges] * ranks / counts[edges])[inner]
    between = np.column_stack([np.interp(at, arcs, axis) for axis in graph.points.T])
    places = np.concatenate([graph.places, between])[:, ::-1]
    first = np.where(inner, len(graph.nodes) + np.cumsum(inner), sources[edges])
    second = np.roll(first, -1)
    second[offsets[1:] - 1] = targets
    along = places[second - 1] - places[first - 1]
    elements = {
        "element": np.arange(1, len(edges) + 1),
        "first": first,
        "second": second,
        "radius": radii.gather(edges),
        "steep": np.abs(along[:, 2]) > _STEEP * np.linalg.norm(along, axis=1),
    }
    return Beams(places, pl.DataFrame(elements))


def write_deck(graph: Graph, axis: float, default_radius: float, path: Path, progress: Progress = SILENT) -> None:
    """A linear static stretch along `axis`, in degrees. The graph's nodes must have `tissue_end`."""
    with atomic_path(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
        if not len(graph.edges):
            file.write("** No fibers were found, so there is nothing to solve.\n")
            return
        for text in _deck(graph, axis, beams_of(graph, default_radius)):
            progress.check()
            file.write(text)


def _comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="** ", subsequent_indent="** ") + "\n"


def _rows(keyword: str, table: pl.DataFrame) -> Iterator[str]:
    yield keyword + "\n"
    for rows in table.iter_slices(_ROWS):
        yield rows.write_csv(include_header=False, float_precision=6)


def _node_sets(nodes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    end, is_first = pl.col("tissue_end"), pl.col("cluster_id").is_first_distinct()
    chosen = {
        "END_1": end == 1,
        "END_2": end == 2,
        "LOOSE": is_first & (end == 0).all().over("cluster_id"),
        "UNTURNED": is_first & (end != 1).all().over("cluster_id"),
        "SURFACE_NODES": pl.col("on_surface"),
    }
    sets = {name: nodes.filter(condition).select("node_id") for name, condition in chosen.items()}
    return {name: members for name, members in sets.items() if len(members)}


def _deck(graph: Graph, axis: float, beams: Beams) -> Iterator[str]:
    direction = np.array([math.cos(math.radians(axis)), -math.sin(math.radians(axis)), 0])
    ends, along = graph.nodes["tissue_end"].to_numpy(), beams.places[: len(graph.nodes)] @ direction
    gauge = along[ends == 2].mean() - along[ends == 1].mean() if (ends == 2).any() else 0.0
    clusters = graph.nodes["cluster_id"].to_numpy()
    spanning = len(np.intersect1d(clusters[ends == 1], clusters[ends == 2]))
    units = "um, uN and MPa" if graph.unit == "um" else "pixels, since the image is not calibrated"
    yield "*HEADING\nFiberStudio fiber network\n"
    yield _comment(f"Solve with: ccx network. Units: {units}. Node numbers up to {len(ends)} are those of nodes.csv.")
    yield _comment(
        f"END_1 is clamped. END_2, {gauge:.6g} away, is pinned and moves by {STRAIN:.0%} of that along the axis "
        f"({direction[0]:.6f}, {direction[1]:.6f}, 0). network.dat gets the force on it and the strain energy."
    )
    yield _comment(
        f"Clusters that reach both ends and so carry load: {spanning} of {len(np.unique(clusters))}. "
        "One node of each other cluster is kept from turning (UNTURNED) or drifting (LOOSE), which costs no force."
    )
    yield from _rows("*NODE, NSET=ALL_NODES", pl.DataFrame(beams.places, orient="row").with_row_index(offset=1))
    yield from _rows("*ELEMENT, TYPE=B31, ELSET=FIBERS", beams.elements.select("element", "first", "second"))
    sets = _node_sets(graph.nodes)
    for name, members in sets.items():
        yield from _rows(f"*NSET, NSET={name}", members)
    yield _comment("PLACEHOLDER values, not measured: replace Young's modulus and Poisson's ratio with your own.")
    yield f"*MATERIAL, NAME=PLACEHOLDER\n*ELASTIC\n{PLACEHOLDER_MODULUS}, {PLACEHOLDER_POISSON}\n"
    yield _comment("Each section is a square with the area of the fiber's circle, which all solvers read alike.")
    sections = beams.elements.sort("radius", "steep", "element").group_by("radius", "steep", maintain_order=True)
    for number, ((radius, steep), members) in enumerate(sections, 1):
        side = radius * math.sqrt(math.pi)
        yield _comment(f"Radius {radius:g}")
        yield from _rows(f"*ELSET, ELSET=SECTION_{number}", members.select("element"))
        yield f"*BEAM SECTION, ELSET=SECTION_{number}, MATERIAL=PLACEHOLDER, SECTION=RECT\n{side:.6g}, {side:.6g}\n"
        yield "1., 0., 0.\n" if steep else "0., 0., 1.\n"
    yield "*STEP\n*STATIC\n*BOUNDARY\n"
    held = {"END_1": "1, 6", "LOOSE": "1, 3", "UNTURNED": "4, 6"}
    yield from (f"{name}, {freedoms}\n" for name, freedoms in held.items() if name in sets)
    if "END_2" in sets:
        # Pinned, since CalculiX prints a wrong force for a loaded beam node whose rotation is held.
        x, y, _ = STRAIN * gauge * direction
        yield f"END_2, 1, 1, {x:.7e}\nEND_2, 2, 2, {y:.7e}\nEND_2, 3, 3\n*NODE PRINT, NSET=END_2, TOTALS=ONLY\nRF\n"
    yield "*EL PRINT, ELSET=FIBERS, TOTALS=ONLY\nELSE\n*NODE FILE\nU\n*EL FILE\nS\n*END STEP\n"
