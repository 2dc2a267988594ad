"""Writes each line's hand into a copy of an ALTO or PAGE file."""

import os
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from lxml import etree

from ..storage.atomic import replacing
from .layout import line_elements, parse

_HAND = "hand"
_EARLIER = re.compile(rf"\s*\b{_HAND}\s*\{{[^}}]*\}}")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_hands(layout: str | os.PathLike[str], hands: Mapping[str, str], output: str | os.PathLike[str]) -> None:
    """`hands` goes by the ids of `read_lines`. They replace any earlier ones, and all else stays as it is.

    In ALTO a line refers to an `OtherTag` of the type "hand". In PAGE its `custom` gains `hand {name:...;}`.
    """
    if Path(output).exists() and Path(layout).exists() and os.path.samefile(layout, output):
        raise ValueError(f"{output} is the XML that was read; the hands go into a copy, in another folder")
    root = parse(layout)
    lines = [(line, NOT_IN_XML.sub("\ufffd", hands.get(name, ""))) for name, line in line_elements(root)]
    if etree.QName(root).localname == "alto":
        _tag_alto(root, lines)
    else:
        _tag_page(lines)
    with replacing(output) as unfinished:
        unfinished.write_bytes(etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True))


def _tag_alto(root: etree._Element, lines: list[tuple[etree._Element, str]]) -> None:
    namespace = etree.QName(root).namespace
    if (tags := root.find("{*}Tags")) is None:
        before = root.findall("{*}Description") + root.findall("{*}Styles")
        root.insert(max(map(root.index, before), default=-1) + 1, tags := etree.Element(etree.QName(namespace, "Tags")))
    earlier = {tag.get("ID"): tag for tag in tags if tag.get("TYPE") == _HAND}
    for tag in earlier.values():
        tags.remove(tag)
    taken = set(root.xpath("//@ID"))
    free = (name for number in count(1) if (name := f"{_HAND}{number}") not in taken)
    ids = {hand: next(free) for hand in dict.fromkeys(hand for _, hand in lines if hand)}
    for hand, name in ids.items():
        etree.SubElement(tags, etree.QName(namespace, "OtherTag"), ID=name, TYPE=_HAND, LABEL=hand)
    for line, hand in lines:
        kept = [name for name in line.get("TAGREFS", "").split() if name not in earlier]
        _set(line, "TAGREFS", " ".join([*kept, ids.get(hand, "")]))


def _tag_page(lines: list[tuple[etree._Element, str]]) -> None:
    for line, hand in lines:
        name = re.sub(r"[\\{};:]", lambda sign: f"\\u{ord(sign[0]):04x}", hand)  # As Transkribus escapes them.
        _set(line, "custom", _EARLIER.sub("", line.get("custom", "")) + f" {_HAND} {{name:{name};}}" * bool(hand))


def _set(line: etree._Element, attribute: str, value: str) -> None:
    if value.strip():
        line.set(attribute, value.strip())
    else:
        line.attrib.pop(attribute, None)
