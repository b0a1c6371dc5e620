"""`fiberstudio lightfield`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fiberstudio.cli.compare import print_comparison
from fiberstudio.cli.options import with_options
from fiberstudio.cli.terminal import complain, terminal_progress
from fiberstudio.core.errors import SettingError
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Device
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.settings import LightFieldSettings

if TYPE_CHECKING:
    from fiberstudio.lightfield.capture import Lenslets
    from fiberstudio.workflows.batch import Outcome

app = typer.Typer()
group = typer.Typer(help="From a Fourier light-field capture to a segmented, measured volume.")
app.add_typer(group, name="lightfield")

Preset = Annotated[
    Literal["compact", "paper"], typer.Option(help="paper trains three full U-Nets with the published settings.")
]
Minutes = Annotated[
    float,
    typer.Option(
        min=0.001, max=1e6, help="For all networks together: processor time, or by the clock on a graphics card."
    ),
]


def _settings(given: dict[str, Any]) -> LightFieldSettings:
    return LightFieldSettings().changed(**{name: value for name, value in given.items() if value is not None})


@group.command("calibrate")
@with_options(Optics)
def calibrate(
    image: Annotated[Path, typer.Argument(help="A white frame, or else a capture.")],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="A white frame is copied beside it.")],
    **given: Any,
) -> None:
    """Find the lenslet grid. Give the scale or the optics too, and results come in micrometres."""
    from fiberstudio.workflows.lightfield.captures import find_lenslets, read_frame, save_lenslets

    settings = _settings(given)
    settings.scales()
    if out.suffix.lower() != ".json":
        raise SettingError(f"{out}: the name of a calibration must end in .json.")
    with terminal_progress() as progress:
        lenslets = find_lenslets(read_frame(image), str(image), progress=progress)
    save_lenslets(lenslets.with_optics(settings), out)
    print(f"Wrote {out}")


@group.command("segment")
@with_options(LightFieldSettings)
def segment(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")],
    sources: Annotated[
        list[Path] | None, typer.Argument(metavar="INPUT ...", help="Each a frame, or a stack or folder of views.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Default: the grid is found in the frame itself.")
    ] = None,
    samples: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="CSV or XLSX with file, tissue and group: run as one study.")
    ] = None,
    dark_objects: Annotated[
        bool | None, typer.Option("--dark-objects/--no-dark-objects", help="As --shade dark, or --shade bright.")
    ] = None,
    fibers: Annotated[bool, typer.Option("--fibers", help="Also trace and measure fibers in the mask.")] = False,
    truth: Annotated[Path | None, typer.Option(help="A true mask to score against, in scores.csv.")] = None,
    export: Annotated[
        list[str] | None, typer.Option(metavar="KIND", help="Also write: probability, networks, deconvolved, views.")
    ] = None,
    redo: Annotated[bool, typer.Option("--redo", help="In a batch, segment finished captures again too.")] = False,
    **given: Any,
) -> None:
    """Write a capture's focal stack, mask and objects. Several captures, or --time all, get a folder each."""
    from fiberstudio.workflows.lightfield.captures import frames_in, holds_frames, load_lenslets
    from fiberstudio.workflows.lightfield.results import check_extras

    every_time = (given["time"] or "").strip().lower() == "all"
    given |= {"time": None} if every_time else {}
    given |= {} if dark_objects is None else {"shade": "dark" if dark_objects else "bright"}
    settings = _settings(given)
    extras = [kind.strip().lower() for kinds in export or () for kind in kinds.split(",")]
    check_extras(extras)
    if not (sources or samples):
        raise SettingError("Nothing to segment. Name the captures, or give --samples.")
    if sum(map(bool, (calibration, settings.grid, settings.focal_stack))) > 1:
        raise SettingError("Give only one of --calibration (a frame), --grid (views) and --focal-stack.")
    if settings.z_step and settings.depth_scale:
        raise SettingError("Give only one of --depth-scale (a pixel of disparity) and --z-step (a plane).")
    if "networks" in extras and settings.with_route().route == "volume":
        raise SettingError("F, H and V run only with --route planes or --route paper.")
    if not (calibration or settings.grid or settings.focal_stack):
        for folder in filter(holds_frames, sources or ()):
            raise SettingError(f"{folder}: it holds camera frames. Give their --calibration, or a --grid for views.")
    with terminal_progress() as progress:
        lenslets = load_lenslets(calibration, progress=progress) if calibration else None
        paths = [frame for path in sources or () for frame in (frames_in(path, lenslets) if lenslets else [path])]
        is_batch = bool(samples or every_time or len(paths) > 1 or paths != sources)
        if truth and is_batch:
            raise SettingError("--truth scores one capture. To score many, use `fiberstudio lightfield evaluate`.")
        if not is_batch:
            _segment_one(paths[0], out, settings, lenslets, extras, fibers, truth, progress)
            return
        from fiberstudio.workflows.batch import Options
        from fiberstudio.workflows.lightfield.batch import capture_samples, segment_batch

        batch = segment_batch(
            capture_samples(paths, samples, progress=progress),
            settings,
            lenslets,
            out,
            every_time=every_time,
            extras=extras,
            fibers=fibers,
            options=Options(redo=redo),
            on_outcome=_tell,
            progress=progress,
        )
    if batch.comparison and samples:
        print_comparison(batch.comparison)
    print(f"{len(batch.outcomes) - len(batch.failures)} of {len(batch.outcomes)} captures segmented into {out}")
    if batch.failures:
        raise typer.Exit(1)


