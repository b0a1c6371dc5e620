"""The parts of the installer builds that can be tried without building. packaging/check.py tries the rest."""

import os
import plistlib
import subprocess
import sys

import pytest
from PIL import Image

from fiberstudio import __version__
from fiberstudio.core.files import shipped

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell or symbolic links")


def test_parts_hold_every_file_once_and_stay_under_the_limit(scripts, tmp_path):
    sizes = {"program.exe": 10, "_internal/a.dll": 60, "_internal/torch/b.dll": 60, "_internal/torch/c.dll": 30}
    for name, size in sizes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(size))
    parts = scripts("windows.installer").split(tmp_path, 100)
    assert [[file.name for file in part] for part in parts] == [["program.exe", "a.dll"], ["b.dll", "c.dll"]]


def test_the_newest_microsoft_runtime_is_bundled_once(scripts, monkeypatch, tmp_path):
    libraries = scripts("libraries")
    (tmp_path / "vcruntime140.dll").touch()
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    monkeypatch.setattr(libraries, "_linker_version", lambda file: file.parent.name == "new")
    found = [(f"{age}/MSVCP140.dll", f"{age}/MSVCP140.dll", "BINARY") for age in ("new", "old")]
    bundled = {name: source for name, source, _ in libraries._with_newest_runtime(found)}
    assert bundled.keys() == {"msvcp140.dll", "vcruntime140.dll"}
    assert bundled["msvcp140.dll"].startswith("new")


def test_icons_are_made_for_every_system(scripts, tmp_path):
    scripts("descriptions").write_icons(shipped("resources") / "icons" / "fiberstudio.svg", tmp_path)
    for name, side in {"icon.ico": 256, "icon.icns": 1024}.items():
        with Image.open(tmp_path / name) as icon:
            assert icon.size == (side, side)
            assert icon.getchannel("A").getextrema() == (0, 255)


def test_finder_is_told_that_we_own_projects_and_can_open_volumes(scripts):
    info = plistlib.loads(plistlib.dumps(scripts("descriptions").info_plist()))
    (exported,), (project, volume) = info["UTExportedTypeDeclarations"], info["CFBundleDocumentTypes"]
    assert exported["UTTypeTagSpecification"]["public.filename-extension"] == ["fiberproj"]
    assert (project["LSHandlerRank"], project["LSItemContentTypes"]) == ("Owner", [exported["UTTypeIdentifier"]])
    assert volume["LSHandlerRank"] == "Alternate"
    assert {"ims", "tif", "czi", "lif", "nd2"} <= set(volume["CFBundleTypeExtensions"])


@posix_only
@pytest.mark.parametrize(
    ("credential", "later_steps"), [("", []), ("given", ["codesign --sign", "xcrun notarytool", "xcrun stapler"])]
)
def test_the_disk_image_is_signed_and_notarised_only_with_credentials(
    credential, later_steps, scripts, build_for, monkeypatch
):
    installer, steps = scripts("macos.installer"), []
    monkeypatch.setattr(installer, "call", lambda *command: steps.append(f"{command[0]} {command[1]}"))
    for name in ("MACOS_SIGNING_IDENTITY", "MACOS_NOTARY_PROFILE"):
        monkeypatch.setenv(name, credential)
    (image,) = installer.pack(build_for("macos"))
    assert image.name == f"FiberStudio-{__version__}-macos-arm64.dmg"
    assert steps[1:] == ["hdiutil create", *later_steps]


@pytest.mark.skipif(sys.platform != "linux", reason="the Linux menu")
def test_the_menu_entry_follows_the_folder_and_can_be_removed(scripts, tmp_path):
    folder, data, tools = tmp_path / 'é 50% "$x"', tmp_path / "share", tmp_path / "tools"
    folder.mkdir()
    tools.mkdir()
    for tool in ("update-mime-database", "update-desktop-database"):
        (tools / tool).symlink_to("/bin/true")
    scripts("linux.installer").add_desktop_files(folder)
    environment = {"XDG_DATA_HOME": str(data), "PATH": f"{tools}:{os.environ['PATH']}"}
    for _ in range(2):
        subprocess.run([folder / "add-to-menu.sh"], env=environment, check=True)
    lines = (data / "applications" / "fiberstudio.desktop").read_text("utf-8").splitlines()
    expected = rf'Exec="{tmp_path}/é 50%% \\"\\$x\\"/fiberstudio-window" %F'
    assert [line for line in lines if line.startswith("Exec=")] == [expected]
    subprocess.run([folder / "add-to-menu.sh", "--remove"], env=environment, check=True)
    assert not any(file.is_file() for file in data.rglob("*"))


def test_shipped_loops_are_used_from_another_place_without_compiling(scripts, tmp_path):
    program = (
        "import os, launcher; os.environ.update(launcher.NUMBA_SETTINGS)\n"
        "import loop; assert loop.double(21) == 42; print(len(loop.double.stats.cache_hits))"
    )

    def hits(folder):
        folder.mkdir(exist_ok=True)
        for file in (scripts("product").HERE / "frozen").glob("*.py"):
            (folder / file.name).write_bytes(file.read_bytes())
        (folder / "loop.py").write_text("import numba\n@numba.njit(cache=True)\ndef double(x): return 2 * x")
        environment = {**os.environ, "FIBERSTUDIO_HOME": str(folder / "home")}
        return int(subprocess.check_output([sys.executable, "-c", program], cwd=folder, env=environment))

    assert hits(tmp_path / "builder") == 0
    (tmp_path / "user" / "compiled").mkdir(parents=True)
    (tmp_path / "builder" / "home" / "compiled" / "new").rename(tmp_path / "user" / "compiled" / "0123abcd")
    assert hits(tmp_path / "user") == 1
