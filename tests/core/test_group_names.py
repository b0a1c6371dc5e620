import pytest

from fiberstudio.core.errors import SettingError
from fiberstudio.core.group_names import case_may_matter, doses_of, ordered_groups


@pytest.mark.parametrize(
    "groups",
    [
        ["WT + drug", "KO", "WT"],
        ["drug_24h", "control_24h"],
        ["24h drug", "24h Ctrl"],
        ["siINF2", "siCtrl"],
        ["positive control", "drug", "Vehicle"],
        ["KO + DMSO", "WT + drug", "wild-type + DMSO"],
        ["contracted", "controlled release", "non-treated"],
        ["drug 10 µM", "drug 0 µM"],
        ["10 nM", "1 uM", "1 nM"],
        ["after", "before"],
    ],
)
def test_the_plainest_control_is_the_reference(groups):
    assert ordered_groups(groups)[0] == groups[-1]


def test_a_chosen_reference_is_matched_exactly_where_case_tells_groups_apart():
    assert ordered_groups(["AA", "Aa", "aa"], "aa") == ["aa", "AA", "Aa"]
    assert ordered_groups(["a", "Drug"], "drug") == ["Drug", "a"]
    with pytest.raises(SettingError, match="AA, Aa"):
        ordered_groups(["AA", "Aa"], "aa")


def test_doses_are_ordered_by_amount():
    assert ordered_groups(["10uM", "100 nM", "DMSO", "0,5 µM"]) == ["DMSO", "100 nM", "0,5 µM", "10uM"]
    assert doses_of(["dose_10", "dose_0", "dose_2"]) == {"dose_10": 10, "dose_0": 0, "dose_2": 2}
    assert doses_of(["0.1% DMSO", "iso 1 uM", "iso 3 uM"]) == {"0.1% DMSO": 0, "iso 1 uM": 1e-6, "iso 3 uM": 3e-6}


@pytest.mark.parametrize(
    "groups", [["ctrl", "A 1 uM", "B 2 uM"], ["WT", "line1", "line2"], ["ctrl", "1 uM"], ["ctrl", "sham", "1uM", "2uM"]]
)
def test_other_groups_are_no_doses(groups):
    assert doses_of(groups) is None


def test_case_may_matter_in_symbols_only():
    assert all(map(case_may_matter, [["AA", "Aa", "aa"], ["AaBb", "aabb"], ["Shh", "SHH"], ["1 mM", "1 MM"]]))
    assert not any(map(case_may_matter, [["Control", "control"], ["WT", "wt"], ["Drug A", "DRUG A"], ["KO", "ko"]]))
