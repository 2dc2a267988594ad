"""Asks an Image API service (1.1, 2 or 3) for the least size that it allows and that the model needs."""

import math
import threading
from collections.abc import Iterator
from typing import BinaryIO

from ..errors import RefusedError, UnreadablePageError
from ..limits import MAX_DOWNLOAD_BYTES, MAX_SIDE
from .documents import Json, each, fetch_json, objects, type_of

PIXELS_NEEDED = 6_000_000  # Half of it does for a page, and a canvas may show two.
_INFO = "/info.json#"


def service_address(service: str, region: str, plain: str) -> str:
    """One string for all that fetching an image takes. The `plain` address serves where the service refuses."""
    return f"{service.removesuffix('/info.json').rstrip('/')}{_INFO}{region} {plain}".rstrip()


def download_image(address: str, file: BinaryIO, stop: threading.Event | None) -> None:
    """Only a refusal leads to the next choice, so that a passing fault cannot leave a page in a poor size."""
    from .http import download

    service, has_service, rest = address.partition(_INFO)
    region, _, plain = rest.partition(" ")
    choices, refusals = [], []
    if has_service:
        try:
            info, _ = fetch_json(f"{service}/info.json", stop)
            choices = [f"{service}/{request}" for request in requests_for(info, region)]
        except RefusedError as error:
            refusals.append(error)
    if region in ("full", ""):
        choices.append(plain if has_service else address)
    for choice in filter(None, dict.fromkeys(choices)):
        try:
            download(choice, file, MAX_DOWNLOAD_BYTES, stop)
            return
        except RefusedError as error:
            refusals.append(error)
    raise UnreadablePageError(refusals[0].cause)


def requests_for(info: Json, region: str = "full") -> Iterator[str]:
    """What may follow the service's address, the best first."""
    about = str([info.get(key) for key in ("@context", "profile")])
    is_third = "/image/3" in about or type_of(info) == "ImageService3"
    quality, whole = (
        "native" if "image-api" in about or "/image/1" in about else "default",
        "max" if is_third else "full",
    )
    for size in _sizes(info, whole) if region == "full" else [whole]:
        yield f"{region}/{size}/0/{quality}.jpg"


def _sizes(info: Json, whole: str) -> Iterator[str]:
    facts = {key: value for part in (*objects(info.get("profile")), info) for key, value in part.items()}
    width, height = _count(info, "width"), _count(info, "height")
    if not (width and height):
        yield whole
        return
    most_width = _count(facts, "maxWidth") or width
    most_height = _count(facts, "maxHeight") or _count(facts, "maxWidth") or height
    most_area = _count(facts, "maxArea", MAX_SIDE**2) or width * height
    allowed = min(width, most_width, most_height * width // height, math.isqrt(most_area * width // height))
    if allowed * -(-allowed * height // width) > most_area:  # The server may round the height up.
        allowed -= 1
    wanted = max(1, min(allowed, math.isqrt(PIXELS_NEEDED * width // height)))

    listed = sorted((_count(size, "width"), _count(size, "height")) for size in objects(info.get("sizes")))
    large = [size for size in listed if size[0] >= wanted]
    profile, features = str(info.get("profile")), each(facts.get("supports")) + each(facts.get("extraFeatures"))
    if "level1" in profile or "level2" in profile or "sizeByW" in features:
        yield whole if wanted == width else f"{wanted},"
    if not large and (allowed == width or whole == "max"):
        yield whole
    for across, down in large[:1] or listed[-1:]:
        yield f"{across},{down}"
        yield f"{across},"  # Folders of ready-made files often have only this spelling.
    yield whole


def _count(facts: Json, key: str, most: int = MAX_SIDE) -> int:
    """0 if it is missing or makes no sense."""
    text = str(facts.get(key)).partition(".")[0]
    return int(text) if text.isdecimal() and len(text) < 20 and int(text) <= most else 0
