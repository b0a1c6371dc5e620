"""`fiberstudio compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fiberstudio.cli.terminal import terminal_progress
from fiberstudio.core.design import Design, GroupCase, Test

if TYPE_CHECKING:
    from fiberstudio.metrics.comparison import Comparison

app = typer.Typer()

_CSV_HELP = "semicolon also writes a decimal comma, as Excel expects in much of Europe."
CsvOption = Annotated[Literal["comma", "semicolon"], typer.Option(case_sensitive=False, help=_CSV_HELP)]
ReferenceOption = Annotated[
    str | None,
    typer.Option(metavar="GROUP", help="The group to compare with. Default: one named like a control, or the first."),
]
TestOption = Annotated[
    Test,
    typer.Option(case_sensitive=False, help="welch lets each group have its own spread; anova takes one for all."),
]
MetricOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column of summary.csv to test; repeat it for more. Default: the usual."),
]
PairedOption = Annotated[bool, typer.Option("--paired", help="Tissues of the same name in different groups are one.")]
FactorOption = Annotated[str | None, typer.Option(metavar="COLUMN", help="The sheet's column with a second factor.")]
TabOption = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's tab that holds the samples.")]
CaseOption = Annotated[GroupCase, typer.Option(case_sensitive=False, help="Whether groups such as Aa and aa differ.")]
TitleOption = Annotated[str, typer.Option(metavar="TEXT", help="Of the report. Default: the images' folder.")]


@app.command("compare")
def compare(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `analyze` wrote.")],
    samples: Annotated[Path, typer.Option(metavar="SHEET", help="CSV or XLSX with file, tissue, group and batch.")],
    reference: ReferenceOption = None,
    test: TestOption = "welch",
    metric: MetricOption = None,
    paired: PairedOption = False,
    factor: FactorOption = None,
    tab: TabOption = None,
    group_case: CaseOption = "ask",
    title: TitleOption = "",
    csv: Annotated[
        Literal["comma", "semicolon"] | None,
        typer.Option(case_sensitive=False, help=f"{_CSV_HELP} Default: as the results are."),
    ] = None,
) -> None:
    """Compare groups of tissues. Writes comparison.csv, the workbook and the report."""
    from fiberstudio.workflows.study.compare_folder import compare_folder

    with terminal_progress() as progress:
        design = design_of(reference, test, metric, paired, group_case)
        comparison = compare_folder(
            folder, samples, design, dialect=csv, tab=tab, factor=factor, title=title, progress=progress
        )
    print_comparison(comparison)
    print(f"The comparison and the report are in {folder}")


def design_of(reference: str | None, test: Test, metrics: list[str] | None, paired: bool, case: GroupCase) -> Design:
    names = tuple(",".join(metrics or ()).replace(",", " ").split())
    return Design(reference=reference, test=test, metrics=names, paired=paired, group_case=case)


def print_comparison(comparison: "Comparison") -> None:
    from fiberstudio.results.wording import verdicts

    print("\n".join(verdicts(comparison)))
