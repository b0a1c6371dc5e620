"""Gives numba the loops that were compiled at build time, so that no user waits for the compiler.

numba's own locators tie a frozen program's cache to the program's path and bytes, so it could be neither shipped
nor shared by our two programs. The shipped files are copied to the user's folder, because numba writes beside them
and the installation may be read-only.
"""

import shutil
from pathlib import Path

from numba import config
from numba.core.caching import UserProvidedCacheLocator

from fiberstudio.core.files import atomic_path

SHIPPED = Path(__file__).with_name("compiled")
BUILD = next((folder.name for folder in SHIPPED.glob("*")), "new")
"""The one folder in SHIPPED is named by a hash of its files. There is none while it is being made."""
CACHE = Path(config.CACHE_DIR) / BUILD


class Locator(UserProvidedCacheLocator):
    def get_cache_path(self):
        return str(CACHE)

    def get_source_stamp(self):
        return "the folder changes with the build"

    @classmethod
    def from_function(cls, py_func, py_file):
        return cls(py_func, py_file)


CACHE.mkdir(parents=True, exist_ok=True)
for source in sorted(SHIPPED.glob("*/*")):  # An index (.nbi) sorts after the code that it lists.
    if not (CACHE / source.name).exists():
        with atomic_path(CACHE / source.name) as draft:
            shutil.copyfile(source, draft)
