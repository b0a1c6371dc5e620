"""The project's volumes as a table that can be edited."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt, Signal
from PySide6.QtGui import QColor

from fiberstudio.core.channel_names import channel_index, channel_setting, channels_called
from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe, changed_settings, how_read
from fiberstudio.core.sample import DEPTH_RANGE, LABELS, Sample
from fiberstudio.filters.channels import likeliest_by_name
from fiberstudio.gui import theme
from fiberstudio.gui.state import State
from fiberstudio.gui.table import ROOT, Index, Role
from fiberstudio.gui.wording import tooltip
from fiberstudio.io.inputs import natural_key
from fiberstudio.io.sheets import clean_text
from fiberstudio.project.blinding import codes, masked
from fiberstudio.project.samples import parse_setting
from fiberstudio.project.study import samples_of_project, set_labels
from fiberstudio.results.checks import Header, differences, odd_ones, read_header, traits
from fiberstudio.results.record import SavedRun

COLUMNS = {
    "file": ("File", "Double-click to look at the volume, or to draw its regions."),
    "tissue": ("Tissue", "Volumes of the same tissue get the same name: they are averaged, and count once."),
    "group": ("Group", "The treatment. With two groups or more, they are compared."),
    "batch": ("Batch", "Optional: the day or cell batch. Groups are then compared within batches."),
    "channel": ("Channel", "By number or name. Empty: the most fibrous."),
    "series": ("Series", "The series or tile of the file, counted from 1."),
    "pixel_size": ("Pixel size (µm)", "Grey: as the file says."),
    "z_step": ("Z step (µm)", "Grey: as the file says."),
    "excluded": ("Excluded because", "With a reason here, the volume keeps its results but is not compared."),
    "factor": ("Second factor", "Such as the genotype, beside the treatment. Both are then tested by two-way ANOVA."),
    "dose": ("Dose", "For a trend, where the groups' names do not give their doses."),
    "first_slice": ("First slice", "A file may be listed once for each range of slices."),
    "last_slice": ("Last slice", ""),
    "size": ("Size", "Width, height and slices, and the time points of a movie."),
    "status": ("Status", ""),
}
NAMES = list(COLUMNS)
OPTIONAL = ("factor", "dose", *DEPTH_RANGE)
REVEALING = ("tissue", "group", "batch", "factor", "dose", "series")
"""Hidden in blind mode."""
_SETTINGS = ("channel", "series", "pixel_size", "z_step", *DEPTH_RANGE)
_TRAIT_OF = {"channel": "channel names", "pixel_size": "pixel size", "z_step": "z step"}
_CHANNEL_USED = "the channel to analyse"
_Source = tuple[str, Recipe, str]
"""A file, its series and its digest."""


class SampleModel(QAbstractTableModel):
    refreshed = Signal()

    def __init__(self, state: State, parent: QObject) -> None:
        super().__init__(parent)
        self.state = state
        self.samples: list[Sample] = []
        self.cautions: list[str] = []
        self.statuses: dict[str, tuple[str, str]] = {}
        """By the volume's id: a text and its colour."""
        self.runs: dict[str, SavedRun] = {}
        """By the volume's id: its result in the study's folder."""
        self._recipes: list[Recipe] = []
        self._sources: list[_Source] = []
        self._headers: dict[_Source, Header] = {}
        self._odd: set[tuple[str, str]] = set()
        self._codes: dict[str, str] = {}
        self._file_names: dict[str, str] = {}
        self._ranks: dict[str, int] = {}
        """By the volume's id, as last sorted. Rows do not jump when a cell is edited."""

    def refresh(self) -> None:
        project = self.state.project
        self._codes, samples = codes(project), samples_of_project(project)
        samples.sort(key=lambda one: one.entry if self._codes else self._ranks.get(one.entry, len(self._ranks)))
        same_rows = [sample.entry for sample in samples] == [sample.entry for sample in self.samples]
        if not same_rows:
            self.beginResetModel()
        self.samples, self._recipes = samples, [project.recipe_for(sample.entry) for sample in samples]
        paths = {sample.file: Path(sample.file) for sample in samples}
        counts = Counter(path.name for path in paths.values())
        self._file_names = {file: "/".join(path.parts[-1 - (counts[path.name] > 1) :]) for file, path in paths.items()}
        self._sources = [
            (sample.file, how_read(recipe), project.entry(sample.entry).identity.digest)
            for sample, recipe in zip(samples, self._recipes, strict=True)
        ]
        if not same_rows:
            self.endResetModel()
        self._take_headers({})
        if unread := [source for source in self._sources if source not in self._headers]:
            self.state.quick.submit(
                "Reading headers", partial(_read_headers, unread), self._take_headers, key="headers"
            )

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """The table alone: the study keeps its order, and so its reference."""
        if column >= 0:
            rows = sorted(
                range(len(self.samples)),
                key=lambda row: natural_key(self.index(row, column).data()),
                reverse=order == Qt.SortOrder.DescendingOrder,
            )
            self._ranks = {self.samples[row].entry: rank for rank, row in enumerate(rows)}
            self.refresh()

    def is_used(self, name: str) -> bool:
        return any(self._given(row, name) for row in range(len(self.samples)))

    def channels(self, row: int) -> tuple[str, ...]:
        return header.channels if (header := self._header(row)) else ()

    def readable(self) -> list[tuple[Header, Recipe, int | None]]:
        """Each volume that opens, with the channel that will be traced if that is known."""
        return [
            (header, recipe, self._channel(row))
            for row, recipe in enumerate(self._recipes)
            if (header := self._header(row)) and not header.problem
        ]

    def _take_headers(self, headers: dict[_Source, Header]) -> None:
        known = self._headers | headers
        self._headers = {source: known[source] for source in self._sources if source in known}
        found = {
            sample.entry: traits(header, self._recipes[row])
            for row, sample in enumerate(self.samples)
            if (header := self._header(row)) and not header.problem
        }
        names = {sample.entry: self._given(row, "file") for row, sample in enumerate(self.samples)}
        self.cautions = differences({names[key]: own for key, own in found.items()})
        self._odd = {
            (key, name)
            for name, trait in _TRAIT_OF.items()
            for key in odd_ones({key: own[trait] for key, own in found.items()})
        }
        used = {
            sample.entry: self.channels(row)[index]
            for row, sample in enumerate(self.samples)
            if len(self.channels(row)) > 1 and (index := self._channel(row)) is not None
        }
        if not any(name == "channel" for _, name in self._odd):  # Otherwise other names are no news.
            self.cautions += differences({names[key]: {_CHANNEL_USED: name} for key, name in used.items()})
            self._odd |= {(key, "channel") for key in odd_ones(used)}
        self.repaint()
        self.refreshed.emit()

    def _channel(self, row: int) -> int | None:
        """Where the names do not decide, only a run does: it takes the model to find the most fibrous."""
        names, recipe, run = self.channels(row), self._recipes[row], self.runs.get(self.samples[row].entry)
        if recipe.channel is not None:
            return channel_index(names, recipe.channel)
        if run and not changed_settings(run.recipe, recipe, "estimates"):
            return channel_index(names, run.estimates.channel)
        likely = likeliest_by_name(names) if names and not recipe.from_mask else []
        return likely[0] if len(likely) == 1 else None

    def repaint(self) -> None:
        if self.samples:
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.samples) - 1, len(NAMES) - 1))

    def _header(self, row: int) -> Header | None:
        return self._headers.get(self._sources[row])

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.samples)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(NAMES)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and role in (Role.DisplayRole, Role.ToolTipRole):
            return COLUMNS[NAMES[section]][role == Role.ToolTipRole]
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        is_editable = NAMES[index.column()] in (*LABELS, *_SETTINGS) and not self.state.study_running
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable if is_editable else super().flags(index)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in (Role.DisplayRole, Role.EditRole, Role.ForegroundRole, Role.ToolTipRole):
            return None
        row, name = index.row(), NAMES[index.column()]
        given = self._given(row, name)
        text, color = (given, "text") if given else self._found(row, name)
        if role == Role.ForegroundRole:
            return QColor(getattr(theme.colors(), "warning" if (self.samples[row].entry, name) in self._odd else color))
        if role == Role.ToolTipRole:
            return (
                tooltip(masked(self.state.project, self.samples[row].file) if name == "file" else text)
                if text
                else None
            )
        return given if role == Role.EditRole else text

    def _given(self, row: int, name: str) -> str:
        sample = self.samples[row]
        if name == "file":
            return self._codes.get(sample.entry) or self._file_names[sample.file]
        if self._codes and name in REVEALING:
            return ""
        if name in LABELS:
            return sample.labels[name]
        value = getattr(self._recipes[row], name) if name in _SETTINGS else None
        if name == "channel" and value and (index := self._channel(row)) is not None:
            return self._channel_text(self.channels(row), index)
        return "" if value is None or (name, value) == ("series", 1) else str(value)

    @staticmethod
    def _channel_text(names: tuple[str, ...], index: int) -> str:
        """Its name wherever that can be entered again, so that filling other rows with it matches them by name."""
        return names[index] if _entered_channel(names, names[index]) in (names[index], index + 1) else str(index + 1)

    def _found(self, row: int, name: str) -> tuple[str, str]:
        """What stands in a cell that the user left empty, and its colour."""
        header = self._header(row)
        if name == "status":
            problem = header.problem if header else ""
            if self.channels(row) and (wanted := self._recipes[row].channel) and self._channel(row) is None:
                problem = f"No single channel is {wanted}."
            text, color = self.statuses.get(self.samples[row].entry) or (problem, "error")
            return masked(self.state.project, text.removeprefix(f"{self.samples[row].file}: ")), color
        if not header or header.problem or name in (*LABELS, *DEPTH_RANGE):
            return "", "muted"
        pixel, step = (f"{size:.4g}" if size else "unknown" for size in (header.spacing.x, header.spacing.z))
        texts = {
            "channel": self._default_channel(row, header.channels),
            "series": f"1 of {header.series_count}",
            "pixel_size": pixel,
            "z_step": step if header.shape[0] > 1 else "",
            "size": " \N{MULTIPLICATION SIGN} ".join(map(str, header.shape[::-1]))
            + f", {header.timepoints} frames" * (header.timepoints > 1),
        }
        return texts[name], "muted"

    def _default_channel(self, row: int, names: tuple[str, ...]) -> str:
        if len(names) == 1:
            return names[0]
        if (index := self._channel(row)) is not None:
            return f"{names[index]} (auto)"
        return "auto" if self._recipes[row].from_mask else f"the most fibrous of {len(likeliest_by_name(names))}"

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        return self.write([(index.row(), index.column(), str(value))])

    def write(self, cells: Iterable[tuple[int, int, str]]) -> bool:
        """Rows, columns and texts: all of them, or none if one is wrong. Read-only cells are passed over."""
        if self.state.study_running:
            return False
        labels: dict[str, dict[str, str]] = defaultdict(dict)
        settings: dict[str, dict[str, object]] = defaultdict(dict)
        for row, column, text in cells:
            sample, name, text = self.samples[row], NAMES[column], clean_text(text)
            if self._codes and name in REVEALING:
                continue
            try:
                if name in LABELS:
                    labels[sample.entry][name] = text
                elif name == "channel" and text:
                    if text != self._given(row, name):  # A number that became its name would outdate the result.
                        named = _entered_channel(self.channels(row), text)
                        settings[sample.entry][name] = named or parse_setting(name, text)
                elif name in _SETTINGS:
                    settings[sample.entry][name] = parse_setting(name, text) if text else getattr(Recipe(), name)
                    self._recipes[row].changed(**settings[sample.entry])
            except FiberStudioError as error:
                self.state.complain(f"{Path(sample.file).name}: {describe(error)}")
                return False
        if labels:
            set_labels(self.state.project, labels)
        for key, own in settings.items():
            self.state.project.change_settings(key, **own)
        self.refresh()
        return True


def _entered_channel(names: tuple[str, ...], text: str) -> int | str | None:
    """The setting for the one channel of this name. None if there is none, or if the text is a channel's number."""
    is_number = text.isdecimal() and 1 <= int(text) <= len(names)
    found = channels_called(names, text)
    return channel_setting(names, found[0]) if len(found) == 1 and not is_number else None


def _read_headers(sources: list[_Source], progress: Progress) -> dict[_Source, Header]:
    headers = {}
    for source in sources:
        progress.check()
        headers[source] = read_header(*source[:2])
    return headers
