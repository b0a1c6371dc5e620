"""Build this system's installer from the pinned versions, install it, and check the installed program."""

import argparse
import hashlib
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

from check import check
from product import HERE, ROOT, Build, call

STEPS = ["freeze", "pack", "check"]
SYSTEMS = {"win32": "windows", "darwin": "macos", "linux": "linux"}
# PyPI's torch has CUDA on Linux and none on Windows. The other two variants come from PyTorch itself.
TORCH_INDEXES = {
    ("windows", True): "https://download.pytorch.org/whl/cu130",
    ("linux", False): "https://download.pytorch.org/whl/cpu",
}


def install(build):
    if not build.python.exists():
        call(sys.executable, "-m", "venv", build.work / "venv")
    pip = [build.python, "-m", "pip", "install", "--no-compile", "-c", "constraints.txt"]
    if index := TORCH_INDEXES.get((build.system, build.cuda)):
        call(*pip, "--no-deps", "--index-url", index, "torch", "torchvision", cwd=ROOT)
    call(*pip, ".[installer]", cwd=ROOT)


def compile_loops(build):
    """The self-test runs every compiled loop, and so leaves the cache that frozen/numba_cache.py hands to users."""
    home = build.work / "home"
    shutil.rmtree(home, ignore_errors=True)
    call(build.python, HERE / "frozen" / "launcher.py", "selftest", env={**os.environ, "FIBERSTUDIO_HOME": str(home)})
    cache = home / "compiled" / "new"
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(cache.iterdir())))
    cache.rename(cache.with_name(digest.hexdigest()[:12]))


def freeze(build):
    install(build)
    compile_loops(build)
    folders = ["--workpath", build.work / "analysis", "--distpath", build.frozen.parent]
    call(build.python, "-m", "PyInstaller", "--noconfirm", *folders, HERE / "fiberstudio.spec", cwd=build.work)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=STEPS, action="append", help="run this step, after an earlier run's")
    parser.add_argument("--cuda", action="store_true", help="the variant for NVIDIA cards")
    parser.add_argument("--volume", type=Path, help="the image on which the result must equal the checkout's")
    parser.add_argument("--folder", type=Path, default=ROOT, help="where build/ and dist/ go (default: the checkout)")
    parser.add_argument("--system", choices=SYSTEMS.values(), default=SYSTEMS[sys.platform], help="for wine.sh")
    options = parser.parse_args()
    if options.cuda and options.system == "macos":
        parser.error("macOS has no CUDA variant: its only one uses Apple's graphics processor")

    build = Build(options.system, options.cuda, options.folder.resolve())
    installer = import_module(f"{build.system}.installer")
    steps = options.only or STEPS
    if "freeze" in steps:
        freeze(build)
    if "pack" in steps:
        for file in installer.pack(build):
            print(f"{file}: {file.stat().st_size / 1e6:.0f} MB")
    if "check" in steps:
        check(build, installer, options.volume and options.volume.resolve())


if __name__ == "__main__":
    main()
