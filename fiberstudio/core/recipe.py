"""Every setting of an analysis. The command's options, the window's form and run.json all follow from it."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from fiberstudio.core.axes import parse_axes
from fiberstudio.core.nuclei import read_edits
from fiberstudio.core.settings import Settings, Stage, in_any_case, setting

Length = Annotated[float, Field(ge=1e-4, le=1e6)]
Position = Annotated[int, Field(ge=1)]
NO_NUCLEI = "none"
FORMER_REFINER = "refiner"
"""Version 0.1 shipped a refiner of this name. In settings it now means none."""
Device = Literal["auto", "cpu", "cuda", "mps"]


class Region(BaseModel):
    """A polygon, in every slice or in some."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    points: tuple[tuple[float, float], ...] = Field(min_length=3)
    """(y, x) voxel indices."""
    exclude: bool = False
    name: str = ""
    """Regions of different names are also measured apart."""
    first_slice: Position | None = None
    last_slice: Position | None = None
    is_imported: bool = False
    """It was drawn in another program, and perhaps on another image."""


def spelled_out(settings: dict[str, object]) -> dict[str, object]:
    """`time="all"` is two settings. `time` stays a number: the time point whose fibers are listed and corrected."""
    if str(settings.get("time")).strip().lower() == "all":
        return {**settings, "time": 1, "all_times": True}
    return settings


