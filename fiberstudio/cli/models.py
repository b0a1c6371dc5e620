"""`fiberstudio models`: the library of shipped models and the user's own."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
models = typer.Typer(help="List, import, export, rename and remove models.", rich_markup_mode=None)
app.add_typer(models, name="models")

Name = Annotated[str, typer.Argument(help="The name of a model in the library.")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace what has that name already.")]


@models.command("list")
def list_all(as_json: Annotated[bool, typer.Option("--json", help="Print the cards as JSON alone.")] = False) -> None:
    """Show the models in the library."""
    from fiberstudio.project.models import list_models

    found = list_models()
    if as_json:
        cards = [model.card.model_dump() if model.card else {"problem": model.problem} for model in found]
        places = [{"name": model.name, "path": str(model.path), "shipped": model.is_shipped} for model in found]
        print(json.dumps([place | card for place, card in zip(places, cards, strict=True)]))
        return
    rows = [["Name", "From", "Purpose", "Architecture", "Hash", "Trained on"]]
    for model in found:
        card = model.card
        facts = [card.purpose, card.architecture, card.sha256[:12], card.data] if card else ["", "", "", model.problem]
        rows.append([model.name, "shipped" if model.is_shipped else "user", *facts])
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@models.command("show")
def show(name: Annotated[str, typer.Argument(help="A model's name or file.")]) -> None:
    """Print a model's card."""
    from fiberstudio.core.model_file import read_card
    from fiberstudio.project.models import find_model

    print(read_card(find_model(name)).model_dump_json(indent=2))


@models.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="A model file.")],
    name: Annotated[str | None, typer.Option(help="Its name in the library. Default: that of the file.")] = None,
    replace: Replace = False,
) -> None:
    """Check a model file and copy it into the library."""
    from fiberstudio.project.models import find_model, import_model

    source = file if file.is_file() else find_model(file.absolute())
    print(f"Imported as {import_model(source, name, replace=replace).stem}.")


@models.command("export")
def export(
    name: Name,
    file: Annotated[Path | None, typer.Argument(help="A file or folder. Default: the current folder.")] = None,
    out: Annotated[Path | None, typer.Option(help="The same as FILE.")] = None,
    replace: Replace = False,
) -> None:
    """Write a model, with its card, as one file."""
    from fiberstudio.project.models import export_model

    print(f"Wrote {export_model(name, out or file or Path(), replace=replace)}.")


@models.command("default")
def default(name: Annotated[str | None, typer.Argument(help="A fiber model in the library.")] = None) -> None:
    """Show or choose the model that new projects start with. Commands keep to --model."""
    from fiberstudio.project.models import model_for_new_projects, set_model_for_new_projects

    if name:
        set_model_for_new_projects(name)
    print(f"New projects use {model_for_new_projects()}.")


@models.command("rename")
def rename(name: Name, new_name: Annotated[str, typer.Argument(help="Its new name.")]) -> None:
    """Rename one of your models. Recipes that name it must be changed too."""
    from fiberstudio.project.models import rename_model

    print(f"Renamed to {rename_model(name, new_name).stem}.")


@models.command("remove")
def remove(name: Name) -> None:
    """Delete one of your models, and its checkpoints."""
    from fiberstudio.project.models import remove_model

    remove_model(name)
    print(f"Removed {name}.")
