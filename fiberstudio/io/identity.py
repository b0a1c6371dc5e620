"""Telling one input from another without reading all of it."""

import hashlib
from pathlib import Path

from fiberstudio.core.result import Identity
from fiberstudio.io.sets import parts_of
from fiberstudio.io.source import Parts

_READ_BYTES = 32 * 2**20
"""An input up to this size is hashed whole; of a larger one, this much, spread evenly from its start to its end."""
_SAMPLE_BYTES = 2**16


def _files(path: Path) -> dict[str, Path]:
    if not path.is_dir():
        return {".": path}
    ignored = (".ds_store", "thumbs.db", "desktop.ini")
    found = (file for file in path.rglob("*") if file.name.lower() not in ignored and not file.name.startswith("._"))
    return {file.relative_to(path).as_posix(): file for file in sorted(found, key=Path.as_posix) if file.is_file()}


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


def _digest(files: dict[str, Path]) -> str:
    sizes = {label: file.stat().st_size for label, file in files.items()}
    total = sum(sizes.values())
    digest = hashlib.sha256()
    for label, size in sizes.items():
        digest.update(f"{label}\0{size}\0".encode(errors="surrogateescape"))
        digest.update(_sample(files[label], size, max(_READ_BYTES * size // max(total, 1), 3 * 64)))
    return digest.hexdigest()


def _other_parts(path: Path) -> dict[str, Path]:
    """By their place in the set, since they too may be renamed."""
    parts = parts_of(path) if path.is_file() else Parts([])
    others = dict.fromkeys(file for file in (*parts.pixels, *parts.metadata) if file != path and file.is_file())
    return {f"part {number}": file for number, file in enumerate(others, 1)}


def identify(path: str | Path) -> Identity:
    """The same for a file or folder wherever it is moved or copied to, and whatever it is renamed to.

    The digest of a file covers the other files of its set. The size is the file's own, by which it is looked for.
    """
    path = Path(path).absolute()
    own = _files(path)
    size = sum(file.stat().st_size for file in own.values())
    return Identity(path=str(path), size=size, digest=_digest(own | _other_parts(path)))


def is_same_input(path: Path, known: Identity) -> bool:
    """Version 0.1.0 stored the digest of a set's one file alone, so that is accepted too."""
    return identify(path).digest == known.digest or (path.is_file() and _digest(_files(path)) == known.digest)