def _segment_one(
    path: Path,
    out: Path,
    settings: LightFieldSettings,
    lenslets: "Lenslets | None",
    extras: list[str],
    fibers: bool,
    truth: Path | None,
    progress: Progress,
) -> None:
    from fiberstudio.results.design_text import counted
    from fiberstudio.workflows.lightfield import results
    from fiberstudio.workflows.lightfield.captures import read_capture
    from fiberstudio.workflows.lightfield.reconstruct import reconstruct

    capture = read_capture(path, settings, is_frame=lenslets is not None, progress=progress)
    if capture.timepoints > 1:
        progress.note(f"{capture.name}: time point {settings.time} of {capture.timepoints}. --time all takes each.")
    result = reconstruct(capture, settings, lenslets, progress=progress.part(0, 0.85))
    true_mask = results.read_truth(truth, result.mask.shape) if truth else None
    results.save_reconstruction(result, out, extras=extras, truth=true_mask, progress=progress.part(0.85, 0.9))
    if fibers:
        results.trace_fibers(result, progress=progress.part(0.9, 1)).save(out)
    print(
        f"{result.name}: {counted(len(result.objects), 'object')} in {counted(len(result.mask), 'plane')}. Wrote {out}"
    )


def _tell(outcome: "Outcome") -> None:
    from fiberstudio.results.design_text import counted
    from fiberstudio.results.record import saved_run

    if outcome.failure:
        complain(outcome.failure)
    elif run := saved_run(outcome.folder):
        count = counted(run.summary["object_count"], "object")
        print(f"{outcome.folder.name}: {count}{' (finished earlier)' * outcome.was_there}")


@group.command("simulate")
def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR")],
    kind: Literal["cells", "particles", "bacteria", "fibers", "embryos"] = "cells",
    grid: str = "5x5",
    disparity: Annotated[str, typer.Option(metavar="MIN:MAX:STEP")] = "-8:8:0.25",
    size: Annotated[int, typer.Option(help="Pixels across a view.")] = 192,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any setting in scene.json: opacity=1.")
    ] = None,
) -> None:
    """Write simulated views, the camera frame and white frame that go with them, and their true volume."""
    from fiberstudio.workflows.lightfield.scenes import save_scene, scene_and_camera, simulate_scene

    given = {name.replace("-", "_"): value for name, _, value in (change.partition("=") for change in changes or ())}
    scene, camera = scene_and_camera({"kind": kind, "seed": seed, "shape": (1, size, size), **given})
    save_scene(simulate_scene(scene, camera, grid, disparity), out)
    print(f"Wrote {out}")


