"""Which ALTO or PAGE file describes which image."""

import logging
import os
from collections import defaultdict
from functools import cache
from pathlib import PurePath

from ..storage.archives import exists
from .errors import UnreadablePageError
from .layout import image_name, may_be_layout, parse
from .named import NamedFile
from .walking import is_folder, names_in, walk

logger = logging.getLogger(__name__)
Layout = bool | str | os.PathLike[str]
"""Whether to use the XML beside the images, or a folder or archive whose XML comes before that."""
SUFFIX = ".xml"
_FOLDERS = "alto", "page"


def with_layouts(files: list[NamedFile], layout: Layout) -> list[NamedFile]:
    """Says how many have one."""
    if layout is False:
        return [file._replace(layout=None) for file in files]
    elsewhere, found = {} if layout is True else _from_folder(files, os.path.abspath(layout)), []

    @cache
    def with_xml(folder: str) -> list[str]:
        """Listing a folder once spares looking for each image's XML in vain."""
        places = _folders_for(folder) if os.path.isabs(folder) else []
        return [place for place in places if any(name.endswith(SUFFIX) for name in names_in(place))]

    for file in files:
        xml = file.layout or elsewhere.get(file.path)
        if not (xml or file.problem) and (folders := with_xml(file.path.rpartition(os.sep)[0] + os.sep)):
            xml = _beside(file.path, folders)
        found.append(file._replace(layout=xml) if xml else file)
    if count := sum(file.layout is not None for file in found):
        logger.info("Using the lines in ALTO or PAGE files for %d of %d images", count, len(found))
    return found


def layout_beside(image: str) -> str | None:
    return _beside(image, _folders_for(os.path.dirname(image)))


def image_of(xml: str) -> NamedFile:
    """For XML that was given in place of its image. That must lie beside it, or beside its folder `alto` or `page`."""
    folder, own_name = os.path.split(xml)
    try:
        name = image_name(parse(xml))
    except UnreadablePageError as error:
        return NamedFile(xml, own_name, own_name, problem=error.cause)
    for place in [folder, os.path.dirname(folder)][: 1 + (os.path.basename(folder) in _FOLDERS)]:
        if name and exists(image := os.path.join(place, name)) and not (is_folder(image) or os.path.islink(image)):
            return NamedFile(image, name, name, layout=xml)
    cause = f"its image {name} does not lie beside it" if name else "it is no ALTO or PAGE file that names an image"
    return NamedFile(xml, own_name, own_name, problem=cause)


def _folders_for(folder: str) -> list[str]:
    return [folder, *filter(exists, (os.path.join(folder, name) for name in _FOLDERS))]


def _beside(image: str, folders: list[str]) -> str | None:
    name = os.path.splitext(os.path.basename(image))[0] + SUFFIX
    candidates = (os.path.join(folder, name) for folder in folders)
    return next((xml for xml in candidates if exists(xml) and may_be_layout(xml)), None)


def _from_folder(files: list[NamedFile], folder: str) -> dict[str, str]:
    """By the image's path. Where names repeat, the XML and the image that share the most folders belong together."""
    if not (exists(folder) and is_folder(folder)):
        raise FileNotFoundError(f"{folder}: no such folder of ALTO or PAGE files")
    candidates, claims = defaultdict(list), defaultdict(list)
    for found in walk(folder):
        if found.problem and found.path == folder:
            raise ValueError(f"{folder}: {found.problem}")
        if found.path.lower().endswith(SUFFIX):
            candidates[PurePath(found.path).stem].append(found.path)
    for file in files:
        stem = PurePath(file.path).stem if file.place.container is None else file.own_name.rpartition("/")[2]
        if fits := [(_shared_folders(file.path, xml), xml) for xml in candidates.get(stem, ()) if may_be_layout(xml)]:
            claims[_best(fits, file.path)].append((max(fits)[0], file.path))
    if not claims:
        raise ValueError(f"no ALTO or PAGE file in {folder} has the name of one of the images")
    return {_best(fits, xml): xml for xml, fits in claims.items()}


def _best(fits: list[tuple[int, str]], other: str) -> str:
    best = [path for shared, path in fits if shared == max(fits)[0]]
    if rivals := [path for path in best if _folders(path) != _folders(best[0])]:
        raise ValueError(f"{other} could belong to {best[0]} or to {rivals[0]}; give one book and its XML at a time")
    return best[0]


def _folders(path: str) -> list[str]:
    """From the innermost outwards."""
    return [part for part in PurePath(path).parts[-2::-1] if part not in _FOLDERS]


def _shared_folders(image: str, xml: str) -> int:
    return len(os.path.commonprefix([_folders(image), _folders(xml)]))
