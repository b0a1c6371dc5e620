"""`fiberstudio compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fiberstudio.cli.terminal import terminal_progress

if TYPE_CHECKING:
    from fiberstudio.metrics.comparison import Comparison, Design

app = typer.Typer()

_CSV_HELP = "semicolon also writes a decimal comma, as Excel expects in much of Europe."
CsvOption = Annotated[Literal["comma", "semicolon"], typer.Option(case_sensitive=False, help=_CSV_HELP)]
ReferenceOption = Annotated[
    str | None,
    typer.Option(metavar="GROUP", help="The group to compare with. Default: one named like a control, or the first."),
]
TestOption = Annotated[
    Literal["welch", "permutation"],
    typer.Option(case_sensitive=False, help="With batches, either compares within them."),
]
MetricOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column of summary.csv to compare; repeat it for more. Default: most."),
]


@app.command("compare")
def compare(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `analyze` wrote.")],
    samples: Annotated[Path, typer.Option(metavar="SHEET", help="CSV or XLSX with file, tissue, group and batch.")],
    reference: ReferenceOption = None,
    test: TestOption = "welch",
    metric: MetricOption = None,
    csv: Annotated[
        Literal["comma", "semicolon"] | None,
        typer.Option(case_sensitive=False, help=f"{_CSV_HELP} Default: as the results are."),
    ] = None,
) -> None:
    """Compare groups of tissues. Writes comparison.csv, the workbook and the report."""
    from fiberstudio.workflows.study.compare_folder import compare_folder

    with terminal_progress() as progress:
        comparison = compare_folder(folder, samples, design_of(reference, test, metric), dialect=csv, progress=progress)
    print_comparison(comparison)
    print(f"The comparison and the report are in {folder}")


def design_of(reference: str | None, test: Literal["welch", "permutation"], metrics: list[str] | None) -> "Design":
    from fiberstudio.metrics.comparison import Design

    return Design(reference=reference, test=test, metrics=tuple(",".join(metrics or ()).replace(",", " ").split()))


def print_comparison(comparison: "Comparison") -> None:
    from fiberstudio.results.wording import verdicts

    print("\n".join(verdicts(comparison)))
