import shutil

import pytest

from fiberstudio.io import identity


def fingerprint(path):
    found = identity.identify(path)
    return found.size, found.digest


@pytest.mark.parametrize("size", [100, 5_000_000])
@pytest.mark.parametrize("place", [0, -1])
def test_follows_content_not_name(tmp_path, monkeypatch, size, place):
    monkeypatch.setattr(identity, "_READ_BYTES", 2**19)
    content = bytearray(size)
    (tmp_path / "a").write_bytes(content)
    (tmp_path / "b").write_bytes(content)
    content[place] = 1
    (tmp_path / "c").write_bytes(content)
    assert fingerprint(tmp_path / "a") == fingerprint(tmp_path / "b") != fingerprint(tmp_path / "c")


def test_a_folder_is_its_files_in_their_order(tmp_path):
    (tmp_path / "a").mkdir()
    for name in "12":
        (tmp_path / "a" / f"{name}.png").write_text(name)
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    (copy / ".DS_Store").write_text("Finder was here")
    assert fingerprint(copy) == fingerprint(tmp_path / "a")
    (copy / "1.png").rename(copy / "3.png")
    assert fingerprint(copy) != fingerprint(tmp_path / "a")
