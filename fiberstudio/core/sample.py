"""One volume of a batch, with its place in a study."""

from pydantic import BaseModel, ConfigDict, JsonValue

LABELS = ("tissue", "group", "batch")


class Sample(BaseModel):
    """One volume of a batch. Several may show the same tissue.

    Parameters
    ----------
    file : str
        The path of the image.
    tissue, group, batch : str, optional
        As in a sample sheet. Samples with groups are a study, and each then needs a tissue.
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
    settings: dict[str, JsonValue] = {}
    entry: str = ""
    """Its id, if it is a project's volume."""

    @property
    def labels(self) -> dict[str, str]:
        return {label: getattr(self, label) for label in LABELS}
