"""IIIF's JSON, from an address or a file, and its fields in the spellings of every version."""

import io
import json
import threading
from typing import Any

from ...storage.identity import is_address
from ..errors import RefusedError
from ..limits import MAX_JSON_BYTES, MAX_JSON_PARTS

Json = dict[str, Any]


def fetch_json(address: str, stop: threading.Event | None = None, **headers: str) -> tuple[Json, str]:
    """The document, and its address after any redirects."""
    from .http import download

    address = download(address, text := io.BytesIO(), MAX_JSON_BYTES, stop, **headers)
    return parse_json(text.getvalue()), address


def parse_json(text: bytes) -> Json:
    if len(text) > MAX_JSON_BYTES:
        raise RefusedError(f"it is larger than the limit of {MAX_JSON_BYTES // 10**6} MB for JSON")
    if sum(map(text.count, (b",", b"[", b"{"))) > MAX_JSON_PARTS:
        raise RefusedError(f"it has more than the limit of {MAX_JSON_PARTS:,} values")
    if text.lstrip().startswith(b"<"):
        raise RefusedError("it is a web page, not IIIF's JSON; look on it for the address of the IIIF manifest")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"its JSON is broken ({error})") from error
    return document if isinstance(document, dict) else {}


def each(value: Any) -> list[Any]:
    """One value may stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def objects(value: Any) -> list[Json]:
    """An id alone may stand for an object."""
    return [{"id": item} if isinstance(item, str) else item for item in each(value) if isinstance(item, str | dict)]


def id_of(resource: Json) -> str:
    return str(resource.get("id") or resource.get("@id") or "").strip()


def type_of(resource: Json) -> str:
    """Without a prefix such as `sc:`."""
    return str(next(iter(each(resource.get("type") or resource.get("@type"))), "")).rpartition(":")[2]


def addresses(value: Any) -> list[str]:
    return list(filter(is_address, map(id_of, objects(value))))
