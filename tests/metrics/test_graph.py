"""The graph is one geometry, whatever the junctions."""

from dataclasses import replace

import meshio
import networkx as nx
import numpy as np
import pytest

from fiberstudio.core.frame import Frame
from fiberstudio.export.graphs import write_surface
from fiberstudio.metrics.boundary import tissue_surface, with_boundaries
from fiberstudio.metrics.graph import fiber_graph
from fiberstudio.tracing.connect import connect
from fiberstudio.workflows.measure import measure
from tests.drawn import STACK, box, lattice, line, measured, network_of, scattered, tracing_of


def arc_length(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


def linked(graph):
    return nx.MultiGraph(graph.edges.select("source", "target").rows())


@pytest.mark.parametrize("bonded", [True, False])
@pytest.mark.parametrize("frame", [Frame((1, 200, 200)), STACK])
def test_a_dense_mesh_has_one_geometry(frame, bonded):
    network = connect(scattered(frame, 150))
    graph = fiber_graph(network, bond_crossings=bonded)
    lengths = graph.edges[f"length_{frame.unit}"].to_numpy()
    assert len(network.junctions) > 100 and lengths.min() > 0
    for number, (source, target) in enumerate(graph.edges.select("source", "target").rows()):
        points = graph.points[graph.offsets[number] : graph.offsets[number + 1]]
        assert np.array_equal(points[[0, -1]], graph.places[[source - 1, target - 1]])
        assert lengths[number] == pytest.approx(arc_length(points), 1e-5)
    total = sum(arc_length(network.polyline(index) * frame.voxel) for index in range(len(network)))
    assert lengths.sum() == pytest.approx(total, 0.08)
    assert dict(linked(graph).degree) == dict(graph.nodes.select("node_id", "degree").rows())
    clusters = graph.nodes.group_by("cluster_id").agg("node_id")["node_id"].to_list()
    assert set(map(frozenset, clusters)) == set(map(frozenset, nx.connected_components(linked(graph))))


@pytest.mark.parametrize("tip", [47, 50, 53])
def test_a_fiber_that_stops_short_or_runs_past_ends_on_its_branch(tip):
    graph = fiber_graph(connect(network_of([line((50, 0), (50, 100), 2), line((0, 33), (tip, 33), tip + 1)])))
    assert sorted(graph.edges["length_px"]) == pytest.approx([33, 50, 67], 1e-4)
    assert sorted(graph.nodes["degree"]) == [1, 1, 1, 3]


def test_unbonded_fibers_pass_each_other_and_branches_stay():
    graph = fiber_graph(lattice(), bond_crossings=False)
    assert dict(graph.nodes["kind"].value_counts().rows()) == {"end": 9, "branch": 1, "ring": 1}
    assert nx.number_connected_components(linked(graph)) == 5


def test_the_largest_cluster_and_the_sarcomeres_of_its_edges():
    network = replace(lattice(), periods=np.array([2, np.nan, 3, 3, 3, 9], np.float32))
    graph = fiber_graph(network, largest_cluster=True)
    assert dict(graph.edges.select("fiber_id", "sarcomere_length_px").rows()) == {1: 2, 2: None, 3: 3, 4: 3, 5: 3}
    assert set(linked(graph)) == set(graph.nodes["node_id"]) == set(range(1, 15))
    assert graph.edges["length_px"].sum() == pytest.approx(450)


def test_no_fibers_give_an_empty_graph():
    result = measured([])
    graph = with_boundaries(fiber_graph(result.network, bond_crossings=False, largest_cluster=True), result)
    assert (len(graph.nodes), len(graph.edges)) == (0, 0)


def test_nodes_know_the_border_the_surface_and_the_ends():
    network = network_of([line((100, 0), (100, 199)), line((120, 80), (120, 100))])
    result = measure(tracing_of(network, regions=[box(-1, -1, 200, 150)], axis_angle=0))
    nodes = with_boundaries(fiber_graph(result.network), result).nodes.sort("x_px")
    assert nodes.select("on_border", "on_surface", "tissue_end").rows() == [
        (True, True, 1),
        (False, False, 0),
        (False, False, 0),
        (False, True, 2),
    ]


def test_the_surface_is_closed_and_holds_the_tissues_volume(tmp_path):
    result = measure(tracing_of(lattice(STACK), regions=[box(20, 20, 120, 150)]))
    write_surface(tissue_surface(result), tmp_path / "surface.stl")
    mesh = meshio.read(tmp_path / "surface.stl")
    faces = mesh.cells_dict["triangle"]
    sides = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2))
    assert set(np.unique(sides, axis=0, return_counts=True)[1]) == {2}
    assert np.linalg.det(mesh.points[faces]).sum() / 6 == pytest.approx(result.summary["tissue_volume_um3"], 0.01)
