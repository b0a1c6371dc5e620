"""What was chosen or assumed for the user before a volume was traced, in words."""

from fiberstudio.core.frame import ASSUMED_Z_STEP, SQUARE_WITHIN, Frame
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Estimates
from fiberstudio.core.volume import Volume

TOO_DIM = "The amount of fiber was not measured: the image is so dim that noise hides much of it. Record more light."
BLURRED = (
    "Muscle was not measured: the image is too blurred to resolve its sarcomeres. Record it at a higher resolution."
)
SATURATED = "Widths and intensities were not measured: most fibers are saturated. Record less light."


def notes_of(volume: Volume, recipe: Recipe, frame: Frame, estimates: Estimates) -> list[str]:
    notes = list(volume.notes)
    if recipe.channel is None and len(volume.channels) > 1:
        label = f"Channel {estimates.channel}"
        label += f" ({estimates.channel_name})" * (estimates.channel_name != label)
        notes.append(f"{label} looks most fibrous and was chosen.")
    if volume.timepoints > 1:
        notes.append(f"Time point {recipe.time} of {volume.timepoints} was analysed.")
    if len(volume.series_names) > 1:
        notes.append(f"Series {recipe.series} of {len(volume.series_names)} was analysed.")
    if frame.shape[0] > 1 and any(region.first_slice for region in recipe.regions):
        notes.append("A ROI with a position acts on its slice alone. For all slices, remove its position in Fiji.")
    if frame.unit == "px":
        notes.append("The pixel size is unknown, so lengths are in pixels.")
    if frame.z_step_assumed:
        notes.append(f"The z step is unknown and was assumed to be {ASSUMED_Z_STEP:g} times the pixel size.")
    if frame.unit == "px" and recipe.z_step and not frame.planar:
        notes.append(f"The z step was taken as {recipe.z_step:g} pixels. If it is in um, give the pixel size too.")
    _, height, width = volume.spacing
    if recipe.pixel_size and height and width and abs(width / height - 1) > SQUARE_WITHIN:
        notes.append(
            f"The file's pixels are {width:.3g} um wide and {height:.3g} um high, but the given pixel size makes "
            "them square, which changes angles. Leave it out if the file is right."
        )
    if not frame.planar and estimates.merge_slices == frame.shape[0]:
        notes.append(f"The stack is too thin to trace in depth, so its {frame.shape[0]} slices were averaged.")
    if estimates.fibers_are_dark:
        notes.append(f"The {'mask' if recipe.from_mask else 'image'} was read as dark fibers on white, and inverted.")
    if estimates.zeros_are_fill:
        notes.append("Areas filled with zeros were taken to lie outside the image.")
    if estimates.striping_removed:
        notes.append("Faint bands along whole rows or columns were evened out.")
    if frame.shifts:
        furthest = max(abs(part) for shift in frame.shifts for part in shift)
        notes.append(f"The slices were out of register by up to {furthest} px, and were registered.")
    if recipe.fiber_width is None and estimates.fiber_width:
        stripes = f", striation period {period:.3g} {frame.unit}" if (period := estimates.striation_period) else ""
        notes.append(f"Estimated fiber width {estimates.fiber_width:.3g} {frame.unit}{stripes}.")
    return notes
