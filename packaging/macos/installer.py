"""The macOS disk image: packing, signing and notarising it, and installing from it for the check.

PyInstaller has signed the app already: with MACOS_SIGNING_IDENTITY if that is set, or else ad hoc.
"""

import os
import shutil
from contextlib import contextmanager

from product import NAME, call

_IMAGE = "macos-arm64.dmg"


def pack(build):
    image, content = build.output(_IMAGE), build.work / "image"
    shutil.rmtree(content, ignore_errors=True)
    content.mkdir()
    call("ditto", build.frozen, content / build.frozen.name)
    (content / "Applications").symlink_to("/Applications")
    call("hdiutil", "create", "-ov", "-format", "ULFO", "-volname", NAME, "-srcfolder", content, image)
    if identity := os.environ.get("MACOS_SIGNING_IDENTITY"):
        call("codesign", "--sign", identity, "--timestamp", image)
    if profile := os.environ.get("MACOS_NOTARY_PROFILE"):
        call("xcrun", "notarytool", "submit", image, "--keychain-profile", profile, "--wait")
        call("xcrun", "stapler", "staple", image)  # Fails unless Apple accepted the image.
    return [image]


@contextmanager
def installed(build, folder, environment):
    app, mounted = folder / build.frozen.name, build.work / "mounted"
    call("hdiutil", "attach", build.output(_IMAGE), "-nobrowse", "-readonly", "-mountpoint", mounted)
    try:
        call("ditto", mounted / app.name, app)
    finally:
        call("hdiutil", "detach", mounted, "-force")
    yield app / "Contents" / "MacOS"
    call("codesign", "--verify", "--deep", "--strict", app)  # After use: a file written into the app breaks the seal.
