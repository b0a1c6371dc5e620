import pytest

from fiberstudio.cli import selftest
from fiberstudio.cli.app import run
from fiberstudio.core.files import user_folder
from fiberstudio.selftest import phantom


def test_the_checkout_passes_and_the_users_folder_is_left_alone(qapp, capsys):
    code, report = run(["selftest", "--rounds", "2"]), capsys.readouterr().out
    assert code == 0, report
    assert report.count(" ok ") == len(selftest.CHECKS)
    assert "torch 2." in report and "exported 2 times" in report
    assert not any(file.is_file() for file in user_folder().rglob("*"))


@pytest.mark.parametrize(("truth", "wrong"), [("LENGTH_UM", 70.0), ("FIBERS", 1)])
def test_a_wrong_number_and_a_broken_library_fail_it_and_the_rest_still_runs(truth, wrong, monkeypatch, capsys):
    checks = {"Broken": "missing.check", **{name: selftest.CHECKS[name] for name in ("Phantom", "Formats")}}
    monkeypatch.setattr(selftest, "CHECKS", checks)
    image = phantom.brightness()
    monkeypatch.setattr(phantom, "brightness", lambda: image)
    monkeypatch.setattr(phantom, truth, wrong)
    assert run(["selftest"]) == 1
    report = capsys.readouterr()
    assert "failed: Broken, Phantom." in report.err
    assert "Formats      ok" in report.out
