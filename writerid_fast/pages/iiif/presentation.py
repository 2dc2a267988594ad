"""The canvases of a manifest or collection, by the Presentation API 2 or 3. No image is fetched."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

from ...storage.identity import is_address
from ..errors import UnreadablePageError
from ..limits import MAX_JSON_BYTES, check_page_count
from ..named import MANIFEST, NamedFile, Place
from ..opening import open_source
from .documents import Json, addresses, each, fetch_json, id_of, objects, parse_json, type_of
from .image import service_address

MAX_MEMBERS, MAX_DEPTH, MAX_PAGES = 10_000, 10, 200_000  # Of a collection, with those that it holds.
_LONGEST_ADDRESS, _LONGEST_LABEL, _DEEPEST_CHOICE = 2000, 120, 4
_CROPPED = re.compile(r"/(pct:)?([\d.]+,){3}[\d.]+/[^/]+/!?[\d.]+/\w+\.\w+$")  # An Image API request for a region.
_IMAGE_SERVICE = re.compile(r"ImageService|iiif\.io/api/image|iiif/image-api|^level\d$")


class _PastLimitError(UnreadablePageError):
    """It ends the reading of the whole collection, where other faults cost one member."""


def list_canvases(source: str) -> list[NamedFile]:
    """For an address or an absolute path. A manifest that cannot be read is listed as one page with its problem."""
    try:
        return list(_Listing().of(source, {}, 0))
    except _PastLimitError as error:
        return [_failed(source, error)]


def load(source: str) -> tuple[Json, str]:
    """The document, and the place that its relative ids start from."""
    if is_address(source):
        return fetch_json(source, Connection="close")  # Another process may need both connections for the images.
    with open_source(source) as (file, start):
        text = start + file.read(MAX_JSON_BYTES)
    return parse_json(text), source


def members_of(collection: Json) -> list[Json]:
    """Its manifests and collections, in order."""
    listed = collection.get("items") or collection.get("members")
    return objects(listed) or objects(collection.get("collections")) + objects(collection.get("manifests"))


class _Listing:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._members = self._pages = 0

    def of(self, source: str, embedded: Json, depth: int) -> Iterator[NamedFile]:
        """An `embedded` collection lies in the file `source`, and needs no reading."""
        try:
            document, base = (embedded, source) if embedded else load(source)
            if type_of(document) == "Collection":
                yield from self._of_collection(document, base, depth)
                return
            canvases = _of_manifest(document, source, base, in_collection=depth > 0)
        except _PastLimitError:
            raise
        except UnreadablePageError as error:
            yield _failed(source, error)
            return
        self._pages += len(canvases)
        _require(self._pages, MAX_PAGES, "pages")
        yield from canvases

    def _of_collection(self, collection: Json, base: str, depth: int) -> Iterator[NamedFile]:
        _require(depth + 1, MAX_DEPTH, "levels")
        _require(total if isinstance(total := collection.get("total"), int) else 0, MAX_MEMBERS, "members")
        self._seen.add(base)
        while True:
            self._members += len(members := members_of(collection)) or 1
            _require(self._members, MAX_MEMBERS, "members")
            for member in members:
                if type_of(member) == "Collection" and members_of(member):
                    yield from self.of(base, member, depth + 1)
                    continue
                try:
                    source = _resolved(id_of(member), base)
                except UnreadablePageError as error:
                    yield _failed(base, error)
                    continue
                if self._is_new(source):
                    yield from self.of(source, {}, depth + 1)
            following = objects(collection.get("next") or (None if members else collection.get("first")))
            if not (following and self._is_new(source := _resolved(id_of(following[0]), base))):
                return
            collection, base = load(source)

    def _is_new(self, source: str) -> bool:
        is_new = source not in self._seen
        self._seen.add(source)
        return is_new


def _require(count: int, most: int, what: str) -> None:
    if count > most:
        raise _PastLimitError(f"the IIIF collection has more than the limit of {most:,} {what}; give a part of it")


def _failed(source: str, error: UnreadablePageError) -> NamedFile:
    name = _without_password(source) if is_address(source) else os.path.basename(source)
    return NamedFile(source, name, name, problem=error.cause)


def _of_manifest(manifest: Json, source: str, base: str, in_collection: bool) -> list[NamedFile]:
    if type_of(manifest) not in ("Manifest", "Canvas"):
        raise UnreadablePageError("it is no IIIF manifest or collection")
    # Further sequences are other orders of the same canvases.
    sequence = next(iter(objects(manifest.get("sequences"))), {})
    canvases = [manifest] if type_of(manifest) == "Canvas" else objects(sequence.get("canvases", manifest.get("items")))
    if not canvases:
        raise UnreadablePageError("the manifest has no canvases")
    check_page_count(len(canvases))
    title = _label(manifest) or "manifest"
    links = addresses([*each(manifest.get("homepage")), *each(manifest.get("related")), source, manifest])
    link = next((_without_password(link) for link in links if _is_plain(link)), None)
    container, found = f"{MANIFEST}{_without_password(source)}/{title}", []
    for position, (canvas, name) in enumerate(zip(canvases, _names(canvases), strict=True)):
        try:
            image, problem = _image_of(canvas, base), None
        except UnreadablePageError as error:
            image, problem = f"{container}/{name}", error.cause
        name = f"{title}/{name}" if in_collection else name
        found.append(NamedFile(image, name, name, Place(container, position, link), problem=problem))
    return found


def _names(canvases: list[Json]) -> list[str]:
    """Where labels repeat or are missing, the canvas's number tells them apart."""
    names = [_label(canvas) or str(number) for number, canvas in enumerate(canvases, start=1)]
    while max((uses := Counter(names)).values()) > 1:
        names = [f"{name} ({number})" if uses[name] > 1 else name for number, name in enumerate(names, start=1)]
    return names


