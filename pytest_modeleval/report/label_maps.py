"""Small label maps as PNG pictures inside the page."""

import struct
import zlib
from base64 import b64encode
from typing import Any

from pytest_modeleval.core.figures import LabelMaps
from pytest_modeleval.report.phrases import clipped

# By colour index: the classes from the largest down, then `OTHER` and `IGNORED`.
_COLOURS = [
    *("2b323d", "f0a030", "56b4e9", "1a9c7c", "f0e442", "1f62d0", "d5401e", "cc79a7", "8fd694", "7d4bb5"),
    *("9aa1ab", "ffffff"),
]


def gallery(figure: LabelMaps) -> dict[str, Any]:
    names = dict(enumerate(figure.classes)) | {LabelMaps.OTHER: "other classes", LabelMaps.IGNORED: "ignored"}
    used = {index for image in figure.images for own in image.maps for index in set(own.colours)}
    return {
        "title": figure.title,
        "legend": [(_COLOURS[index], clipped(names[index])) for index in sorted(used)],
        "images": [
            (clipped(image.id, 200), [(own.caption, _png(own.colours, image.width)) for own in image.maps])
            for image in figure.images
        ],
    }


def _png(colours: bytes, width: int) -> str:
    """In base64. Pillow is an extra, which maps in npy files or in memory do without."""
    rows = b"".join(b"\0" + colours[start : start + width] for start in range(0, len(colours), width))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, len(colours) // width, 8, 3, 0, 0, 0),
        b"PLTE" + bytes.fromhex("".join(_COLOURS)),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(framed)).decode()
