"""How a setting is declared, so that options, forms and files can all follow from it."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from fiberstudio.core.errors import SettingError, describe

Stage = Literal["estimates", "tracing", "measures", "nothing"]
"""The first stage that depends on a setting; all later ones do too."""
Scope = Literal["shared", "volume", "part"]
"""`shared` by all volumes of a study, describing one `volume`, or choosing a `part` of its file."""


def setting(
    default: Any,
    group: str,
    title: str,
    description: str,
    *,
    length: bool = False,
    affects: Stage | None = None,
    scope: Scope = "shared",
    **limits: Any,
) -> Any:
    """`length` marks a setting in micrometres, or in pixels where the image is uncalibrated.

    `affects` and `scope` are the role of a recipe's setting, from which follows what a change to it outdates.
    """
    extra: dict[str, Any] = {"group": group, "length": length, "affects": affects, "scope": scope}
    return Field(default, title=title, description=description, json_schema_extra=extra, **limits)


def in_any_case(*names: str) -> Any:
    """A validator for settings that are one of a few words."""

    def lowered(_: type, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    return field_validator(*names, mode="before")(classmethod(lowered))


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, **settings: object) -> Self:
        """A validated copy with these settings."""
        try:
            return self.model_validate({**self.model_dump(exclude_unset=True), **settings})
        except ValidationError as error:
            raise SettingError(describe(error)) from None

    @classmethod
    def names_with(cls, **role: str) -> tuple[str, ...]:
        """The settings that have this role, such as `affects="measures"`."""
        roles = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        return tuple(name for name, own in roles.items() if isinstance(own, dict) and role.items() <= own.items())
