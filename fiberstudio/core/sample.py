"""One volume of a batch, with its place in a study."""

from pydantic import BaseModel, ConfigDict, JsonValue

LABELS = ("tissue", "group", "batch")


class Sample(BaseModel):
    """One volume of a study. Several may show the same tissue."""

    model_config = ConfigDict(frozen=True)

    file: str
    tissue: str = ""
    group: str = ""
    batch: str = ""
    settings: dict[str, JsonValue] = {}
    """What differs from the shared recipe because it describes this volume, such as its channel."""
    entry: str = ""
    """Its id, if it is a project's volume."""

    @property
    def labels(self) -> dict[str, str]:
        return {label: getattr(self, label) for label in LABELS}
