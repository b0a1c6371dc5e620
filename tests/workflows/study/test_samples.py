from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import Sample
from fiberstudio.io.sheets import parse_sheet
from fiberstudio.project.sample_files import match_files
from fiberstudio.project.samples import checked_design, column_of, read_samples, samples_of
from fiberstudio.project.study import guess_groups
from fiberstudio.workflows.study.sample_files import gather_samples
from tests.workflows.study.study_helpers import write_masks

CLEAN = "file,tissue,group,pixel_size\nherz ä.tif,1,control,0.5\nb.tif,2,+drug,\n"
EXPECTED = [
    Sample(file="herz ä.tif", tissue="1", group="control", settings={"pixel_size": 0.5}),
    Sample(file="b.tif", tissue="2", group="+drug"),
]


def parsed(text, progress=Progress()):  # noqa: B008
    return checked_design(samples_of(parse_sheet(text, "sheet", "file", column_of)), progress=progress)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffsep=;\r\n File ;TISSUE;Group;Pixel size (µm)\r\n"
        "herz a\u0308.tif;1;control ;0,5\r\n;;;\r\nb.tif;2;'+drug;",
        "Study 4\nFile,,\n\n\tgroup\tfile name\ttissue\tpixel size\n"
        "\tcontrol\therz ä.tif\t1\t0.5 um\n\t+drug\tb.tif\t2\n",
        CLEAN + CLEAN + "# checked\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "s.CSV").write_bytes(text.encode())
    assert read_samples(tmp_path / "s.CSV") == EXPECTED


def test_xlsx_with_a_cover_sheet_a_title_and_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Samples")
    for row in ["Study"], [], [None, "File", "Tissue", "Group", "Pixel size"], [None, "herz ä.tif", 1, "control", 0.5]:
        sheet.append(row)
    sheet.append([None, "b.tif", 2.0, "+drug"])
    book.save(tmp_path / "s.xlsx")
    assert read_samples(tmp_path / "s.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.tif,1,x\n", 'no column is headed "file"'),
        ("file,tissue,group\na,1,x\nb,2,\n", "b has no group"),
        ("file,group\na,x\nb,y\n", "a has no tissue"),
        ("file,tissue,group,batch\na,1,x,1\nb,2,y,\n", "b has no batch"),
        ("file,tissue,group\na,1,x\na,1,y\n", "row 3: a is also in row 2"),
        ("file,tissue,group,batch\na,1,x,1\nb,1,x,2\n", "Tissue 1 of group x is in the batches 1 and 2"),
        ("file,pixel_size\na,0,5\n", "row 2: more cells than headings"),
        ("file,pixel_size\na,n/a\n", 'row 2: Pixel size: "n/a" is not a number'),
        ("file,z_step\na,-1\n", "row 2: z_step"),
        ("file,group,condition\na,x,y\n", 'two columns mean "group"'),
    ],
)
def test_what_cannot_be_trusted_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parsed(text)


@pytest.mark.parametrize("name", ["s.csv", "s.xlsx"])
def test_a_foreign_file_gets_a_remedy(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xff\xd8\xff\xe0 a picture")
    with pytest.raises(InputError, match="XLSX"):
        read_samples(tmp_path / name)


@given(st.integers(0, len(CLEAN)), st.text(max_size=5))
def test_damaged_text_is_read_or_refused(place, inserted):
    with suppress(InputError):
        assert all(sample.file for sample in parsed(CLEAN[:place] + inserted + CLEAN[place + 3 :]))


def test_spellings_of_a_group_are_merged_aloud():
    notes = []
    samples = parsed("file,tissue,group\na,1,Control\nb,2,control.\nc,3,+Ca\nd,4,-Ca", Progress(on_note=notes.append))
    assert [sample.group for sample in samples] == ["Control", "Control", "+Ca", "-Ca"]
    assert notes == ['The group "control." is taken to be "Control".']


def test_names_find_their_files():
    files = ["/d/ctl/a.tif", "/d/drug/a.tif", "/d/b.v2.ome.tif", "/d/C.ims"]
    names = ["ctl/a.tif", "E:\\raw\\drug\\a.tif", "b.v2", "c.IMS", "lost/a.tif"]
    assert match_files(names, files) == dict(zip(names, files, strict=False))
    with pytest.raises(InputError, match="could be"):
        match_files(["a.tif"], files)


def test_a_sheet_tells_separate_images_from_slices(tmp_path):
    files = write_masks(tmp_path / "in", ["1", "2"])
    for listed, expected in ("1.tif\n2.tif", files), ("in", [tmp_path / "in"]):
        (tmp_path / "s.csv").write_text(f"file\n{listed}\n")
        assert [Path(sample.file) for sample in gather_samples([tmp_path / "in"], tmp_path / "s.csv")] == expected


@pytest.mark.parametrize(
    ("names", "groups"),
    [("wt/1 wt/2 ko/1 ko/2", "wt wt ko ko"), ("wt_1 wt2 ko-1 ko-2", "wt wt ko ko"), ("a1 a2 a3", ""), ("a b c", "")],
)
def test_groups_are_guessed_only_where_names_suggest_them(names, groups):
    assert guess_groups([Path(f"{name}.tif") for name in names.split()]) == (groups.split() or None)
