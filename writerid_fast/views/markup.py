"""HTML as a tree. Strings enter it only as text or attribute values, which the serialiser escapes."""

import re
from xml.etree.ElementTree import Element, tostring

MOST_TEXT_BYTES = 240
# Control characters, halves of surrogate pairs, and the marks that reverse the text that follows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")

Child = Element | str | None


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """An element. In attributes' names `class_` stands for class and `a_b` for a-b; None is left out."""
    given = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items() if value is not None}
    element = Element(name, given)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def plain(text: str | None) -> str:
    """A user's text with its hidden characters spelt out, and cut in the middle if it is very long."""
    encoded = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text or "").encode()
    if len(encoded) > MOST_TEXT_BYTES:
        encoded = encoded[: MOST_TEXT_BYTES // 2] + "…".encode() + encoded[-MOST_TEXT_BYTES // 2 :]
    return encoded.decode(errors="ignore")


def serialised(element: Element) -> bytes:
    return tostring(element, encoding="unicode", method="html").encode()
