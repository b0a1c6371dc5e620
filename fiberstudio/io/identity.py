"""Telling one input from another without reading all of it."""

import hashlib
from pathlib import Path

from fiberstudio.core.result import Identity

_READ_BYTES = 32 * 2**20
"""An input up to this size is hashed whole; of a larger one, this much, spread evenly from its start to its end."""
_SAMPLE_BYTES = 2**16


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    ignored = (".ds_store", "thumbs.db", "desktop.ini")
    found = (file for file in path.rglob("*") if file.name.lower() not in ignored and not file.name.startswith("._"))
    return sorted((file for file in found if file.is_file()), key=Path.as_posix)


def _sample(file: Path, size: int, budget: int) -> bytes:
    if size <= budget:
        return file.read_bytes()
    count = max(budget // _SAMPLE_BYTES, 3)
    length = budget // count
    samples = []
    with file.open("rb", buffering=0) as stream:
        for index in range(count):
            stream.seek((size - length) * index // (count - 1))
            samples.append(stream.read(length))
    return b"".join(samples)


def identify(path: str | Path) -> Identity:
    """The same for a file or folder wherever it is moved or copied to, and whatever it is renamed to."""
    path = Path(path).absolute()
    sizes = {file: file.stat().st_size for file in _files(path)}
    total = sum(sizes.values())
    digest = hashlib.sha256()
    for file, size in sizes.items():
        digest.update(f"{file.relative_to(path).as_posix()}\0{size}\0".encode(errors="surrogateescape"))
        digest.update(_sample(file, size, max(_READ_BYTES * size // max(total, 1), 3 * 64)))
    return Identity(path=str(path), size=total, digest=digest.hexdigest())
