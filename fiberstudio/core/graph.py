"""Fibers as nodes and edges, for simulations."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Graph:
    """Edge i runs along `points[offsets[i]:offsets[i + 1]]`, from its source node to its target node."""

    nodes: "pl.DataFrame"
    edges: "pl.DataFrame"
    points: np.ndarray
    """float32 (z, y, x), in `unit`."""
    offsets: np.ndarray
    unit: str

    @property
    def places(self) -> np.ndarray:
        """Of the nodes, like `points`."""
        return self.nodes.select(f"{axis}_{self.unit}" for axis in "zyx").to_numpy()
