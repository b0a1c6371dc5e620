"""One folder with a console program and a windowed one. build.py runs this in the build's work folder."""

import json
import os
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules

from fiberstudio.core.files import shipped

sys.path.append(SPECPATH)
import descriptions
from libraries import tidied
from notices import notices
from product import CONSOLE, HERE, NAME, WINDOWED

WORK = Path.cwd()
NOTICES = "THIRD-PARTY-NOTICES.txt"
ICON = {"win32": str(WORK / "icon.ico"), "darwin": str(WORK / "icon.icns")}.get(sys.platform)

(WORK / "facts.json").write_text(json.dumps(descriptions.FACTS))
descriptions.write_icons(shipped("resources") / "icons" / "fiberstudio.svg", WORK)

analysis = Analysis(
    [str(HERE / "frozen" / "launcher.py")],
    hiddenimports=[
        "numba_cache",
        *collect_submodules("fiberstudio"),
        *collect_submodules("imagecodecs"),
        "matplotlib.backends.backend_svg",
    ],
    # The stock hook does not know the names of torchvision's libraries.
    binaries=collect_dynamic_libs("torchvision", search_patterns=["*.so", "*.pyd", "*.dll", "*.dylib"]),
    datas=[*collect_data_files("fiberstudio"), (str(WORK / "home" / "compiled"), "compiled")],
    hooksconfig={"matplotlib": {"backends": ["Agg"]}},
    # polars always installs its runtime for new processors, but uses the compatible one when it has both.
    excludes=["tkinter", "triton", "_polars_runtime_32"],
)
binaries = tidied(analysis.binaries)
from_system = [name for name, source, kind in binaries if kind == "BINARY" and "site-packages" not in source]
(WORK / NOTICES).write_text(notices(from_system), "utf-8")

modules = PYZ(analysis.pure)
programs = [
    EXE(
        modules,
        analysis.scripts,
        [("X utf8", None, "OPTION")],
        name=program,
        console=program == CONSOLE,
        exclude_binaries=True,
        upx=False,
        icon=ICON,
        version=descriptions.windows_version(program) if sys.platform == "win32" else None,
        codesign_identity=os.environ.get("MACOS_SIGNING_IDENTITY") or None,
        entitlements_file=str(HERE / "macos" / "entitlements.plist"),
    )
    for program in (CONSOLE, WINDOWED)
]
folder = COLLECT(*programs, binaries, analysis.datas, [(NOTICES, str(WORK / NOTICES), "DATA")], name=NAME, upx=False)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name=f"{NAME}.app",
        icon=ICON,
        version=descriptions.FACTS["version"],
        bundle_identifier=descriptions.BUNDLE_ID,
        info_plist=descriptions.info_plist(),
    )
