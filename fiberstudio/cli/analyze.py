"""`fiberstudio analyze`"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fiberstudio.cli.compare import (
    CaseOption,
    CsvOption,
    FactorOption,
    MetricOption,
    PairedOption,
    ReferenceOption,
    TabOption,
    TestOption,
    TitleOption,
    design_of,
    print_comparison,
)
from fiberstudio.cli.options import with_recipe
from fiberstudio.cli.terminal import complain, terminal_progress
from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.kinds import EXPORT_KINDS, check_kinds

if TYPE_CHECKING:
    from fiberstudio.workflows.study.run import Outcome

app = typer.Typer()

_REPORT = "report"
_KINDS = ", ".join([*EXPORT_KINDS, _REPORT])


@app.command("analyze")
@with_recipe
def analyze(
    recipe: Recipe,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="The folder for the results.")],
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="INPUT ...", help="Files, folders, or one project.")
    ] = None,
    samples: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="CSV or XLSX with file, tissue and group: run as one study.")
    ] = None,
    series: Annotated[
        str | None, typer.Option(metavar="N|all", help="The series or tile to analyse, counted from 1, or every one.")
    ] = None,
    roi: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Fiji ROIs to measure within.")] = None,
    exclude_roi: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Fiji ROIs to leave out.")] = None,
    export: Annotated[list[str] | None, typer.Option(metavar="KIND ...", help=f"Also write: {_KINDS}, all.")] = None,
    csv: CsvOption = "comma",
    folders: Annotated[
        Literal["auto", "stack", "files"],
        typer.Option(help="Whether a folder's numbered images are one stack or separate. Default: by names and look."),
    ] = "auto",
    reference: ReferenceOption = None,
    test: TestOption = "welch",
    metric: MetricOption = None,
    paired: PairedOption = False,
    factor: FactorOption = None,
    tab: TabOption = None,
    group_case: CaseOption = "ask",
    title: TitleOption = "",
    no_groups: Annotated[bool, typer.Option("--no-groups", help="Read no groups from the names.")] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Analyse finished volumes again too.")] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster to work on.")] = None,
) -> None:
    """Trace and measure the fibers of each input. Run again, it continues where it stopped."""
    from fiberstudio.project.document import SUFFIX
    from fiberstudio.workflows.runners import Runner, run_here
    from fiberstudio.workflows.study.run import Options, run_study
    from fiberstudio.workflows.study.sample_files import gather_samples
    from fiberstudio.workflows.study.series import every_series

    paths, words = _sort_words(inputs or [], export or [])
    paths = [match for path in paths for match in _expanded(path)]
    if not paths and not samples:
        raise SettingError("Nothing to analyse. Name files or folders, or give --samples.")
    kinds = check_kinds(word for word in words if word != _REPORT)
    options = Options(
        design=design_of(reference, test, metric, paired, group_case),
        from_names=not (samples or no_groups),
        title=title,
        kinds=tuple(kind for kind in kinds if kind != "xlsx"),
        workbook="xlsx" in kinds,
        report=_REPORT in words or "all" in words,
        dialect=csv,
        redo=redo,
    )
    all_series = (series or "").strip().lower() == "all"
    if series is not None and not all_series:
        recipe = recipe.changed(series=series)
    if roi or exclude_roi:
        from fiberstudio.io.rois import read_regions

        files = [(file, False) for file in roi or ()] + [(file, True) for file in exclude_roi or ()]
        recipe = recipe.changed(regions=(*recipe.regions, *(one for file in files for one in read_regions(*file))))

    with terminal_progress() as progress, ExitStack() as stack:
        if any(path.suffix.lower() == SUFFIX for path in paths):
            if len(paths) > 1 or samples or scheduler:
                raise SettingError("A project is analysed by itself: without other inputs, --samples or --scheduler.")
            if all_series:
                raise SettingError("A project lists its own series. Add the others in the window.")
            from fiberstudio.workflows.study.project import analyze_project

            changes = recipe.model_dump(exclude_unset=True)
            result = analyze_project(paths[0], out, options, changes, on_outcome=_tell, progress=progress)
        else:
            chosen = gather_samples(paths, samples, folders, tab=tab, factor=factor, progress=progress)
            runner: Runner = run_here
            if scheduler:
                from fiberstudio.workflows.study.cluster import connect

                runner = stack.enter_context(connect(scheduler))
            chosen = list(every_series(chosen, recipe)) if all_series else chosen
            options = replace(options, scanned=tuple(path.resolve() for path in paths if path.is_dir()))
            result = run_study(chosen, recipe, out, options, runner=runner, on_outcome=_tell, progress=progress)

    if result.comparison and any(outcome.sample.group for outcome in result.outcomes):
        print_comparison(result.comparison)
    if result.findings and result.findings.regions:
        print_comparison(result.findings.regions)
    if result.findings:
        count = len(result.outcomes)
        print(f"{f'{count - len(result.failures)} of {count} volumes analysed. ' * (count > 1)}Results are in {out}")
    if result.failures:
        raise typer.Exit(1)


def _sort_words(inputs: list[Path], export: list[str]) -> tuple[list[Path], list[str]]:
    """In `--export graphml vtk`, the parser takes vtk for an input."""
    kinds = [path for path in inputs if export and _is_kind(str(path)) and not path.exists()]
    words = " ".join([*export, *map(str, kinds)]).lower().replace(",", " ").split()
    return [path for path in inputs if path not in kinds], words


def _expanded(path: Path) -> list[Path]:
    """The shells of Windows leave `*.tif` to the program."""
    if path.exists() or not {"*", "?"} & set(path.name):
        return [path]
    return sorted(match for match in path.parent.glob(path.name) if not match.name.startswith(".")) or [path]


def _is_kind(word: str) -> bool:
    try:
        return word.lower() == _REPORT or bool(check_kinds([word]))
    except SettingError:
        return False


def _tell(outcome: "Outcome") -> None:
    from fiberstudio.results.record import saved_run

    if outcome.failure:
        complain(outcome.failure)
    elif run := saved_run(outcome.folder):
        count, alignment = run.summary["fiber_count"], run.summary.get("alignment")
        parts = [f"{count:,} fiber{'s' * (count != 1)}", "" if alignment is None else f"alignment {alignment:.2f}"]
        print(f"{outcome.folder.name}: {', '.join(filter(None, parts))}{' (finished earlier)' * outcome.was_there}")
