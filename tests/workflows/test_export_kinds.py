"""Each export, read back by a library that did not write it."""

import meshio
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from read_roi import read_roi_zip

from fiberstudio.core.frame import Frame
from fiberstudio.export import graphs
from fiberstudio.metrics.graph import fiber_graph
from fiberstudio.metrics.maps import local_map, tensor_grid
from fiberstudio.workflows.measure import measure
from tests.drawn import STACK, lattice, line, measured, network_of, ring, scattered, tracing_of


@pytest.fixture(scope="module")
def result():
    return measure(tracing_of(lattice(STACK), name="=1+1", threshold=0.5))


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graphs, "_BATCH_ROWS", 4)
        return result.save(
            tmp_path_factory.mktemp("out"), kinds=["xlsx", "graph", "graphml", "vtk", "inp", "tensors", "maps", "rois"]
        )


def cycles(graph):
    return graph.number_of_edges() - graph.number_of_nodes() + nx.number_connected_components(graph)


def arc_length(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


def test_graph_tables(result, folder):
    nodes, edges, polylines = (
        pd.read_csv(folder / f"{name}.csv", index_col=0) for name in ("nodes", "edges", "polylines")
    )
    graph = nx.MultiGraph(zip(edges.source, edges.target, strict=True))
    assert dict(graph.degree) == nodes.degree.to_dict()
    assert nodes.kind.value_counts().to_dict() == {"end": 9, "crossing": 4, "branch": 1, "ring": 1}
    assert cycles(graph) == 2
    assert edges.groupby("fiber_id").length_um.sum().tolist() == pytest.approx(result.fibers["length_um"].to_list())
    assert edges.groupby("fiber_id").radius_um.first().tolist()[:5] == [1, 1, 1.5, 1.5, 0.5]
    for edge in edges.itertuples():
        points = polylines.loc[edge.Index].to_numpy()
        assert np.array_equal(points[[0, -1]], nodes.loc[[edge.source, edge.target], ["x_um", "y_um", "z_um"]])
        assert arc_length(points) == pytest.approx(edge.length_um, 1e-5)


def test_graphml(result, folder):
    graph = nx.read_graphml(folder / "graph.graphml", force_multigraph=True)
    assert cycles(graph) == 2
    assert all("x_um" in node for node in graph.nodes.values())
    assert graph.nodes["5"].items() >= {"x_um": 50, "y_um": 10, "z_um": 0, "degree": 3, "kind": "branch"}.items()
    drawn = sum(arc_length(np.float64(text.split()).reshape(-1, 3)) for *_, text in graph.edges(data="polyline_um"))
    assert [graph.size("length_um"), drawn] == pytest.approx([result.summary["total_length_um"]] * 2, 1e-5)


def test_vtk(result, folder):
    mesh = meshio.read(folder / "graph.vtk")
    lines = mesh.cells_dict["line"].astype(int)
    lengths = np.linalg.norm(mesh.points[lines[:, 0]] - mesh.points[lines[:, 1]], axis=1)
    by_fiber = np.bincount(mesh.cell_data["fiber_id"][0].ravel(), lengths)[1:]
    assert by_fiber == pytest.approx(result.fibers["length_um"].to_numpy(), 1e-5)
    assert cycles(nx.MultiGraph(lines.tolist())) == 2
    assert set(lines.ravel()) == set(range(len(mesh.points)))


@pytest.mark.parametrize("place", [0, 30, 120])
def test_a_ring_with_a_twig_keeps_its_cycle(place):
    twig = line(ring()[place], (0, 5, 5))
    edges = fiber_graph(network_of([ring(), twig], meetings=[[(0, place), (1, 0)]])).edges
    graph = nx.MultiGraph(edges.select("source", "target").rows())
    assert (cycles(graph), nx.is_connected(graph)) == (1, True)
    assert edges["length_px"].sum() == pytest.approx(arc_length(ring()) + arc_length(twig))


def test_two_junctions_at_one_point_of_a_fiber_stay_connected():
    fibers = [line((50, 0), (50, 100)), line((50, 50), (0, 50)), line((50, 50), (99, 50))]
    edges = fiber_graph(network_of(fibers, meetings=[[(0, 5), (1, 0)], [(0, 5), (2, 0)]])).edges
    assert nx.is_tree(nx.MultiGraph(edges.select("source", "target").rows()))


def test_the_graphs_choices_reach_its_files_and_their_read_me(folder, tmp_path):
    assert all(
        name in (folder / "graph_README.txt").read_text() for name in ("network.inp", "surface.stl", "bonded by")
    )
    tracing = tracing_of(lattice(STACK), graph_clusters="largest", graph_crossings="free")
    own = measure(tracing).save(tmp_path, kinds=["graph"])
    assert set(pd.read_csv(own / "edges.csv").fiber_id) == {1, 5}
    text = (own / "graph_README.txt").read_text()
    assert "only the largest" in text and "not bonded" in text and "network.inp" not in text


def test_tensor_files_agree(result, folder):
    table, mesh = pd.read_csv(folder / "tensors.csv"), meshio.read(folder / "tensors.vtk")
    assert mesh.points == pytest.approx(table[["x_um", "y_um", "z_um"]].to_numpy())
    assert mesh.point_data["orientation"][:, 1, 0] == pytest.approx(table.xy.fillna(0).to_numpy())
    assert (table.xx + table.yy + table.zz).dropna().to_numpy() == pytest.approx(1, 1e-5)
    assert table.total_length_um.sum() == pytest.approx(result.summary["total_length_um"], 1e-5)
    assert table.tissue_volume_um3.sum() == pytest.approx(result.summary["tissue_volume_um3"], 1e-5)


def test_a_tensor_is_the_outer_product_of_the_tangent():
    table = tensor_grid(measured([line((1, 112, 20), (7, 100, 28), 2)], STACK), side=5).table.drop_nulls()
    expected = np.array([16, 9, 144, -12, 48, -36]) / 169
    assert table.select("xx", "yy", "zz", "xy", "xz", "yz").to_numpy() == pytest.approx(
        np.tile(expected, (len(table), 1)), 1e-5
    )


def test_maps_tell_an_aligned_half_from_a_random_one():
    frame = Frame((1, 200, 400))
    random = scattered(frame, 800, lambda z, y, x: x > 200, length=20)
    rows = [line((y, -0.5), (y, 199.5), 2) for y in range(2, 200, 5)]
    result = measured([*rows, *(random.polyline(index) for index in range(len(random)))], frame, axis_angle=90)
    table = local_map(result, side=100).table
    left, right = table.filter(table["x_px"] < 200), table.filter(table["x_px"] > 200)
    columns = "alignment", "mean_angle_deg", "axis_alignment", "length_density_px_per_px2"
    assert left.select(columns).to_numpy() == pytest.approx(np.tile([1, 0, -1, 0.2], (4, 1)), abs=1e-3)
    assert right["alignment"].max() < 0.3


def test_rois(result, folder):
    rois = read_roi_zip(str(folder / "rois.zip"))
    assert list(rois) == [f"fiber-{number}" for number in range(1, 7)]
    for index, roi in enumerate(rois.values()):
        assert (roi["type"], roi["position"]) == ("polyline", {"channel": 1, "slice": 1, "frame": 1})
        assert np.array_equal(np.column_stack([roi["y"], roi["x"]]), result.network.polyline(index)[:, 1:])


def test_the_workbook_defines_every_column(result, folder):
    book = openpyxl.load_workbook(folder / "results.xlsx")
    assert (book["summary"]["A2"].value, book["summary"]["A2"].data_type) == ("=1+1", "s")
    assert list(book["fibers"].values)[1:] == result.fibers.rows()
    definitions = {row[0]: row for row in book["definitions"].values}
    for name in ("summary", "fibers", "slices", "junctions", "histograms"):
        assert set(next(book[name].values)) <= definitions.keys()
    assert definitions["length_density_um_per_um3"][2] == "µm/µm³"
    assert dict(book["settings"].values)["recipe.threshold"] == "0.5"
