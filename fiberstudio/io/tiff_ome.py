"""OME-TIFF, in one file or several."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from tifffile import TiffFile, TiffFrame, TiffPage

from fiberstudio.io.axes import Axes
from fiberstudio.io.ome_set import OmeSet
from fiberstudio.io.ome_xml import OmeImage, Run
from fiberstudio.io.source import explained
from fiberstudio.io.tiff_pages import Page, alike_pages, check_directories, page_of
from fiberstudio.io.tiff_stack import LEFTOVER_HEADER, Levels, Stack


def _smaller_copies(stored: list[TiffPage | TiffFrame]) -> list[list[Page]]:
    """A pyramid hangs below each page, in SubIFDs."""
    tiff, levels = stored[0].parent, []
    for level in range(min(len(page.subifds or ()) for page in stored)):
        first, *others = ((page.subifds or ())[level] for page in stored)
        tiff.filehandle.seek(first)
        layout = TiffPage(tiff, (0, level))
        frames = (TiffFrame(tiff, (0, level), offset=offset, keyframe=layout) for offset in others)
        levels.append([page_of(layout), *map(page_of, frames)])
    return levels


def _pages_in(file: Path, runs: list[Run], plane_count: int) -> list[dict[int, Page]]:
    """For each level, the file's pages by the number of their plane."""
    with explained(file), TiffFile(file) as tiff:
        check_directories(tiff)
        numbers: dict[int, int] = {}
        for run in runs:
            length = min(run.length or plane_count, len(tiff.pages) - run.first_page, plane_count - run.first_plane)
            numbers |= {run.first_plane + step: run.first_page + step for step in range(length)}
        if not numbers:
            return []
        stored = alike_pages(tiff, numbers.values())
        levels = [list(map(page_of, stored)), *_smaller_copies(stored)]
    return [dict(zip(numbers, pages, strict=True)) for pages in levels]


def _pages(ome: OmeSet, image: OmeImage) -> Levels:
    runs_in = defaultdict(list)
    for run in image.runs:
        runs_in[ome.file_of(run.member)].append(run)
    files = filter(None, (_pages_in(file, runs, image.plane_count) for file, runs in runs_in.items()))
    levels = [{plane: page for part in level for plane, page in part.items()} for level in zip(*files, strict=False)]
    return [[pages.get(plane) for plane in range(image.plane_count)] for pages in levels or [{}]]


def ome_stacks(ome: OmeSet, tiff: TiffFile | None, series: int) -> list[Stack]:
    """The images in the file that was opened. A series past those is counted among all of the set, as Fiji counts."""
    images = ome.images if series <= len(ome.images) or series > len(ome.all_images) else ome.all_images
    stacks = [Stack(image.axes, partial(_pages, ome, image), image.description, image.name) for image in images]
    if tiff and images and len(tiff.pages) == 1 < images[0].plane_count and all(map(ome.is_opened, images[0].members)):
        plane = [[page_of(tiff.pages.first)]]
        return [Stack(Axes(ome.path, [], []), lambda: plane, images[0].description, note=LEFTOVER_HEADER)]
    return stacks
