"""Command-line options made from the recipe's settings."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from fiberstudio.core.recipe import Recipe

_NOT_OPTIONS = {"format_version", "regions"}


def _parameter(name: str, kind: Any, *flags: str, **option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, typer.Option(*flags, show_default=False, **option)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def setting_parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """Values stay text, since the recipe parses and checks them."""
    text = field.description or ""
    is_length = isinstance(field.json_schema_extra, dict) and field.json_schema_extra["length"]
    if is_length:
        text += " [um, or px if uncalibrated]"
    if field.default is not None:
        text += f" Default: {field.default}."
    if field.annotation is bool:
        return _parameter(name, bool, help=text)
    choices = "|".join(get_args(field.annotation)) if get_origin(field.annotation) is Literal else None
    return _parameter(name, str, help=text, metavar=choices or ("LENGTH" if is_length else "VALUE"))


def with_options(model: type[BaseModel]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command an option for each setting of `model`, in place of its `**given`. Unused ones are None."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()
        options = [setting_parameter(name, field) for name, field in model.model_fields.items()]
        command.__signature__ = inspect.Signature([*own, *options])  # type: ignore[attr-defined]
        return command

    return decorate


def with_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `recipe: Recipe` parameter by `--recipe` and an option for each setting.

    The recipe's `model_fields_set` holds the settings that the user gave. A setting that the command declares
    itself gets no option here.
    """
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "recipe"]
    taken = _NOT_OPTIONS | {parameter.name for parameter in own}
    settings = [setting_parameter(name, field) for name, field in Recipe.model_fields.items() if name not in taken]
    source = _parameter(
        "recipe", str, "--recipe", metavar="NAME|FILE", help="default, thesis, a recipe file or an earlier run.json."
    )

    @wraps(command)
    def wrapper(recipe: str | None, **arguments: Any) -> None:
        from fiberstudio.project.models import with_model_filters
        from fiberstudio.project.recipes import load_recipe

        given = {setting.name: arguments.pop(setting.name) for setting in settings}
        changes = {name: value for name, value in given.items() if value is not None}
        command(recipe=with_model_filters(load_recipe(recipe or "default").changed(**changes)), **arguments)

    parameters = [*own, source, *settings]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
