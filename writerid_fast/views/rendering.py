"""The templates of the reports and of the review page. Every value that enters one is escaped."""

import re

import jinja2

from ..ranking.wording import in_words, percent
from ..storage.identity import is_address

MOST_TEXT_BYTES = 240
# Control characters, halves of surrogate pairs, and the marks that reverse the text that follows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def plain(text: str | None) -> str:
    """A user's text with its hidden characters spelt out, and cut in the middle if it is very long."""
    encoded = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text or "").encode()
    if len(encoded) > MOST_TEXT_BYTES:
        encoded = encoded[: MOST_TEXT_BYTES // 2] + "…".encode() + encoded[-MOST_TEXT_BYTES // 2 :]
    return encoded.decode(errors="ignore")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(plain=plain, counted=counted, in_words=in_words, percent=percent)
# A link comes from a library's manifest, which could name a script or a local file.
_TEMPLATES.tests.update(web_address=is_address)


def render(template: str, **values: object) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode(errors="backslashreplace")