@group.command("train")
def train(
    out: Annotated[str, typer.Option(metavar="MODEL", help="A name in the model library, or a path.")],
    data: Annotated[Path | None, typer.Argument(help="A folder of scenes. Default: simulated ones.")] = None,
    scenes: Annotated[int, typer.Option(min=1, max=20000, help="How many to simulate, without DATA.")] = 500,
    minutes: Minutes = 10.0,
    preset: Preset = "compact",
    init: Annotated[str | None, typer.Option(metavar="MODEL", help="Fine-tune this model: lightfield.")] = None,
    network: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Train only these: volume, f, h, v, merge.")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(min=1e-8, max=1, help="Default: the preset's.")] = None,
    device: Device = "auto",
    workers: Annotated[int, typer.Option(min=1, max=61, help="Processes that simulate scenes side by side.")] = 1,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a model of that name.")] = False,
) -> None:
    """Train the light-field networks. After a stop or a crash, the same command goes on where it was."""
    from fiberstudio.workflows.lightfield.study import train_model
    from fiberstudio.workflows.lightfield.training import Course

    with terminal_progress() as progress:
        networks = tuple(name.strip().lower() for names in network or () for name in names.split(","))
        course = Course(
            minutes, preset, init, device, networks=networks, dense=preset == "paper", learning_rate=learning_rate
        )
        paths = train_model(data or scenes, out, course, replacing=replace, workers=workers, progress=progress)
    print(f"Wrote {', '.join(path.name for path in paths)} in {paths[0].parent.resolve()}")
    if "volume" in course.shares:
        print(f"Segment with --model {out}")
    elif missing := [f"{out}-{name}" for name in "fhv" if name not in course.shares]:
        print(f"To segment, --route planes also needs {' and '.join(missing)}.")
    else:
        print(f"Segment with --model {out} --route {'paper' if preset == 'paper' else 'planes'}")


@group.command("evaluate")
def evaluate(
    data: Annotated[Path, typer.Argument(help="A scene, or a folder of scenes.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for scores.csv.")],
    model: str = "lightfield",
    dense: Annotated[bool, typer.Option("--dense", help="Give F, H and V the focal stack of dense views.")] = False,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="For each scene, train new networks on all the others.")
    ] = False,
    minutes: Minutes = 2.0,
    preset: Preset = "compact",
    device: Device = "auto",
) -> None:
    """Score every route against the truth, with the measures of the light-field paper."""
    from fiberstudio.export.tables import write_csv
    from fiberstudio.results.ownership import report_folder
    from fiberstudio.workflows.lightfield import study
    from fiberstudio.workflows.lightfield.training import Course

    settings = _settings({"model": model, "device": device, "route": "paper" if dense else None})
    out.mkdir(parents=True, exist_ok=True)
    with terminal_progress() as progress:
        if leave_one_out:
            table = study.leave_one_out(data, Course(minutes, preset, device=device), settings, progress=progress)
        else:
            table = study.evaluate_scenes(data, settings, progress=progress)
    with report_folder(out, "scores") as new:
        write_csv(table, new / "scores.csv")
    for method, dice in table.select("method", "dice").group_by("method", maintain_order=True).mean().iter_rows():
        print(f"{method:26} Dice {dice:.3f}")
    print(f"Wrote {out / 'scores.csv'}")


@group.command("experiments")
def experiments(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the tables and figures.")],
    scenes: Annotated[int, typer.Option(min=2, max=100, help="How many to simulate.")] = 8,
    size: Annotated[int, typer.Option(min=32, max=512, help="Pixels across a view.")] = 160,
    planes: Annotated[int, typer.Option(min=16, max=201, help="Of a focal stack.")] = 64,
    minutes: Minutes = 600.0,
    preset: Preset = "paper",
    device: Device = "auto",
    workers: Annotated[int, typer.Option(min=1, max=61, help="Processes that train side by side.")] = 1,
) -> None:
    """Rerun the light-field paper's experiments on simulated scenes. After a stop, the same command goes on."""
    from fiberstudio.workflows.lightfield.experiments import run_experiments
    from fiberstudio.workflows.lightfield.training import Course

    with terminal_progress() as progress:
        course = Course(minutes, preset, device=device)
        table = run_experiments((scenes, (planes, size, size)), course, out, workers=workers, progress=progress)
    for kind, networks, views, dice in table.filter(method="vote").select("kind", "networks", "views", "dice").rows():
        print(f"{kind:10} {networks} networks, {views} dense views: Dice {dice:.3f}")
    print(f"Wrote {out}")
