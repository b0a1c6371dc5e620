"""What an analysis finds, and the record of how."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from fiberstudio import __version__
from fiberstudio.core.frame import Shifts
from fiberstudio.core.movie import Movie
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.nuclei import Nuclei
from fiberstudio.core.profiles import Profiles
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sarcomeres import Sarcomeres

if TYPE_CHECKING:
    import polars as pl


Unmeasurable = Literal["amount", "brightness", "sarcomeres"]


class Identity(BaseModel):
    """Tells a file from any other, wherever it is moved: compare `size` and `digest`."""

    model_config = ConfigDict(frozen=True)

    path: str
    size: int
    digest: str


class Estimates(BaseModel):
    """What was read off the whole volume before tracing. Lengths are in the frame's unit."""

    model_config = ConfigDict(frozen=True)

    channel: int = 1
    """Counted from 1."""
    channel_name: str = ""
    fiber_width: float | None = None
    striation_period: float | None = None
    shrink: float = 1.0
    """Image pixels to one pixel of the model."""
    merge_slices: float = 1.0
    """Slices to one slice of the model."""
    background: float = 0.0
    bright_level: float = 1.0
    noise: float = 0.0
    depth_gains: tuple[float, ...] = ()
    saturated_share: float = 0.0
    usable_slices: tuple[int, int] | None = None
    """First and last slice with signal above the noise, counted from 1."""
    zeros_are_fill: bool = False
    striping_removed: bool = False
    slice_shifts: Shifts = ()
    """For each slice of a stack that was registered: the (y, x) pixels by which its content lay off."""
    nuclei_channel: int | None = None
    nuclei_channel_name: str = ""
    sarcomere_channel: int | None = None
    """Counted from 1; None where it is that of the fibers."""
    sarcomere_channel_name: str = ""
    levels_time: int | None = None
    """Of a movie: the time point, from 1, on which the levels and the scale of all were settled."""

    @property
    def fibers_are_dark(self) -> bool:
        return self.bright_level < self.background


class RunRecord(BaseModel):
    """The content of run.json."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    version: str = __version__
    recipe: Recipe = Recipe()
    estimates: Estimates = Estimates()
    input: Identity | None = None
    model_hash: str | None = None
    refiner_hash: str | None = None
    device: str = "cpu"
    precision: str | None = None
    """The kind of number that the model computed in."""
    timings: dict[str, float] = {}
    """Seconds a stage."""
    notes: tuple[str, ...] = ()
    """What was chosen or assumed for the user."""
    unmeasurable: dict[Unmeasurable, str] = {}
    """What this image cannot tell, with the reason. Those measures are empty."""
    edits: tuple[dict[str, Any], ...] = ()
    """Corrections made in the window, in order."""


@dataclass(frozen=True)
class Thumbnail:
    """The analysed channel, averaged over cells. Cell (k, j, i) starts at voxel (k, j, i) x `step`."""

    voxels: np.ndarray
    """float32 (z, y, x): 0 is the background, 1 the bright level, and NaN is fill."""
    step: tuple[float, float, float]
    muscle: np.ndarray | None = None
    """uint8 (z, y, x): the striated share of each cell, where 255 is all. None if the model does not tell."""
    outline: tuple[np.ndarray, float | None] | None = None
    """The tissue's mask and axis. The stored time points of a movie keep these in place of `voxels`, which are 0."""


@dataclass(frozen=True)
class Tracing:
    """An analysis before any region is applied or any table made. This is what corrections change."""

    name: str
    network: FiberNetwork
    thumbnail: Thumbnail
    run: RunRecord
    components: np.ndarray | None = None
    """Thesis method only: the merged pieces of its skeleton, as `metrics.thesis.COMPONENT`."""
    sarcomeres: Sarcomeres | None = None
    """None where they were not looked for, here and below."""
    nuclei: Nuclei | None = None
    profiles: Profiles | None = None
    movie: Movie | None = None
    """With `all_times`. The rest of the tracing is that of the recipe's `time`."""


@dataclass(frozen=True)
class Result:
    """A tracing with its measures."""

    tracing: Tracing
    network: FiberNetwork
    """The fibers inside the analysed region; row i of `fibers` is fiber i."""
    tissue: np.ndarray
    """The analysed tissue, as a mask on the thumbnail's cells."""
    fibers: "pl.DataFrame"
    junctions: "pl.DataFrame"
    slices: "pl.DataFrame"
    summary: dict[str, Any]
    sarcomeres: Sarcomeres = field(default_factory=Sarcomeres)
    """Those inside the analysed region."""
    nuclei: Nuclei | None = None
    """Those inside the analysed region, with the recipe's corrections; row i of the table `nuclei` is nucleus i."""
    extra_tables: dict[str, "pl.DataFrame"] = field(default_factory=dict)
    """Saved as NAME.csv beside the others: `nuclei`, and of a movie `times`, `beats` and `shortening`."""
