"""The headers by which a table's columns are known."""

import re


def _title(words: str, endings: str) -> re.Pattern[str]:
    return re.compile(f"({words})[ _-]?({endings})?", re.IGNORECASE)


FILE = _title("file|image|path", "name|path|file|id")
PAGE = _title("page|name", "name|path|file|id")
WRITER = _title("writer|scribe|hand", "id|name")
CLASS = _title("label|class", "id|name|type")
SCRIPT = _title("script", r"id|name|type|type_icdar\d+")
DOCUMENT = _title("document|manuscript|shelfmark|book", "id|name")
LABEL = re.compile("|".join(title.pattern for title in (WRITER, CLASS, SCRIPT)), re.IGNORECASE)
