"""The files of an OME-TIFF set: which of them was opened, and where the others are.

Files get renamed, and their old names get used again, so a name is trusted only where no UUID contradicts it.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tifffile import TiffFile

from fiberstudio.core.errors import InputError
from fiberstudio.io.ome_xml import SAME_FILE, Member, images_in
from fiberstudio.io.source import explained, missing

COMPANION = ".ome"
_ENDINGS = (".tif", ".tiff", ".btf", ".tf2", ".tf8", COMPANION)
_MICRO_MANAGER_TAG = 51123


class Header(NamedTuple):
    xml: str | bytes | None
    recorded_name: str = ""
    """The name under which Micro-Manager saved the file."""

    def root(self) -> ElementTree.Element:
        return ElementTree.fromstring(self.xml or "<OME/>")

    @property
    def uuid(self) -> str:
        """Only the start of the XML is parsed: every file of a large set may repeat all of it."""
        parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["start"])
        parser.feed((self.xml or "")[:4096])
        return next((str(event[-1].get("UUID", "")) for event in parser.read_events()), "")  # type: ignore[union-attr]

    def mentions(self, uuid: str) -> bool:
        return uuid.encode() in self.xml if isinstance(self.xml, bytes) else uuid in (self.xml or "")


def read_header(path: Path) -> Header:
    with explained(path):
        if path.suffix.lower() == COMPANION:
            return Header(path.read_bytes())
        with TiffFile(path) as tiff:
            if not len(tiff.pages) or not tiff.is_ome:
                return Header(None)
            recorded = tiff.pages.first.tags.valueof(_MICRO_MANAGER_TAG)
            return Header(tiff.ome_metadata, recorded.get("FileName", "") if isinstance(recorded, dict) else "")


class OmeSet:
    """A set as seen from one of its files, or from its companion. `images` are those with planes in that file."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self._header, self._uuid = path, header, header.uuid
        self.described_in, root = path, header.root()
        if (pointer := root.find("{*}BinaryOnly")) is not None:
            self.described_in = self._locate(Member(pointer.get("MetadataFile", ""), pointer.get("UUID", "")))
            root = read_header(self.described_in).root()
        self.all_images = images_in(path, root)
        self._found = {SAME_FILE: self.described_in}
        if path.suffix.lower() == COMPANION:
            self.images = self.all_images
        else:
            self._found |= dict.fromkeys(self._own_members(), path)
            self.images = [image for image in self.all_images if any(map(self.is_opened, image.members))]

    def is_opened(self, member: Member) -> bool:
        return self._found.get(member) == self.path

    def file_of(self, member: Member) -> Path:
        if member not in self._found:
            self._found[member] = self._locate(member)
        return self._found[member]

    def _own_members(self) -> list[Member]:
        """What the XML calls the file that was opened."""
        named = (member for image in self.all_images for member in image.members if member != SAME_FILE)
        members = list(dict.fromkeys(named))
        by_uuid = [member for member in members if self._uuid and member.uuid == self._uuid]
        by_name, by_record = (
            [member for member in members if name and Path(member.name).name.casefold() == name.casefold()]
            for name in (self.path.name, self._header.recorded_name)
        )
        if by_name and by_uuid and self._has_same_uuid(self.path.parent / by_uuid[0].name):
            return by_name  # Some programs copy the first file's XML, with its UUID, into all the others.
        if known := by_uuid or by_name or by_record:
            return known
        holds_unnamed_planes = any(SAME_FILE in image.members for image in self.all_images)
        return [] if not members or (holds_unnamed_planes and self.described_in == self.path) else self._guess(members)

    def _has_same_uuid(self, file: Path) -> bool:
        return file.is_file() and read_header(file).uuid == self._uuid

    def _guess(self, members: list[Member]) -> list[Member]:
        """A renamed file without a UUID is one whose name has gone. Which one does not matter if they are all alike."""
        gone = [member for member in members if not (self.path.parent / member.name).is_file()] or members
        kinds = {
            (image.description.spacing, tuple(image.description.channels), image.axes.order, image.plane_count)
            if image.members == [member]
            else member
            for member in gone
            for image in self.all_images
            if member in image.members
        }
        if len(gone) > 1 and len(kinds) > 1:
            raise InputError(
                f"{self.path}: it was renamed, and nothing in it tells which file of its set it is. "
                f"Give it its first name again, which was like {gone[0].name}."
            )
        return gone[:1]

    def _locate(self, member: Member) -> Path:
        places = self.path.parent / member.name, self.path.with_name(Path(member.name).name or "_")
        named = next((file for file in places if file != self.path and file.is_file()), None)
        header = read_header(named) if named else Header(None)
        if named and self._may_be(header, member.uuid):
            return named
        if member.uuid and member.uuid in self._neighbours:
            return self._neighbours[member.uuid]
        if named and any(uuid and header.mentions(uuid) for uuid in (member.uuid, self._uuid)):
            return named  # Its own UUID is not the one listed, but it speaks of this set.
        raise missing(self.path, member.name or member.uuid)

    def _may_be(self, header: Header, uuid: str) -> bool:
        if not uuid or not header.xml or header.uuid == uuid:
            return True
        return header.uuid in ("", self._uuid) and (header.mentions(uuid) or header.mentions("BinaryOnly"))

    @cached_property
    def _neighbours(self) -> dict[str, Path]:
        """The other files of the folder, by UUID."""
        found = {}
        for file in sorted(self.path.parent.iterdir()):
            if file.suffix.lower() in _ENDINGS and file != self.path:
                with suppress(InputError, ElementTree.ParseError):
                    found[read_header(file).uuid] = file
        return found