class Recipe(Settings):
    """Every setting of an analysis, frozen and validated.

    The keywords are the options of ``fiberstudio analyze --help``. `None` means: from the file, or estimated from the
    image. Lengths are in micrometres, or in pixels where the image is uncalibrated.

    Examples
    --------
    >>> recipe = fiberstudio.Recipe(channel=1, pixel_size=0.3)
    >>> recipe.changed(threshold=0.6).threshold
    0.6
    """

    format_version: Literal[1] = 1

    channel: Position | str | None = setting(
        None,
        "Image",
        "Channel",
        "The channel that shows the fibers, by number or name. Default: the most fibrous.",
        affects="estimates",
        scope="part",
    )
    time: Position = setting(
        1,
        "Image",
        "Time point",
        "The time point to analyse, counted from 1, or all.",
        affects="estimates",
        scope="part",
    )
    all_times: bool = setting(
        False,
        "Image",
        "All time points",
        "Also measure every other time point, and find the beats. 'Time point: all' says the same.",
        affects="estimates",
    )
    series: Position = setting(
        1,
        "Image",
        "Series",
        "The series or tile of the file to analyse, counted from 1.",
        affects="estimates",
        scope="part",
    )
    axes: str | None = setting(
        None,
        "Image",
        "Axes",
        "What the file's axes really are, slowest first, such as zyx, cyx or tzyx. Default: what the file says.",
        affects="estimates",
        scope="volume",
    )
    pixel_size: Length | None = setting(
        None,
        "Image",
        "Pixel size",
        "Width of a pixel in micrometres. Default: what the file says.",
        affects="estimates",
        scope="volume",
    )
    z_step: Length | None = setting(
        None,
        "Image",
        "Z step",
        "Distance between slices. Default: what the file says.",
        length=True,
        affects="estimates",
        scope="volume",
    )
    frame_interval: Annotated[float, Field(ge=1e-6, le=1e9)] | None = setting(
        None,
        "Image",
        "Frame interval",
        "Seconds from one time point to the next. Default: what the file says.",
        affects="measures",
        scope="volume",
    )
    from_mask: bool = setting(
        False,
        "Image",
        "Image is segmented",
        "The image is a mask of fibers: only trace and measure.",
        affects="estimates",
    )

    nuclei: Position | str | None = setting(
        None,
        "Image",
        "Nuclei",
        "The channel of nuclei, by number or name, or none. Default: one named DAPI, Hoechst or the like.",
        affects="estimates",
    )
    sarcomere_channel: Position | str | None = setting(
        None,
        "Image",
        "Sarcomere channel",
        "The channel that sarcomeres are measured in, by number or name. Default: that of the fibers.",
        affects="tracing",
    )

    fiber_width: Length | None = setting(
        None,
        "Fibers",
        "Fiber width",
        "Typical width of a fiber. Default: estimated from the image.",
        length=True,
        affects="estimates",
    )
    mode: Literal["3d", "2d"] = setting(
        "3d",
        "Fibers",
        "Mode",
        "3d follows fibers from slice to slice; 2d measures each slice alone.",
        affects="estimates",
    )
    model: str = setting(
        "default", "Fibers", "Model", "The model that finds fibers, by name or as a file.", affects="estimates"
    )

    striation_period: Annotated[float, Field(ge=0, le=1e6)] | None = setting(
        None,
        "Tracing",
        "Striation period",
        "Distance between the cross-stripes of striated fibers, or 0 if they have none. Default: estimated.",
        length=True,
        affects="estimates",
    )
    merge_slices: Annotated[float, Field(ge=1, le=100)] | None = setting(
        None,
        "Tracing",
        "Slices to merge",
        "Thin slices are averaged in groups of this many. Default: estimated.",
        affects="estimates",
    )
    threshold: float = setting(
        0.45,
        "Tracing",
        "Threshold",
        "How sure the model must be of a fiber. Lower finds fainter ones.",
        ge=0.05,
        le=0.95,
        affects="tracing",
    )
    min_length: Length | None = setting(
        None,
        "Tracing",
        "Shortest fiber",
        "Shorter fibers are left out. Default: follows the fiber width.",
        length=True,
        affects="tracing",
    )
    max_gap: Annotated[float, Field(ge=0)] | None = setting(
        None,
        "Tracing",
        "Longest gap",
        "The longest dark stretch that a fiber is followed across. Default: follows the fiber width.",
        length=True,
        affects="tracing",
    )
    refiner: str | None = setting(
        None,
        "Tracing",
        "Gap-mending model",
        "A second model that mends the first one's output, by name or as a file.",
        affects="tracing",
    )

    correct_depth: bool = setting(
        True,
        "Filters",
        "Correct fading",
        "Brighten deep slices to match the rest, as far as their noise allows.",
        affects="estimates",
    )
    low_cut: Length | None = setting(
        None,
        "Filters",
        "Low cut",
        "Band-pass: remove shading and haze coarser than this. Default: off.",
        length=True,
        affects="tracing",
    )
    high_cut: Length | None = setting(
        None,
        "Filters",
        "High cut",
        "Band-pass: remove noise and detail finer than this. Default: off.",
        length=True,
        affects="tracing",
    )
    bandpass: Literal["smooth", "gaussian"] = setting(
        "smooth",
        "Filters",
        "Band-pass edge",
        "The shape of the band-pass at its cuts. Gaussian is the gentler one.",
        affects="tracing",
    )
    deconvolution: Literal["none", "tikhonov-miller", "richardson-lucy"] = setting(
        "none", "Filters", "Deconvolution", "Undo the microscope's blur before looking for fibers.", affects="tracing"
    )
    psf_sigma: Length | None = setting(
        None,
        "Filters",
        "Blur in the plane",
        "Sigma of the blur to undo. Default: 2 pixels.",
        length=True,
        affects="tracing",
    )
    psf_sigma_z: Length | None = setting(
        None,
        "Filters",
        "Blur in depth",
        "Sigma of the blur along z. Default: each slice is treated alone.",
        length=True,
        affects="tracing",
    )
    iterations: int = setting(
        20, "Filters", "Rounds", "Rounds of Richardson-Lucy deconvolution.", ge=1, le=1000, affects="tracing"
    )
    regularization: float = setting(
        0.01,
        "Filters",
        "Regularization",
        "How strongly Tikhonov-Miller holds noise down.",
        gt=0,
        le=100,
        affects="tracing",
    )

    regions: tuple[Region, ...] = setting(
        (), "Region", "Regions", "Areas to include or leave out.", affects="measures", scope="volume"
    )
    rim_margin: float = setting(
        0.0,
        "Region",
        "Rim margin",
        "Leave out this much along the tissue's outline.",
        length=True,
        ge=0,
        affects="measures",
    )
    first_slice: Position | None = setting(
        None, "Region", "First slice", "The first slice to measure, counted from 1.", affects="measures", scope="volume"
    )
    last_slice: Position | None = setting(
        None, "Region", "Last slice", "The last slice to measure, counted from 1.", affects="measures", scope="volume"
    )
    axis_angle: Annotated[float, Field(ge=-180, le=180)] | None = setting(
        None,
        "Region",
        "Tissue axis",
        "Angle of the tissue's long axis in degrees. Default: from its outline.",
        affects="measures",
        scope="volume",
    )
    nucleus_edits: str | None = setting(
        None,
        "Region",
        "Nucleus corrections",
        "Nuclei to delete or add, by place: 'delete X,Y,Z; add X,Y,Z', in voxels from 0. Default: off.",
        affects="measures",
        scope="volume",
    )

    graph_clusters: Literal["all", "largest"] = setting(
        "all", "Graph", "Clusters", "Export the graph of all clusters, or of the largest alone.", affects="measures"
    )
    graph_crossings: Literal["bonded", "free"] = setting(
        "bonded", "Graph", "Crossings", "Whether fibers that cross share a node of the graph.", affects="measures"
    )

    method: Literal["fiberstudio", "thesis"] = setting(
        "fiberstudio",
        "Older method",
        "Method",
        "The older method, thesis, follows the published steps and definitions, for comparison.",
        affects="estimates",
    )
    thesis_low_cut: float = setting(
        2.0,
        "Older method",
        "Inner ring",
        "Older method: inner radius of the kept ring, in spectrum pixels.",
        ge=0,
        affects="tracing",
    )
    thesis_high_cut: Length | None = setting(
        None,
        "Older method",
        "Outer ring",
        "Older method: outer radius of the kept ring, in spectrum pixels.",
        affects="tracing",
    )
    thesis_merge_distance: float = setting(
        5.0,
        "Older method",
        "Merge distance",
        "Older method: pieces closer than this many pixels are merged.",
        ge=0,
        le=100,
        affects="tracing",
    )

    device: Device = setting(
        "auto", "Computer", "Device", "Where the model runs. auto takes a graphics card if it can.", affects="nothing"
    )
    block_size: int = setting(
        1152,
        "Computer",
        "Block size",
        "Pixels worked on at once. It changes memory, not results.",
        ge=64,
        le=4096,
        affects="nothing",
    )

    @model_validator(mode="before")
    @classmethod
    def _time_all(cls, given: object) -> object:
        return spelled_out(given) if isinstance(given, dict) else given

    @field_validator("axes")
    @classmethod
    def _order_of_axes(cls, value: str | None) -> str | None:
        return "".join(f"{axis}{size or ''}" for axis, size in parse_axes(value).items()) if value else None

    @field_validator("channel", "nuclei", "sarcomere_channel", mode="before")
    @classmethod
    def _channel_number(cls, value: object) -> object:
        value = int(value) if isinstance(value, str) and value.strip().isdecimal() else value
        if isinstance(value, int) and value < 1:
            raise ValueError("channels are counted from 1")
        return value

    @field_validator("nuclei")
    @classmethod
    def _no_nuclei_in_any_case(cls, value: int | str | None) -> int | str | None:
        return NO_NUCLEI if isinstance(value, str) and value.strip().casefold() == NO_NUCLEI else value

    @field_validator("refiner")
    @classmethod
    def _without_the_former_refiner(cls, value: str | None) -> str | None:
        return None if value and value.casefold() == FORMER_REFINER else value

    @field_validator("nucleus_edits")
    @classmethod
    def _readable_edits(cls, value: str | None) -> str | None:
        return value if read_edits(value) else None

    _any_case = in_any_case(
        "mode", "bandpass", "deconvolution", "method", "device", "graph_clusters", "graph_crossings"
    )

    @model_validator(mode="after")
    def _ranges_in_order(self) -> Self:
        if self.low_cut and self.high_cut and self.high_cut >= self.low_cut:
            raise ValueError("the cuts are lengths, so low_cut (coarse) must be larger than high_cut (fine)")
        if self.first_slice and self.last_slice and self.first_slice > self.last_slice:
            raise ValueError("first_slice lies after last_slice")
        return self


def how_read(recipe: Recipe) -> Recipe:
    """With only the settings that can change what a file is opened as."""
    return Recipe(**recipe.model_dump(include={"series", "axes", "z_step", "mode", "from_mask"}))


def changed_settings(before: Recipe, after: Recipe, stage: Stage) -> list[str]:
    """The names of the settings that differ, and on which this stage depends."""
    stages = get_args(Stage)
    relevant = {name for earlier in stages[: stages.index(stage) + 1] for name in Recipe.names_with(affects=earlier)}
    return [name for name in Recipe.model_fields if name in relevant and getattr(before, name) != getattr(after, name)]


PARTS_OF_A_FILE = Recipe.names_with(scope="part")[::-1]
"""From the coarsest to the finest. A file is another image if one of these differs."""
VOLUME_SETTINGS = frozenset({*PARTS_OF_A_FILE, *Recipe.names_with(scope="volume")})
MEASURING_SETTINGS = Recipe.names_with(affects="measures")
