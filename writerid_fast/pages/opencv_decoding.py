"""OpenCV's decoders, for the plain files on which they give Pillow's pixels sooner.

Pillow holds the GIL throughout a JPEG 2000 image, which stops every other thread, and retakes it for each small chunk
of a PNG.
"""

import re
import struct
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

_PNG_TAIL = 1 << 16
_PNG_ORIENTATION = re.compile(rb"eXIf|type exif|adobe\.xmp")
_PNG_END = b"IEND\xae\x42\x60\x82"
_CODESTREAM, _CODESTREAM_END = b"jp2c\xff\x4f\xff\x51", b"\xff\xd9"
_EIGHT_BITS_UNSAMPLED = b"\7\1\1"
_COLOUR_SPACES = {"L": 17, "RGB": 16}
_NAMED, _PROFILED = 1, 2


def decode(image: Image.Image, file: BinaryIO) -> np.ndarray | None:
    """Upright grey or BGR pixels. None leaves the image to Pillow, which also tells why a damaged one is so."""
    is_png = image.format == "PNG" and image.mode == "L" and image.info.keys() <= {"dpi", "aspect", "gamma", "srgb"}
    if not is_png and not (image.format == "JPEG2000" and image.mode in _COLOUR_SPACES):
        return None
    data = bytearray(file.seek(0, 2))
    file.seek(0)
    file.readinto(data)  # type: ignore[attr-defined]
    if is_png:
        is_plain = data.endswith(_PNG_END) and not _PNG_ORIENTATION.search(data[-_PNG_TAIL:])
    else:
        is_plain = data.endswith(_CODESTREAM_END) and _prepare_jp2(data, image.mode)
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if is_plain else None


def _prepare_jp2(data: bytearray, mode: str) -> bool:
    """Whether its components are just the grey or RGB bytes. A profile, which both decoders ignore, is taken out."""
    codestream = data.find(_CODESTREAM)
    colour = data.find(b"colr", 0, codestream) - 4
    if min(codestream, colour) < 0 or re.search(b"pclr|cdef", data[:codestream]):
        return False
    sizes = data[codestream + len(_CODESTREAM) : codestream + 64]
    origin, components = sizes[12:20], sizes[38 : int.from_bytes(sizes[:2])]
    if any(origin) or components != _EIGHT_BITS_UNSAMPLED * len(mode):
        return False
    length, method, space = struct.unpack_from(">I4xB2xI", data, colour)
    named = struct.pack(">I4sB2xI", 15, b"colr", _NAMED, _COLOUR_SPACES[mode])
    if method == _PROFILED and length >= len(named) + 8:  # OpenCV would print a warning for each such file.
        data[colour : colour + len(named) + 8] = named + struct.pack(">I4s", length - len(named), b"free")
        return True
    return (method, space) == (_NAMED, _COLOUR_SPACES[mode])
