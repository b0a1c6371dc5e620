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
from fiberstudio.project.design import checked_design
from fiberstudio.project.sample_files import match_files
from fiberstudio.project.samples import column_of, read_samples, samples_of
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
        ("file,tissue,group\na,,x\nb,2,y\n", "a has no tissue"),
        ("file,tissue,group\na,1,x\nb,2,#N/A\n", "row 3: its group is the error #N/A"),
        ("file,tissue,group\na,1,AA\nb,2,Aa\nc,3,aa\n", "differ only in case"),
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


def test_genotypes_are_kept_apart_or_pooled_as_answered():
    samples = [Sample(file=name, tissue=name, group=name) for name in ("AA", "Aa", "aa", "Control", "control")]
    assert [one.group for one in checked_design(samples, "keep")] == ["AA", "Aa", "aa", "Control", "Control"]
    assert {one.group for one in checked_design(samples, "ignore")} == {"AA", "Control"}


def test_a_sheet_without_tissues_takes_them_from_the_names():
    rows = "".join(f"{g}/EHT{t}_field{f}.tif,{g}\n" for g in "ab" for t in "12" for f in "12")
    assert [sample.tissue for sample in parsed(f"file,group\n{rows}")] == ["EHT1", "EHT1", "EHT2", "EHT2"] * 2
    pooled = parsed("file,group\n" + rows.replace(",b", ",a"))
    assert len({sample.tissue for sample in pooled}) == 4


def test_of_two_tabs_that_fit_the_user_chooses(tmp_path):
    book = openpyxl.Workbook()
    for tab, headings, group in ("final", [], "control"), ("old draft", ["batch"], "drug"):
        sheet = book.create_sheet(tab)
        sheet.append(["file", "tissue", "group", *headings])
        sheet.append(["a.tif", 1, group])
    book.save(tmp_path / "s.xlsx")
    with pytest.raises(InputError, match=r"'final', 'old draft'.*--tab"):
        read_samples(tmp_path / "s.xlsx")
    assert read_samples(tmp_path / "s.xlsx", tab="Final")[0].group == "control"


@pytest.mark.parametrize("column", ["batch", "pixel_size", "remark"])
def test_an_error_cell_is_not_an_empty_one(tmp_path, column):
    book = openpyxl.Workbook()
    for row in [], [None, "file", "tissue", column], [None, "a.tif", 1, "#REF!"]:
        book.active.append(row)
    book.save(tmp_path / "s.xlsx")
    if column == "remark":
        assert read_samples(tmp_path / "s.xlsx") == [Sample(file="a.tif", tissue="1")]
    else:
        with pytest.raises(InputError, match=f"row 3: its {column} is the error #REF!"):
            read_samples(tmp_path / "s.xlsx")
