"""The lines of a page as ALTO (2 to 4) or PAGE (2013 to 2019) XML gives them, and which of them are the main text."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from lxml import etree

from ..storage.identity import Stamp, stamp_of
from .errors import UnreadablePageError
from .limits import MAX_SIDE, MAX_XML_BYTES, MAX_XML_PARTS
from .opening import open_source

Kind = Literal["main", "margin", "interlinear", "other"]
_MOST_PIECES_BEFORE_ROOT = 16
_SEPARATORS = str.maketrans(",()", "   ")
MAX_LINES, MAX_GLOSSES, MAX_CORNERS, MAX_CORNERS_A_LINE = 20_000, 500, 300_000, 5_000
_SAFE = {"resolve_entities": False, "no_network": True, "load_dtd": False}
_MOST_DISTORTION = 1.2  # Beyond it, the XML describes another crop or a turned copy of the image.
_STRUCTURE = re.compile(r"structure\s*\{[^}]{0,200}?type:([^;}]*)")

# By SegmOnto's types, and PAGE's own. Any other zone that has lines counts as text.
_MARGINS = {"margintextzone", "marginalia"}
_NOT_TEXT = {
    *("damagezone", "decorationzone", "digitizationartefactzone", "dropcapitalzone", "graphiczone", "musiczone"),
    *("numberingzone", "quiremarkszone", "runningtitlezone", "sealzone", "stampzone", "dropcapitalline", "musicline"),
    *("catch-word", "drop-capital", "page-number", "signature-mark"),
}


class Line(NamedTuple):
    """`polygon` is float32 (n, 2), as x and y in the image's pixels. `zone` is the id of the block that holds it."""

    id: str
    polygon: np.ndarray
    kind: Kind
    zone: str


def read_lines(path: str | os.PathLike[str], frame: int, shape: tuple[int, ...]) -> list[Line]:
    """In the file's order, for an image of that shape. If there are any, some are of the kind "main"."""
    return list(_read_lines(os.fspath(path), stamp_of(path), frame, shape))


@lru_cache(maxsize=8)  # The main text and the glosses are asked for in turn. The stamp is part of the key.
def _read_lines(path: str, stamp: Stamp, frame: int, shape: tuple[int, ...]) -> list[Line]:
    root = parse(path)
    try:
        return _lines(root, frame, shape)
    except ValueError as error:
        raise UnreadablePageError(f"{path}: {error}") from error


def parse(path: str | os.PathLike[str]) -> etree._Element:
    """No entity is expanded, and nothing else is read."""
    try:
        with open_source(path) as (file, start):
            text = start + file.read(MAX_XML_BYTES)
        if len(text) > MAX_XML_BYTES:
            raise UnreadablePageError(f"it is larger than the limit of {MAX_XML_BYTES // 10**6} MB for XML")
        if text.count(b"<") + text.count(b"=") + text.count(b"&") > MAX_XML_PARTS:
            raise UnreadablePageError(f"it has more than the limit of {MAX_XML_PARTS:,} tags and attributes")
        root = etree.fromstring(text, etree.XMLParser(**_SAFE))
        if (declarations := root.getroottree().docinfo.internalDTD) is not None and declarations.entities():
            raise UnreadablePageError("it declares entities, which are not expanded")  # Attributes would be.
        return root
    except etree.XMLSyntaxError as error:
        raise UnreadablePageError(f"{path}: the XML is broken ({error.msg})") from error
    except UnreadablePageError as error:
        raise UnreadablePageError(f"{path}: {error.cause}") from error


def may_be_layout(path: str) -> bool:
    """False only for XML of another kind, such as a catalogue's record. A broken file is reported when it is read."""
    parser = etree.XMLPullParser(["start"], **_SAFE)
    with suppress(UnreadablePageError), open_source(path) as (file, start):
        parser.feed(start)
        for _ in range(_MOST_PIECES_BEFORE_ROOT):
            for _event, root in parser.read_events():
                return etree.QName(root).localname in ("alto", "PcGts")
            parser.feed(file.read(len(start)))
    return True


def image_name(root: etree._Element) -> str | None:
    """The name of the image's file, without the folders, which are those of another computer."""
    names = root.xpath("//*[local-name()='fileName']/text() | //*[local-name()='Page']/@imageFilename")
    return re.split(r"[/\\]", names[0].strip())[-1] if names else None


def line_elements(root: etree._Element) -> Iterator[tuple[str, etree._Element]]:
    """Each line under its id. One that has none gets its place in the file."""
    for number, line in enumerate(root.iter("{*}TextLine"), start=1):
        yield line.get("ID") or line.get("id") or f"line {number}", line


