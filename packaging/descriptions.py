"""How each system is told what the program is and which files it opens."""

from product import NAME, WINDOWED

from fiberstudio import __version__
from fiberstudio.io import SUFFIXES
from fiberstudio.project.document import SUFFIX

BUNDLE_ID = "org.fiberstudio.FiberStudio"
FACTS = {
    "version": __version__,
    "project_suffix": SUFFIX,
    "volume_suffixes": [suffix for suffix in SUFFIXES if suffix != ".zarr"],  # A Zarr store is a folder.
}


def write_icons(drawing, folder):
    from PIL import Image
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(drawing))
    reader.setScaledSize(QSize(1024, 1024))
    reader.read().save(str(folder / "icon.png"))
    with Image.open(folder / "icon.png") as icon:
        icon.save(folder / "icon.ico")
        icon.save(folder / "icon.icns")


def windows_version(program):
    from PyInstaller.utils.win32 import versioninfo as info

    numbers = (*map(int, __version__.split(".")[:3]), 0)
    texts = {
        "ProductName": NAME,
        "FileDescription": NAME,
        "ProductVersion": __version__,
        "FileVersion": __version__,
        "OriginalFilename": f"{program}.exe",
    }
    table = info.StringTable("040904B0", [info.StringStruct(*pair) for pair in texts.items()])
    english_unicode = info.VarStruct("Translation", [0x0409, 0x04B0])
    return info.VSVersionInfo(
        info.FixedFileInfo(numbers, numbers), [info.StringFileInfo([table]), info.VarFileInfo([english_unicode])]
    )


def info_plist():
    project_type = f"{BUNDLE_ID}.project"
    return {
        "CFBundleExecutable": WINDOWED,
        "CFBundleVersion": __version__,
        "LSBackgroundOnly": False,
        "LSMinimumSystemVersion": "14.0",
        "NSHighResolutionCapable": True,
        "UTExportedTypeDeclarations": [
            {
                "UTTypeIdentifier": project_type,
                "UTTypeDescription": f"{NAME} project",
                "UTTypeConformsTo": ["public.data"],
                "UTTypeTagSpecification": {"public.filename-extension": [SUFFIX[1:]]},
            }
        ],
        "CFBundleDocumentTypes": [
            {
                "CFBundleTypeName": f"{NAME} project",
                "CFBundleTypeRole": "Editor",
                "LSHandlerRank": "Owner",
                "LSItemContentTypes": [project_type],
            },
            {
                "CFBundleTypeName": "Microscope volume",
                "CFBundleTypeRole": "Viewer",
                "LSHandlerRank": "Alternate",
                "CFBundleTypeExtensions": [suffix[1:] for suffix in FACTS["volume_suffixes"]],
            },
        ],
    }
