"""A file or canvas that has been found, before it is opened."""

from typing import NamedTuple

MANIFEST = "iiif:"  # How the container of a canvas begins. The manifest's place and its label follow.


class Place(NamedTuple):
    """What a manifest or an export says of a page: its document, its place in that, and the library's page for it."""

    container: str | None = None
    position: int | None = None
    link: str | None = None


UNPLACED = Place()


class NamedFile(NamedTuple):
    """`path` is absolute and may lead into an archive, or is an image's address.

    No other file of the run has its `name`. `own_name` is the path below the folder that was given, and `layout` that
    of its ALTO or PAGE file. With a `problem`, it is known already that it cannot be read.
    """

    path: str
    name: str
    own_name: str
    place: Place = UNPLACED
    layout: str | None = None
    problem: str | None = None


def naming_path(path: str, own_name: str, container: str | None) -> str:
    """The path that a page's name is the end of. A canvas counts as a file in its manifest's folder."""
    if container and container.startswith(MANIFEST):
        return f"{container}/{own_name.rpartition('/')[2]}"
    return path
