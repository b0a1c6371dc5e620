"""What every column of the result tables means, for the workbook and the window."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl


class Definition(NamedTuple):
    title: str
    unit: str
    meaning: str


# U stands for um or px. Each entry is a title, a unit and a meaning.
_COLUMNS = {
    "fiber_id": ("Fiber", "", "The fiber's number, the same in every file of a volume."),
    "length_U": ("Length", "U", "Arc length of the smoothed centerline."),
    "angle_deg": (
        "Angle",
        "°",
        "Length-weighted mean direction, counter-clockwise from +x as displayed, above -90 and up to 90. "
        "Empty for a fiber with no direction in the plane: a ring, or one steeper than 85°.",
    ),
    "elevation_deg": (
        "Elevation",
        "°",
        "Angle out of the imaging plane, 0 to 90. It is 0 when slices are traced alone.",
    ),
    "straightness": ("Straightness", "", "End-to-end distance over length: 1 is straight, 0 is closed."),
    "width_U": ("Width", "U", "Full width at half maximum across the fiber, the microscope's blur included."),
    "mean_intensity": ("Intensity", "", "Mean raw value along a fiber. In a summary, the mean over fibers."),
    "junction_count": ("Junctions", "", "Branches and crossings: on this fiber, or in this volume or slice."),
    "cluster_id": ("Cluster", "", "Shared by all fibers that are connected through junctions."),
    "touches_border": (
        "Cut by the border",
        "",
        "An end lies at the frame's edge, at the top or bottom of the stack, or where a region cuts the fiber. "
        "Its true length is at least the one given.",
    ),
    "closed": ("Closed", "", "The fiber is a ring."),
    "sarcomere_length_U": (
        "Sarcomere length",
        "U",
        "Distance from one stripe to the next along a myofibril: the median over the sarcomeres of a fiber, a slice or "
        "a volume. Empty where too few are found to tell them from chance.",
    ),
    "sarcomere_length_sd_U": ("Sarcomere length SD", "U", "Standard deviation of the sarcomeres' lengths."),
    "sarcomere_count": ("Sarcomeres", "", "Number of sarcomeres measured. A sheet has a row of them on each line."),
    "sarcomere_order": (
        "Sarcomere order",
        "",
        "How well the stripes repeat two sarcomeres further on: 0 is not at all, 1 is perfectly.",
    ),
    "muscle_share": ("Muscle share", "", "The striated part of the tissue's area or volume, 0 to 1."),
    "in_sheet": (
        "In a sheet",
        "",
        "One of the parallel lines, a sarcomere length apart, that stand for myofibrils which the image "
        "does not separate.",
    ),
    "angle_to_axis_deg": ("Angle to the axis", "°", "The fiber's angle minus that of the tissue's axis."),
    "x_px": ("x", "px", "Column of the input, from 0 at the centre of the first. For a fiber, of its middle point."),
    "y_px": ("y", "px", "Row of the input, from 0 at the centre of the top one."),
    "z_px": ("z", "slices", "Slice of the input, from 0."),
    "traced_id": ("Traced as", "", "The fiber that this one was cut from by a region; otherwise its own number."),
    "junction_id": ("Junction", "", "The junction's number."),
    "degree": ("Degree", "", "Arms that meet: two for each fiber that passes through, one for each that ends."),
    "kind": ("Kind", "", "crossing where at least two fibers pass through, otherwise branch."),
    "name": ("Name", "", "The volume."),
    "object_count": ("Objects", "", "Number of objects in a light field."),
    "total_object_volume_U3": ("Total object volume", "U³", "Summed volume of a light field's objects."),
    "mean_object_volume_U3": ("Mean object volume", "U³", "Mean volume of the objects, cut ones included."),
    "median_object_volume_U3": ("Median object volume", "U³", "Median volume of the objects, cut ones included."),
    "fiber_count": ("Fibers", "", "Number of fibers. A fiber counts in every slice that it passes through."),
    "total_length_U": ("Total length", "U", "Summed length of all fibers; for a slice, of their parts inside it."),
    "mean_length_U": ("Mean length", "U", "Mean length of the fibers, those cut by the border included."),
    "median_length_U": ("Median length", "U", "Median length of the fibers, those cut by the border included."),
    "mean_angle_deg": (
        "Mean angle",
        "°",
        "The direction that the fibers share, weighted by length. The mean of +89° and -89° is 90°.",
    ),
    "alignment": ("Alignment", "", "How parallel the fibers are, weighted by length: 0 is random, 1 is parallel."),
    "branch_count": ("Branches", "", "Junctions that at most one fiber passes through."),
    "crossing_count": ("Crossings", "", "Junctions that two or more fibers pass through."),
    "connectivity": ("Connectivity", "", "Mean number of junctions on a fiber."),
    "mean_width_U": ("Mean width", "U", "Mean width of the fibers."),
    "mean_straightness": ("Mean straightness", "", "Mean straightness of the fibers."),
    "mean_elevation_deg": ("Mean elevation", "°", "Mean elevation of the fibers. Empty unless traced in 3D."),
    "striated_share": ("Striated fibers", "", "Share of the fibers that have a sarcomere length, 0 to 1."),
    "border_share": ("Border-cut fibers", "", "Share of the fibers that are cut by the border, 0 to 1."),
    "closed_count": ("Closed fibers", "", "Number of rings."),
    "cluster_count": ("Clusters", "", "Number of connected groups of fibers. A lone fiber is one."),
    "largest_cluster_share": ("Largest cluster", "", "Share of the total length that is in the longest cluster."),
    "axis_angle_deg": (
        "Tissue axis",
        "°",
        "Angle of the tissue's long axis, as set or from its outline. Empty where the outline has none.",
    ),
    "mean_angle_to_axis_deg": ("Mean angle to the axis", "°", "The mean angle minus that of the tissue's axis."),
    "axis_alignment": (
        "Alignment to the axis",
        "",
        "1 if the fibers run along the axis, 0 if at random, -1 if across it. Weighted by length.",
    ),
    "tissue_area_U2": (
        "Tissue area",
        "U²",
        "Area of the analysed tissue as seen from above. When slices are traced alone, summed over them.",
    ),
    "tissue_volume_U3": ("Tissue volume", "U³", "Volume of the analysed tissue. Empty unless traced in 3D."),
    "length_density_U_per_U2": ("Length density", "U/U²", "Total length over tissue area."),
    "fiber_density_per_U2": ("Fiber density", "1/U²", "Fibers over tissue area."),
    "junction_density_per_U2": ("Junction density", "1/U²", "Junctions over tissue area."),
    "length_density_U_per_U3": ("Length density", "U/U³", "Total length over tissue volume."),
    "fiber_density_per_U3": ("Fiber density", "1/U³", "Fibers over tissue volume."),
    "junction_density_per_U3": ("Junction density", "1/U³", "Junctions over tissue volume."),
    "nucleus_id": ("Nucleus", "", "The nucleus's number."),
    "size": ("Size", "", "Area of a nucleus, or its volume if traced in 3D, in size_unit."),
    "size_unit": ("Unit of size", "", "um2 or um3; px2 or px3 for an image without a pixel size."),
    "elongation": ("Elongation", "", "A nucleus's long axis over its short axis, as seen from above: 1 is round."),
    "long_axis_U": ("Long axis", "U", "Of the ellipse or ellipsoid that has a nucleus's moments, as seen from above."),
    "short_axis_U": ("Short axis", "U", "The same across the nucleus."),
    "added": ("Added", "", "The nucleus was added by hand. It is counted, and has no size or shape."),
    "nucleus_count": ("Nuclei", "", "Number of nuclei whose center is measured. Empty without a channel of nuclei."),
    "nucleus_density_per_U2": ("Nucleus density", "1/U²", "Nuclei over tissue area."),
    "nucleus_density_per_U3": ("Nucleus density", "1/U³", "Nuclei over tissue volume."),
    "nucleus_area_U2": ("Nucleus area", "U²", "Median over the nuclei that the frame's edge does not cut."),
    "nucleus_volume_U3": ("Nucleus volume", "U³", "Median over the nuclei that the border does not cut."),
    "nucleus_elongation": ("Nucleus elongation", "", "Median over the nuclei that the border does not cut."),
    "nucleus_alignment": (
        "Nucleus alignment",
        "",
        "How parallel the nuclei are: 0 is random, 1 is parallel. Each is weighted by 1 - 1 / elongation.",
    ),
    "nucleus_angle_to_fibers_deg": ("Nuclei to fibers", "°", "The nuclei's mean angle minus that of the fibers."),
    "length_per_nucleus_U": ("Fiber length per nucleus", "U", "Total length over the number of nuclei."),
    "muscle_per_nucleus_U2": ("Muscle per nucleus", "U²", "Striated area over the number of nuclei."),
    "muscle_per_nucleus_U3": ("Muscle per nucleus", "U³", "Striated volume over the number of nuclei."),
    "time": ("Time point", "", "The time point, counted from 1."),
    "time_s": ("Time", "s", "Since the first time point. Empty where the frame interval is unknown."),
    "followed_sarcomere_length_U": (
        "Followed sarcomere length",
        "U",
        "Sarcomere length of the same pieces of muscle, followed from frame to frame.",
    ),
    "shortening": (
        "Shortening",
        "",
        "The share of their resting length that followed sarcomeres have lost: at a time point, at the peak of a beat, "
        "or as the mean over beats.",
    ),
    "beat": ("Beat", "", "The beat's number."),
    "beat_count": ("Beats", "", "Number of beats. Empty where no sarcomeres could be followed."),
    "peak_time": ("Peak", "", "The time point, from 1, at which a beat's sarcomeres are shortest."),
    "resting_sarcomere_length_U": (
        "Resting sarcomere length",
        "U",
        "Before a beat. In a summary, the mean over beats.",
    ),
    "shortest_sarcomere_length_U": (
        "Shortest sarcomere length",
        "U",
        "At the peak of a beat. In a summary, the mean over beats.",
    ),
    **{
        f"{name}_{unit}": (title, unit, f"{meaning} In a summary, the mean over beats.")
        for unit in ("s", "frames")
        for name, title, meaning in (
            ("time_to_peak", "Time to peak", "From a tenth of a beat's shortening to its peak."),
            ("time_to_half_relaxation", "Time to half relaxation", "From a beat's peak until half is undone."),
            ("beat_interval", "Beat interval", "From the peak of the beat before."),
        )
    },
    "empty_because": ("Empty because", "", "Why measures that this image cannot give were left empty."),
    "mode": ("Mode", "", "3d where fibers were followed from slice to slice, 2d where each slice stands alone."),
    "z_step_assumed": ("Z step assumed", "", "The z step was unknown, so lengths and volumes rest on a guess."),
    "slice": ("Slice", "", "The slice, counted from 1."),
    "depth_U": ("Depth", "U", "Distance from the first slice. Empty unless traced in 3D."),
    "measure": ("Measure", "", "The column that is binned. local_angle_deg bins every short step of every fiber."),
    "bin_start": ("Bin start", "", "Lower edge of the bin, which it includes, in the measure's unit."),
    "bin_end": ("Bin end", "", "Upper edge of the bin."),
    "length_share": ("Share of length", "", "Share of the length that is in the bin, 0 to 1."),
    "thesis_component": (
        "Thesis: component",
        "",
        "A merged piece of the skeleton. In fibers.csv, only its longest fiber has its measures.",
    ),
    "thesis_length_U": (
        "Thesis: length",
        "U",
        "Pixels in the component times the pixel size: diagonals come out 29% short.",
    ),
    "thesis_angle_deg": ("Thesis: angle", "°", "Of the line between the component's end points, in pixel coordinates."),
    "thesis_connectivity": ("Thesis: connectivity", "", "Groups of skeleton pixels with more than two neighbours."),
    "thesis_fiber_count": ("Thesis: fibers", "", "Number of components: fibers that cross count as one."),
    "thesis_total_length_U": ("Thesis: total length", "U", "Skeleton pixels times the pixel size."),
    "thesis_mean_length_U": ("Thesis: mean length", "U", "Mean length of the components."),
    "thesis_mean_angle_deg": (
        "Thesis: mean angle",
        "°",
        "Arithmetic mean of the components' angles: that of +89 and -89 is 0.",
    ),
    "thesis_junction_count": ("Thesis: junctions", "", "Summed connectivity of the components."),
    "thesis_mean_connectivity": ("Thesis: mean connectivity", "", "Mean connectivity of the components."),
}
_UNIT = re.compile(r"(?<=_)(um|px)(?=[23]?(_|$))")


def define(column: str) -> Definition | None:
    if column in _COLUMNS:
        return Definition(*_COLUMNS[column])
    if channel := re.fullmatch(r"mean_intensity_(\w+)", column):
        name = re.sub(r"^c(\d+)$", r"channel \1", channel[1]).replace("_", " ")
        meaning = "Mean raw value of that channel along a fiber. In a summary, the mean over fibers."
        return Definition(f"Intensity in {name}", "", meaning)
    unit, entry = _UNIT.search(column), _COLUMNS.get(_UNIT.sub("U", column))
    if not unit or not entry:
        return None
    return Definition(entry[0], entry[1].replace("U", "µm" if unit[0] == "um" else "px"), entry[2])


def definitions_table(columns: Iterable[str]) -> pl.DataFrame:
    """A row for each of the columns that has a definition."""
    rows = [(column, *definition) for column in dict.fromkeys(columns) if (definition := define(column))]
    return pl.DataFrame(rows, dict.fromkeys(["column", *Definition._fields], pl.String), orient="row")
