"""One volume of a batch, with its place in a study."""

from pydantic import BaseModel, ConfigDict, JsonValue, field_validator

from fiberstudio.core.recipe import PARTS_OF_A_FILE, spelled_out

LABELS = ("tissue", "group", "batch", "factor", "dose", "excluded")
DEPTH_RANGE = ("first_slice", "last_slice")
LISTED_APART = (*PARTS_OF_A_FILE, *DEPTH_RANGE)
"""A file may be listed more than once if these differ."""


def cell_name(group: str, level: str) -> str:
    """A group at one level of the second factor."""
    return ", ".join(filter(None, [group, level]))


class Sample(BaseModel):
    """One volume of a batch. Several may show the same tissue.

    Parameters
    ----------
    file : str
        The path of the image.
    tissue, group, batch, factor, dose : str, optional
        As in a sample sheet. Samples with groups are a study. Where none has a tissue, the names of the files tell.
    excluded : str, optional
        A reason to leave it out of the comparison. It is still analysed.
    settings : dict, optional
        What differs from the shared recipe because it describes this volume, such as its channel.

    Examples
    --------
    >>> sample = fiberstudio.Sample(file="heart.tif", tissue="T1", group="control", settings={"channel": 1})
    """

    model_config = ConfigDict(frozen=True)

    file: str
    tissue: str = ""
    group: str = ""
    batch: str = ""
    factor: str = ""
    dose: str = ""
    excluded: str = ""
    settings: dict[str, JsonValue] = {}
    entry: str = ""
    """Its id, if it is a project's volume."""

    _spelled_out = field_validator("settings")(spelled_out)

    @property
    def labels(self) -> dict[str, str]:
        return {label: getattr(self, label) for label in LABELS}
