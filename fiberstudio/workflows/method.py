"""The two ways from an image to fibers. Whatever differs between them is asked of one object, from `method_of`."""

from dataclasses import replace

from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Tracing
from fiberstudio.core.tiles import WHOLE, clip_box
from fiberstudio.core.volume import Volume
from fiberstudio.filters.striping import find_striping
from fiberstudio.workflows.feed import Feed
from fiberstudio.workflows.looking import register
from fiberstudio.workflows.prepare import prepare, surveyed
from fiberstudio.workflows.prepared import Prepared
from fiberstudio.workflows.trace import trace

_LOW_CUTS_IN_WIDTHS = (32, 16, 8, 4)
_USUAL_WIDTH_PX = 4
_THESIS_RINGS = (0, 1, 2, 3, 5, 8, 10, 15, 20)


class Tracer:
    """Traces the time points of a movie with the channel, levels and scale that were settled for one of them."""

    def __init__(self, volume: Volume, recipe: Recipe, progress: Progress) -> None:
        self.prepared = prepare(volume, recipe, progress=progress)

    def trace(self, volume: Volume, progress: Progress) -> Tracing:
        return trace(self.prepared_for(volume, progress), progress=progress)

    def prepared_for(self, volume: Volume, progress: Progress) -> Prepared:
        """Each time point has its own bands along rows, and its slices are out of register in their own way."""
        settled = self.prepared
        if volume is settled.volume:
            return settled
        prepared, has_bands = replace(settled, volume=volume, striping={}), any(settled.striping.values())
        if settled.recipe.from_mask or (settled.frame.planar and not has_bands):
            return prepared
        native, spots = surveyed(volume, prepared.recipe, prepared.channel, progress)
        if has_bands:
            own = find_striping(prepared.mended, clip_box(WHOLE, volume.shape), spots[0], settled.levels)
            prepared = replace(prepared, striping=dict.fromkeys(settled.striping, own))
        if settled.frame.planar:
            return prepared
        shifts, _ = register(replace(prepared, frame=native.frame, grid=native.grid), spots, progress)
        return replace(prepared, frame=replace(prepared.frame, shifts=shifts))


class _ThesisTracer(Tracer):
    """The published steps set their levels slice by slice, so only the channel is kept."""

    def trace(self, volume: Volume, progress: Progress) -> Tracing:
        recipe = self.prepared.recipe.changed(channel=self.prepared.channel + 1)
        return method_of(recipe).trace(volume, recipe, progress)


class Method:
    """FiberStudio's own."""

    works_in_blocks = True
    """Any part can be worked on alone, which previews, mask exports and simulated training examples need."""
    tracer = Tracer
    has_thin_targets = False
    """Whether networks learn lines one pixel wide instead of ridges."""
    low_cut_setting = "low_cut"
    low_cut_power = -1
    """A low cut to this power grows with what it removes: a length cuts more the shorter it is."""

    def trace(self, volume: Volume, recipe: Recipe, progress: Progress) -> Tracing:
        return trace(prepare(volume, recipe, progress=progress.part(0, 0.05)), progress=progress.part(0.05, 1))

    def feed(self, volume: Volume, recipe: Recipe, progress: Progress) -> Feed:
        return Feed(prepare(volume, recipe, progress=progress), progress)

    def low_cut_unit(self, prepared: Prepared) -> str:
        return prepared.frame.unit

    def usual_low_cuts(self, prepared: Prepared) -> list[float]:
        """Those worth trying in a sweep; 0 is none."""
        width = prepared.estimates.fiber_width or _USUAL_WIDTH_PX * prepared.frame.voxel[2]
        cuts = [float(f"{times * width:.2g}") for times in _LOW_CUTS_IN_WIDTHS]
        return [0.0, *(cut for cut in cuts if cut > (prepared.recipe.high_cut or 0))]

    def with_low_cut(self, cut: float) -> dict[str, float | None]:
        return {self.low_cut_setting: cut or None}


class Thesis(Method):
    """The published pipeline. Its libraries are loaded only when it runs."""

    works_in_blocks = False
    tracer = _ThesisTracer
    has_thin_targets = True
    low_cut_setting = "thesis_low_cut"
    low_cut_power = 1

    def trace(self, volume: Volume, recipe: Recipe, progress: Progress) -> Tracing:
        from fiberstudio.workflows.thesis import trace_thesis

        return trace_thesis(volume, recipe, progress)

    def feed(self, volume: Volume, recipe: Recipe, progress: Progress) -> Feed:
        from fiberstudio.workflows.thesis import thesis_feed

        return thesis_feed(volume, recipe, progress)

    def low_cut_unit(self, prepared: Prepared) -> str:
        return "spectrum px"

    def usual_low_cuts(self, prepared: Prepared) -> list[float]:
        return list(_THESIS_RINGS)

    def with_low_cut(self, cut: float) -> dict[str, float | None]:
        return {self.low_cut_setting: cut}


_METHODS = {"fiberstudio": Method(), "thesis": Thesis()}


def method_of(recipe: Recipe) -> Method:
    return _METHODS[recipe.method]
