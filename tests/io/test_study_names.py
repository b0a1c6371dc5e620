from itertools import product
from pathlib import Path

import pytest

from fiberstudio.io.study_names import guess_design


def design(names):
    """By group, the number of fields of each tissue."""
    found = {}
    for guess in guess_design([Path("/lab/study") / f"{name}.tif" for name in names]):
        found.setdefault(guess.group, {}).setdefault(guess.tissue, []).append(guess)
    return {group: [len(fields) for fields in tissues.values()] for group, tissues in found.items()}


@pytest.mark.parametrize(
    "pattern",
    [
        "{g}/EHT{t}_field{f}",
        "{g}/EHT {t} Field {f}",
        "{g}/EHT{t}/field{f}",
        "{g}/EHT{t}/img_00{f}",
        "{g}/T{t}/{f}",
        "{g}/{g}_{t}_Pos{f}",
        "{g}/construct{t}-tile_{f}_1",
        "{g}_EHT{t}/fov{f}",
        "2027-01-05_{g}_EHT{t}_field{f}",
        "2027010{t}_{g}_EHT{t}_pos{f}",
        "EHT{t}_{g}_actinin_site{f}",
        "{g}_EHT{t}field{f}",
        "{g}_EHT{t}_f0{f}",
        "{g}_EHT{t}_{f}",
        "{g}_T{t}_s{f}",
        "{g}{t}_tile_x00{f}_y001",
        "{g}{t}pos{f}",
        "heart {g}-{t} position {f}",
        "{g}_{t}_MMStack_Pos{f}.ome",
        "2027-01-0{t}/{g}/EHT1_field{f}",
    ],
)
def test_fields_of_one_tissue_count_once(pattern):
    names = [pattern.format(g=g, t=t, f=f) for g, t, f in product(["ctrl", "drug"], [1, 2, 3], [1, 2])]
    assert design(names) == {"ctrl": [2, 2, 2], "drug": [2, 2, 2]}


@pytest.mark.parametrize(
    ("pattern", "groups"),
    [
        ("{g}/cell{t}", ["Control", "siINF2"]),
        ("{g}/image{t}", ["WT", "WT + drug"]),
        ("{g}_{t}", ["control", "siINF2"]),
        ("{g}_s{t}", ["WT", "WT_drug"]),
        ("{g}_EHT{t}", ["dose_0", "dose_1", "dose_10"]),
        ("{g}_EHT{t}", ["DMSO", "0.1uM", "1 µM", "10uM"]),
        ("{g}_rep{t}", ["AA", "Aa", "KO"]),
        ("0{t}_{g}", ["control_24h", "drug_48h"]),
    ],
)
def test_numbered_tissues_stay_apart(pattern, groups):
    names = [pattern.format(g=g, t=t) for g, t in product(groups, [1, 2, 3])]
    assert design(names) == {group: [1, 1, 1] for group in groups}


def test_fields_with_no_tissue_named_are_one_tissue():
    assert design(["ctrl/field1", "ctrl/field2", "drug/field1", "drug/field2"]) == {"ctrl": [2], "drug": [2]}


def test_names_without_groups_give_none():
    assert design(["heart", "liver", "skin"]) == {"": [1, 1, 1]}
    assert design(["EHT1_field1", "EHT1_field2", "EHT2_field1"]) == {"": [2, 1]}
    assert design(["a/T1", "b/T1"]) == {"": [1, 1]}
    assert design(["img_1", "img_2", "img_3", "img_4"]) == {"": [1, 1, 1, 1]}


def test_a_tissue_has_the_same_name_in_each_group_so_that_it_can_be_paired():
    paths = [Path(f"2027-01-05_EHT{t}_{g}.tif") for g, t in product(["before", "after"], [1, 2])]
    assert [guess.tissue for guess in guess_design(paths)] == ["EHT1", "EHT2"] * 2