def _label(resource: Json) -> str:
    """In its first language, and without the signs that have a meaning in a page's name."""
    label: Any = resource.get("label")
    while label and isinstance(label, list | dict):
        label = label[0] if isinstance(label, list) else label.get("@value") or next(iter(label.values()))
    text = str(label or "")[:_LONGEST_LABEL].encode(errors="replace").decode().replace("#", "no. ")
    text = " ".join(re.sub(r"[/\\]", "-", text).split())
    return text if text.strip(".") else ""


def _image_of(canvas: Json, base: str) -> str:
    """The first that fills the canvas, or else the first of all."""
    annotations = objects(canvas.get("images")) + [
        annotation for page in objects(canvas.get("items")) for annotation in objects(page.get("items"))
    ]
    annotations.sort(key=lambda annotation: "xywh=" in str(annotation.get("on") or annotation.get("target")))
    bodies = (
        body for annotation in annotations for body in objects(annotation.get("resource", annotation.get("body")))
    )
    for image, region in map(_chosen, bodies):
        if type_of(image) in ("Image", "") and (id_of(image) or image.get("service")):
            return _source_of(image, region, base)
    raise UnreadablePageError("the canvas has no image")


def _chosen(body: Json) -> tuple[Json, str]:
    """The default of a choice or the source of a part, and the Image API's region for that part."""
    region = "full"
    for _ in range(_DEEPEST_CHOICE):
        for selector in objects(body.get("selector")):
            given = str(selector.get("region") or selector.get("value")).removeprefix("xywh=")
            region = given if re.fullmatch(r"(pct:)?([\d.]{1,12},){3}[\d.]{1,12}", given) else region
        inner = [item for key in ("default", "item", "items", "full", "source") for item in objects(body.get(key))]
        body = next((item for item in inner if id_of(item) != "rdf:nil"), body)
    return body, region


def _source_of(image: Json, region: str, base: str) -> str:
    plain = _resolved(id_of(image), base) if id_of(image) else ""
    for service in objects(image.get("service")):
        kinds = [service.get(key) for key in ("type", "@type", "@context", "profile")]
        is_for_images = not any(kinds) or any(_IMAGE_SERVICE.search(str(kind)) for kind in kinds)
        serves = is_for_images and id_of(service) and not _CROPPED.search(plain)
        if serves and is_address(address := _resolved(id_of(service), base)):
            return service_address(address, region, plain if is_address(plain) else "")
    if not plain:
        raise UnreadablePageError("the canvas has no image")
    return plain


def _resolved(reference: str, base: str) -> str:
    """An http or https address, or for a manifest in a file, a path within that file's folder."""
    if not _is_plain(reference):
        raise UnreadablePageError(
            f"it names an address of over {_LONGEST_ADDRESS:,} characters, or with unprintable ones"
        )
    with suppress(ValueError, OSError):
        if is_address(address := urljoin(base if is_address(base) else "", reference)):
            return address.partition("#")[0]
        if not is_address(base) and reference and not re.match(r"[a-zA-Z][\w+.-]*:|[/\\]{2}", unquote(reference)):
            folder = os.path.dirname(base)
            path = os.path.normpath(os.path.join(folder, unquote(reference)))
            if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
                return path
    raise UnreadablePageError(f"{reference!r} is neither an http or https address nor in the manifest's own folder")


def _is_plain(address: str) -> bool:
    return len(address) <= _LONGEST_ADDRESS and address.isprintable()


def _without_password(address: str) -> str:
    return re.sub(r"(?<=://)[^/?#]*@", "", address, count=1)
