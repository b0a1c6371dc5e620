"""An installation's life on Windows: an older version, the upgrade, use and removal."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from product import WINDOWED, call, require

_UNINSTALL = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\FiberStudio"


@contextmanager
def installed(build, folder, environment):
    require(
        _registry(_UNINSTALL, "DisplayVersion") is None, "FiberStudio is installed here, and the check would remove it"
    )
    _install_older_version(build.work / "older" / "older-setup.exe", folder)
    own_files = [folder / "mine.fiberproj", Path(os.environ["LOCALAPPDATA"], "FiberStudio", "models", "check.txt")]
    for file in own_files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")

    setup = build.output("setup.exe")
    call(setup, "/S")
    require(not (folder / "_internal" / "outdated.dll").exists(), "the upgrade left an old file")
    require(_registry(_UNINSTALL, "DisplayVersion") == build.facts["version"], "the upgrade is not registered")
    require(all(_integration(folder).values()), f"not all is registered: {_integration(folder)}")

    yield folder

    with subprocess.Popen([folder / f"{WINDOWED}.exe"], env=environment) as window:
        refused = subprocess.call([setup, "/S"]) == 2
        window.kill()
    require(refused, "the installer replaced a running program")
    call(folder / "uninstall.exe", "/S")
    _wait_for_uninstaller()
    require(list(folder.iterdir()) == own_files[:1], f"the uninstaller left {list(folder.iterdir())}")
    require(not any(_integration(folder).values()), f"not all is unregistered: {_integration(folder)}")
    for file in own_files:
        require(file.exists(), f"{file} was removed")
        file.unlink()


def _install_older_version(setup, folder):
    command = f'"{setup}" /S /D={folder}'  # NSIS wants the folder last and without quotes.
    part = setup.with_name(f"{setup.stem}-part2.bin")
    hidden = part.rename(part.with_suffix(".hidden"))
    refused = subprocess.call(command) == 2 and not folder.exists()
    hidden.rename(part)
    require(refused, "an installer that lacks a part went ahead")
    subprocess.check_call(command)
    require((folder / "_internal" / "outdated.dll").exists(), "the second part was not unpacked")


def _integration(folder):
    opens = f'"{folder / WINDOWED}.exe" "%1"'
    menu = Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs", "FiberStudio")
    return {
        "Start menu": (menu / "FiberStudio.lnk").exists(),
        "project suffix": _registry(r"Software\Classes\.fiberproj") == "FiberStudio.Project",
        "project command": _registry(r"Software\Classes\FiberStudio.Project\shell\open\command") == opens,
        "Open with": _registry(r"Software\Classes\.ims\OpenWithProgids", "FiberStudio.Volume") == "",
        "volume command": _registry(r"Software\Classes\FiberStudio.Volume\shell\open\command") == opens,
    }


def _wait_for_uninstaller():
    """It returns at once, leaving the work to a copy of itself. That copy removes the registration last."""
    deadline = time.monotonic() + 300
    while _registry(_UNINSTALL, "DisplayVersion"):
        require(time.monotonic() < deadline, "the uninstaller did not finish")
        time.sleep(1)


def _registry(key, name=""):
    import winreg

    try:
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, key) as opened:
            return winreg.QueryValueEx(opened, name)[0]
    except FileNotFoundError:
        return None
