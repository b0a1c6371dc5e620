"""OME-TIFF over several files, as microscopes write it and as people then copy and rename it."""

import shutil
import uuid

import numpy as np
import pytest
import tifffile

from fiberstudio.core.errors import InputError
from fiberstudio.io import open_volume
from fiberstudio.io.identity import identify, is_same_input
from fiberstudio.io.sets import one_of_each_set
from fiberstudio.io.slices import is_slice_folder
from tests.io.samples import voxels
from tests.io.samples_olympus import save_fluoview

DATA = voxels(3, 2, 4, 6, 7)
"""Position, channel, z, y, x."""
STYLES = ["micro-manager", "uuids", "one uuid for all", "first file", "companion"]


def save_set(folder, style, *, run="a", data=DATA):
    """A file for each channel of each position. Position p has pixels of p + 1 um."""
    names = {place: f"run_Pos{place[0]}_000{place[1]}.ome.tif" for place in np.ndindex(data.shape[:2])}
    urns = {name: uuid.uuid5(uuid.NAMESPACE_DNS, run + name).urn for name in [*names.values(), "run.companion.ome"]}
    images = ""
    for position in range(len(data)):
        images += (
            f'<Image ID="Image:{position}" Name="Pos{position}"><Pixels DimensionOrder="XYZCT" SizeX="7" SizeY="6" '
            f'SizeZ="4" SizeC="{data.shape[1]}" SizeT="1" PhysicalSizeX="{position + 1}">'
        )
        for channel in range(data.shape[1]):
            name = names[position, channel]
            images += f'<TiffData FirstC="{channel}"><UUID FileName="{name}">{urns[name]}</UUID></TiffData>'
        images += "</Pixels></Image>"

    master = {"first file": names[0, 0], "companion": "run.companion.ome"}.get(style)

    def xml(name):
        own = {"micro-manager": "", "one uuid for all": f'UUID="{urns[names[0, 0]]}"'}.get(
            style, f'UUID="{urns[name]}"'
        )
        body = images if master in (None, name) else f'<BinaryOnly MetadataFile="{master}" UUID="{urns[master]}"/>'
        return f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" {own}>{body}</OME>'

    folder.mkdir(exist_ok=True)
    if style == "companion":
        (folder / master).write_text(xml(master))
    for place, name in names.items():
        tags = [(51123, "s", 0, f'{{"FileName": "{name}"}}', True)] if style == "micro-manager" else []
        options = {"description": xml(name), "metadata": None, "photometric": "minisblack", "extratags": tags}
        tifffile.imwrite(folder / name, data[place], **options)
    return {place: folder / name for place, name in names.items()}


def opened(path, series=1):
    with open_volume(path, series) as volume:
        return volume.spacing.x, [volume.read(channel=c).tolist() for c in range(len(volume.channels))]


@pytest.mark.parametrize("style", STYLES)
def test_each_file_opens_its_own_position_and_a_folder_counts_each_once(tmp_path, style):
    files = save_set(tmp_path, style)
    for (position, _), file in files.items():
        assert opened(file) == (position + 1, DATA[position].tolist())
    assert opened(files[0, 0], 3) == (3, DATA[2].tolist())
    assert one_of_each_set(sorted(tmp_path.iterdir())) == [files[position, 0] for position in range(3)]
    assert not is_slice_folder(tmp_path)


@pytest.mark.parametrize("style", ["micro-manager", "uuids"])
def test_a_position_copied_alone_and_renamed_keeps_its_own_voxel_size(tmp_path, style):
    files = save_set(tmp_path / "set", style, data=DATA[:, :1])
    for name in files[1, 0].name, "drug.tif":
        assert opened(shutil.copy(files[1, 0], tmp_path / name)) == (2, DATA[1, :1].tolist())


@pytest.mark.parametrize("style", ["uuids", "first file", "companion"])
def test_a_renamed_set_is_found_by_its_uuids_though_its_old_names_are_used_again(tmp_path, style):
    file = save_set(tmp_path, style)[1, 1]
    before = identify(file).digest
    for each in list(tmp_path.iterdir()):
        each.rename(each.with_name(f"old {each.name}"))
    save_set(tmp_path, style, run="b", data=DATA + 1)
    assert opened(file.with_name(f"old {file.name}")) == (2, DATA[1].tolist())
    assert identify(file.with_name(f"old {file.name}")).digest == before


def test_another_acquisition_never_lends_its_file(tmp_path):
    files, others = save_set(tmp_path / "a", "micro-manager"), save_set(tmp_path / "b", "micro-manager", run="b")
    shutil.copy(others[0, 1], files[0, 1])
    with pytest.raises(InputError, match=rf"missing \({files[0, 1].name}"):
        open_volume(files[0, 0])


def test_a_renamed_file_that_could_be_any_position_is_refused(tmp_path):
    file = save_set(tmp_path / "set", "micro-manager", data=DATA[:, :1])[1, 0]
    (tmp_path / "drug.tif").write_bytes(file.read_bytes().replace(b'{"FileName"', b'{"LostName"'))
    with pytest.raises(InputError, match="renamed"):
        open_volume(tmp_path / "drug.tif")


def test_the_companion_opens_every_position(tmp_path):
    save_set(tmp_path, "companion")
    with open_volume(tmp_path / "run.companion.ome") as volume:
        assert (volume.name, volume.series_names) == ("run", ("Pos0", "Pos1", "Pos2"))
    assert opened(tmp_path / "run.companion.ome", 2) == (2, DATA[1].tolist())


def test_a_companion_stands_for_plain_tiffs(tmp_path):
    for place, file in save_set(tmp_path, "companion").items():
        tifffile.imwrite(file, DATA[place], photometric="minisblack", metadata=None, ome=False)
    assert one_of_each_set(sorted(tmp_path.iterdir())) == [tmp_path / "run.companion.ome"]
    assert opened(tmp_path / "run.companion.ome", 3) == (3, DATA[2].tolist())


@pytest.mark.parametrize("style", STYLES)
def test_every_file_of_an_image_is_part_of_its_identity(tmp_path, style):
    files = save_set(tmp_path, style)
    before, other = identify(files[1, 0]), identify(files[2, 0])
    files[1, 1].write_bytes(files[1, 1].read_bytes().replace(DATA[1, 1, 2].tobytes(), DATA[0, 0, 0].tobytes()))
    assert not is_same_input(files[1, 0], before) and is_same_input(files[2, 0], other)


def test_an_oif_stands_for_its_folder(tmp_path):
    path = save_fluoview(tmp_path / "a.oif", DATA)
    before, planes = identify(path), sorted(tmp_path.rglob("*Z*.tif"))
    assert one_of_each_set([*planes, planes[0].parent, path]) == [path]
    shutil.copy(planes[0], planes[1])
    assert not is_same_input(path, before)
