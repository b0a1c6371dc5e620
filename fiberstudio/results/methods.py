"""The methods of a study, from the records of what ran."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from fiberstudio.core.frame import ASSUMED_Z_STEP
from fiberstudio.core.recipe import FORMER_REFINER
from fiberstudio.metrics.definitions import define
from fiberstudio.results.design_text import counted
from fiberstudio.results.overview import Findings
from fiberstudio.results.record import SavedRun
from fiberstudio.results.statistics_text import listed, region_sentences, statistics_sentences


def methods_paragraphs(findings: Findings) -> list[str]:
    runs = [row.run for row in findings.rows if row.run]
    traced = [run for run in runs if "fiber_count" in run.summary]
    paragraphs = [
        [*_light_fields(runs), *([*_tracing(traced), *_selection(traced)] if traced else []), *_measures(findings)]
        if runs
        else [],
        list(_muscle_and_nuclei(traced)),
        [*_review(findings), *(statistics_sentences(findings.comparison) if findings.comparison else ())],
        list(region_sentences(findings.regions)) if findings.regions else [],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _light_fields(runs: list[SavedRun]) -> Iterator[str]:
    if captures := [run for run in runs if "object_count" in run.summary]:
        version, model = (
            listed(run.version for run in captures),
            listed((run.model_hash or "")[:12] for run in captures),
        )
        yield (
            f"Objects in {counted(len(captures), 'light field')} were segmented in three dimensions "
            f"with FiberStudio {version} (network SHA-256 {model})."
        )


def _measures(findings: Findings) -> Iterator[str]:
    """Alignment is defined with the tracing, and the table below the methods has all the others."""
    comparison = findings.comparison or findings.regions
    for metric in comparison.primary if comparison else ():
        if metric != "alignment" and (own := define(metric)):
            yield f"{own.title}: {own.meaning[0].lower()}{own.meaning[1:].split('. ')[0].removesuffix('.')}."


def _review(findings: Findings) -> Iterator[str]:
    if review := findings.record.review:
        yield "Images were checked, corrected and excluded blind, with their names and groups hidden."
        if changed := review.changed_unblinded:
            yield f"Corrections, regions or exclusions of {counted(changed, 'image')} were made with the names in view."
    if reasons := [row.labels["excluded"] for row in findings.rows if row.labels["excluded"]]:
        count, why = len(reasons), "; ".join(dict.fromkeys(reasons))
        yield f"{counted(count, 'image')} {'were' if count > 1 else 'was'} excluded from the comparison ({why})."
    if count := len(findings.missing):
        yield f"{counted(count, 'further image')} had no result and {'were' if count > 1 else 'was'} left out."
    if findings.record.from_names:
        yield "Groups and tissues were read from the names of the files."


def _unit(run: SavedRun) -> str:
    return "µm" if "total_length_um" in run.summary else "px"


def _range(values: Iterable[tuple[float | None, str]]) -> str:
    """`0.3 µm`, or `0.3 to 0.4 µm`. Empty if there is no value."""
    by_unit: dict[str, list[float]] = {}
    for value, unit in values:
        if value is not None:
            by_unit.setdefault(unit, []).append(value)
    return " or ".join(
        f"{' to '.join(dict.fromkeys([f'{min(own):.3g}', f'{max(own):.3g}']))} {unit}".strip()
        for unit, own in by_unit.items()
    )


def _setting(runs: list[SavedRun], name: str, *, length: bool = True) -> str:
    return _range((getattr(run.recipe, name), _unit(run) * length) for run in runs)


def _in(chosen: list[SavedRun], runs: list[SavedRun]) -> str:
    return "" if len(chosen) == len(runs) else f" in {counted(len(chosen), 'image')}"


def _tracing(runs: list[SavedRun]) -> Iterator[str]:
    frames = [run.frame for run in runs if run.frame and run.frame.unit == "um"]
    sizes = {
        "pixel size": _range((frame.voxel[2], "µm") for frame in frames),
        "z step": _range((frame.voxel[0], "µm") for frame in frames if not (frame.planar or frame.z_step_assumed)),
        "channel": listed(run.estimates.channel_name or str(run.estimates.channel) for run in runs),
    }
    facts = ", ".join(f"{name} {value.removeprefix('Channel ')}" for name, value in sizes.items() if value)
    version = listed(run.version for run in runs)
    yield f"Fibers in {counted(len(runs), 'image')} ({facts}) were measured with FiberStudio {version}."
    if uncalibrated := [run for run in runs if _unit(run) == "px"]:
        yield f"The pixel size was unknown{_in(uncalibrated, runs)}, so lengths there are in pixels."
    if assumed := [run for run in runs if run.summary.get("z_step_assumed")]:
        yield f"The z step was unknown{_in(assumed, runs)} and taken as {ASSUMED_Z_STEP:g} pixels."
    for method, steps in ("thesis", _thesis_method), ("fiberstudio", _own_method):
        if chosen := [run for run in runs if run.recipe.method == method]:
            yield from steps(chosen, runs)


def _thesis_method(thesis: list[SavedRun], runs: list[SavedRun]) -> Iterator[str]:
    yield (
        f"The steps of Vilakathara (MSc thesis, TU Delft, 2025) were followed{_in(thesis, runs)}, "
        f"with {_models(thesis)}, a threshold of {_setting(thesis, 'threshold', length=False)}, an inner ring of "
        f"{_setting(thesis, 'thesis_low_cut', length=False)} spectrum pixels and a merge distance of "
        f"{_setting(thesis, 'thesis_merge_distance', length=False)} px."
    )
    yield "Only the columns that start with thesis_ use its definitions."


def _models(runs: list[SavedRun]) -> str:
    return listed(f"the model “{_model_name(run)}” (SHA-256 {(run.model_hash or '')[:12]})" for run in runs)


def _model_name(run: SavedRun) -> str:
    return run.model_name or Path(run.recipe.model).stem


def _own_method(own: list[SavedRun], runs: list[SavedRun]) -> Iterator[str]:
    if masks := [run for run in own if run.recipe.from_mask]:
        yield f"Centerlines were taken from binary masks{_in(masks, runs)}."
    if images := [run for run in own if not run.recipe.from_mask]:
        yield from _preparation(images)
        yield (
            f"A convolutional network, {_models(images)}, predicted the fibers' centerlines, which were kept above a "
            f"probability of {_setting(images, 'threshold', length=False)}."
        )
        if refined := [run for run in images if run.refiner_hash]:
            names = listed(f"“{Path(run.recipe.refiner or FORMER_REFINER).stem}”" for run in refined)
            yield f"A second network, {names}, refined that prediction{_in(refined, images)}."
    modes = listed("in three dimensions" if run.summary.get("mode") == "3d" else "in the plane" for run in own)
    limits = {"gaps of up to {} were bridged": "max_gap", "fibers shorter than {} were left out": "min_length"}
    given = "".join(f"; {text.format(value)}" for text, name in limits.items() if (value := _setting(own, name)))
    yield f"Centerlines were traced {modes} and joined through junctions along the straightest path{given}."
    yield (
        "Length is the arc length of the smoothed centerline. Alignment is the modulus of the length-weighted mean of "
        "exp(2iθ) over the local angles θ in the plane, from 0 (random) to 1 (parallel)."
    )


def _muscle_and_nuclei(runs: list[SavedRun]) -> Iterator[str]:
    if striated := [run for run in runs if run.summary.get("sarcomere_count")]:
        others = [run.estimates.sarcomere_channel_name for run in striated if run.estimates.sarcomere_channel]
        where = f" in {listed(others)}" if others else ""
        yield (
            "Sheets of striated muscle were traced as parallel lines one sarcomere length apart. Sarcomeres were "
            f"measured by complex demodulation of the intensity along each line{where}."
        )
    if stained := [run for run in runs if run.estimates.nuclei_channel]:
        names = listed(run.estimates.nuclei_channel_name for run in stained)
        yield f"Nuclei were segmented in {names}{_in(stained, runs)}, and touching ones were split."
    if movies := [run for run in runs if run.recipe.all_times]:
        yield f"Beats were sought in the sarcomere length of the same muscle over all time points{_in(movies, runs)}."


def _preparation(runs: list[SavedRun]) -> Iterator[str]:
    steps = ["background and contrast were evened out locally"]
    if registered := [run for run in runs if run.estimates.slice_shifts]:
        steps.append(f"slices were registered{_in(registered, runs)}")
    if banded := [run for run in runs if run.estimates.striping_removed]:
        steps.append(f"offsets of whole rows or columns were removed{_in(banded, runs)}")
    if dark := [run for run in runs if run.estimates.fibers_are_dark]:
        steps.insert(0, f"the contrast was inverted{_in(dark, runs)}")
    if faded := [run for run in runs if len(set(run.estimates.depth_gains)) > 1]:
        steps.append(f"fading with depth was corrected{_in(faded, runs)}")
    for name, side in ("low_cut", "coarser"), ("high_cut", "finer"):
        if cut := _setting(runs, name):
            steps.append(f"detail {side} than {cut} was removed by a Fourier filter")
    if sharpened := [run for run in runs if run.recipe.deconvolution != "none"]:
        methods = listed(
            f"Richardson-Lucy, {run.recipe.iterations} rounds"
            if run.recipe.deconvolution == "richardson-lucy"
            else f"Tikhonov-Miller, regularization {run.recipe.regularization:g}"
            for run in sharpened
        )
        depth = f", {sigma} in depth" if (sigma := _setting(sharpened, "psf_sigma_z")) else ""
        blur = f"Gaussian sigma {_setting(sharpened, 'psf_sigma') or '2 pixels'}{depth}"
        steps.append(f"the images were deconvolved ({methods}; {blur}){_in(sharpened, runs)}")
    yield f"Before tracing, {listed(steps, 'and')}."
    if width := _range((run.estimates.fiber_width, _unit(run)) for run in runs):
        period = _range((run.recipe.striation_period or None, _unit(run)) for run in runs)
        is_shared = all(run.recipe.fiber_width for run in runs) and " to " not in width
        how = "set once for all images, at" if is_shared else "estimated for each image:"
        stripes = f", with the striation period set to {period}" if period else ""
        yield f"The scale of the analysis was {how} a fiber width of {width}{stripes}."
    if merged := [run for run in runs if run.estimates.merge_slices > 1]:
        sizes = _range((run.estimates.merge_slices, "") for run in merged)
        yield f"Slices were averaged in groups of {sizes}{_in(merged, runs)}."


def _selection(runs: list[SavedRun]) -> Iterator[str]:
    if drawn := [run for run in runs if run.recipe.regions]:
        yield f"Measurement was limited by drawn regions{_in(drawn, runs)}."
    if trimmed := [run for run in runs if run.recipe.rim_margin]:
        margin = _setting(trimmed, "rim_margin")
        yield f"A margin of {margin} along the tissue's outline was left out{_in(trimmed, runs)}."
    if cut := [run for run in runs if run.recipe.first_slice or run.recipe.last_slice]:
        ranges = listed(f"{run.recipe.first_slice or 1} to {run.recipe.last_slice or 'the last'}" for run in cut)
        yield f"Only slices {ranges} were measured{_in(cut, runs)}."
    if with_axis := [run for run in runs if run.summary.get("axis_angle_deg") is not None]:
        how = listed("taken from its outline" if run.recipe.axis_angle is None else "set by hand" for run in with_axis)
        yield (
            f"The tissue's long axis was {how}{_in(with_axis, runs)}; "
            "alignment to it is the length-weighted mean of cos 2θ, with θ measured from the axis."
        )
    if edited := [run for run in runs if run.edits]:
        count = counted(sum(len(run.edits) for run in edited), "correction")
        yield f"The traces of {counted(len(edited), 'image')} were corrected by hand ({count})."
