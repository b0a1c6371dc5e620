"""A ZIP archive of very many small files. `zipfile` takes 12 seconds and 0.5 GB for a million, and this a tenth."""

import time
from collections.abc import Iterable
from pathlib import Path
from struct import Struct
from zlib import crc32

from fiberstudio.core.files import atomic_path

# The records of PKWARE's APPNOTE, section 4.3. Both headers hold the same description of a file.
_DESCRIPTION = Struct("<H4xHHIIIH")
_CENTRAL_REST = Struct("<H10xI")
_FAR_OFFSET = Struct("<HHQ")
_END_64, _LOCATOR_64, _END = Struct("<4sQHH8xQQQQ"), Struct("<4s4xQI"), Struct("<4s4xHHII2x")
_PLAIN_VERSION, _VERSION_64 = 20, 45
_FULL_16, _FULL_32 = 0xFFFF, 0xFFFFFFFF
"""In a field that is too small, they point to the 64-bit one."""
_FIRST_FAR_OFFSET = _FULL_32


def write_zip(path: Path, files: Iterable[tuple[bytes, bytes]]) -> None:
    """`files` gives each one's name in ASCII and its content, which is not compressed."""
    year, month, day, hour, minute, second, *_ = time.localtime()
    clock, date = hour << 11 | minute << 5 | second // 2, max(year - 1980, 0) << 9 | month << 5 | day
    directory, offset, count = bytearray(), 0, 0
    with atomic_path(path) as draft, draft.open("wb", buffering=2**20) as archive:
        for name, content in files:
            extra = _FAR_OFFSET.pack(1, 8, offset) if offset >= _FIRST_FAR_OFFSET else b""
            version, size = _VERSION_64 if extra else _PLAIN_VERSION, len(content)
            description = _DESCRIPTION.pack(version, clock, date, crc32(content), size, size, len(name))
            rest = _CENTRAL_REST.pack(len(extra), _FULL_32 if extra else offset)
            directory += b"".join((b"PK\1\2", bytes((_VERSION_64, 0)), description, rest, name, extra))
            offset += archive.write(b"".join((b"PK\3\4", description, b"\0\0", name, content)))
            count += 1
        archive.write(directory)
        size = len(directory)
        if count >= _FULL_16 or offset + size >= _FIRST_FAR_OFFSET:
            after_length = _END_64.size - 12
            archive.write(_END_64.pack(b"PK\6\6", after_length, _VERSION_64, _VERSION_64, count, count, size, offset))
            archive.write(_LOCATOR_64.pack(b"PK\6\7", offset + size, 1))
        count = min(count, _FULL_16)
        archive.write(_END.pack(b"PK\5\6", count, count, min(size, _FULL_32), min(offset, _FULL_32)))