def _lines(root: etree._Element, frame: int, shape: tuple[int, ...]) -> list[Line]:
    pages = root.findall(".//{*}Page")
    if frame >= len(pages):
        return []
    page, labels = pages[frame], {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/*")}
    _require(sum(1 for _ in root.iter("{*}TextLine")), MAX_LINES, "lines")
    zones: dict[etree._Element, tuple[str, set[str]]] = {}
    found = []
    for name, line in line_elements(root):
        if (len(pages) == 1 or page in line.iterancestors()) and len(polygon := _polygon(line)) > 2:
            if (block := line.getparent()) not in zones:
                types = set().union(*(_types(each, labels) for each in line.iterancestors()))
                zones[block] = block.get("ID") or block.get("id") or f"zone {len(zones) + 1}", types
            zone, types = zones[block]
            found.append(Line(name, polygon, _kind(types | _types(line, labels)), zone))
    _require(sum(len(line.polygon) for line in found), MAX_CORNERS, "corners")
    _require(len({line.zone for line in found if line.kind == "margin"}), MAX_GLOSSES, "zones in a page's margins")
    if not found:
        return []
    if any("mainzone" in types for _, types in zones.values()):
        main = {zone for zone, types in zones.values() if "mainzone" in types}
        found = [
            each._replace(kind="other") if each.kind == "main" and each.zone not in main else each for each in found
        ]
    if all(line.kind != "main" for line in found):
        found = [line._replace(kind="main") for line in found]
    scale = _scale(page, shape)
    return [line._replace(polygon=line.polygon * scale) for line in found]


def _require(count: int, most: int, what: str) -> None:
    if count > most:
        raise ValueError(f"it has more than the limit of {most:,} {what}")


def _kind(types: set[str]) -> Kind:
    if types & _NOT_TEXT:
        return "other"
    return "margin" if types & _MARGINS else "interlinear" if "interlinearline" in types else "main"


def _types(element: etree._Element, labels: dict[str, str]) -> set[str]:
    """Without SegmOnto's subtypes and numbers, as in `MainZone:column#2`."""
    given = [labels.get(tag, "") for tag in element.get("TAGREFS", "").split()]
    given += [element.get("type", ""), element.get("TYPE", ""), *_STRUCTURE.findall(element.get("custom", ""))]
    return {re.split("[:#]", each)[0].strip().lower() for each in given if each}


def _polygon(line: etree._Element) -> np.ndarray:
    """A line without an outline has its box."""
    for outline in line.iterchildren("{*}Coords", "{*}Shape"):
        if text := outline.get("points") or "".join(part.get("POINTS", "") for part in outline.iter("{*}Polygon")):
            return points_in(text)
    if not all(box := [line.get(key) for key in ("HPOS", "VPOS", "WIDTH", "HEIGHT")]):
        return np.empty((0, 2), np.float32)
    corner, size = _numbers(box).reshape(2, 2)
    return corner + size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)


def points_in(text: str) -> np.ndarray:
    """The float32 (n, 2) of an outline or a baseline, in the file's coordinates."""
    texts = text.translate(_SEPARATORS).split(maxsplit=2 * MAX_CORNERS_A_LINE + 2)
    _require(len(texts) // 2, MAX_CORNERS_A_LINE, "corners in a line")
    numbers = _numbers(texts)
    return numbers[: len(numbers) // 2 * 2].reshape(-1, 2)


def _numbers(texts: list[str]) -> np.ndarray:
    try:
        numbers = np.array(list(map(float, texts)))
    except ValueError as error:
        raise ValueError(f"a coordinate is no number ({str(error)[:100]})") from None
    if not (abs(numbers) <= MAX_SIDE).all():
        raise ValueError(f"a coordinate is beyond the limit of {MAX_SIDE:,}")
    return numbers.astype(np.float32)


def _scale(page: etree._Element, shape: tuple[int, ...]) -> np.ndarray:
    """From the file's coordinates, in whatever unit, to the image's pixels."""
    size = _numbers([page.get(side.upper()) or page.get(f"image{side}") or "0" for side in ("Width", "Height")])
    if size.min() < 1:
        if (unit := page.getroottree().findtext(".//{*}MeasurementUnit", "pixel").strip()) != "pixel":
            raise ValueError(f"it measures in {unit} and does not give the page's size")
        return np.ones(2, np.float32)
    scale = np.array(shape[::-1], np.float32) / size
    if scale.max() > _MOST_DISTORTION * scale.min():
        raise ValueError(f"it describes a page of {size[0]:g} x {size[1]:g}, but the image is {shape[1]} x {shape[0]}")
    return scale
