"""A collection's groups as files for other programs: a graph for Gephi, and a table for a spreadsheet."""

import os
from collections.abc import Iterator, Sequence

from lxml import etree

from ..collection import Collection, Group
from ..pages.tagging import NOT_IN_XML
from ..storage.atomic import replacing
from ..storage.spreadsheet import write_csv

COLUMNS = "group", "page", "writer", "document", "probability"
LEAST_LINK = 0.25
_GRAPHML = "http://graphml.graphdrawing.org/xmlns"
_KINDS = {"group": "int", "label": "string", "writer": "string", "document": "string", "probability": "double"}


def rows_of(collection: Collection, groups: Sequence[Group]) -> Iterator[tuple[int, str, str | None, str, float]]:
    """The `COLUMNS` for each page, group by group."""
    pages = {page.name: page for page in collection.pages}
    for number, group in enumerate(groups, start=1):
        for name, probability in zip(group.pages, group.probabilities, strict=True):
            yield number, name, pages[name].writer, pages[name].document, round(probability, 4)


def write_table(path: str | os.PathLike[str], collection: Collection) -> None:
    """The probability of one hand for every two pages, with a row and a column for each, in reading order."""
    names, probabilities = collection.same_hand_table()
    rows = ([name, *row.astype(float).round(4).tolist()] for name, row in zip(names, probabilities, strict=True))
    with replacing(path) as unfinished, unfinished.open("w", encoding="utf-8-sig", newline="") as file:
        write_csv(file, [["page", *names]])
        write_csv(file, rows)


def write_graph(path: str | os.PathLike[str], collection: Collection, groups: Sequence[Group]) -> None:
    """GraphML. Each page is linked to its nearest others, weighted by the probability of one hand."""
    root = etree.Element("graphml", nsmap={None: _GRAPHML})
    for name, kind in (_KINDS | {"weight": "double"}).items():
        owner = "edge" if name == "weight" else "node"
        etree.SubElement(root, "key", {"id": name, "for": owner, "attr.name": name, "attr.type": kind})
    graph, ids = etree.SubElement(root, "graph", edgedefault="undirected"), dict[str, str]()
    for row in rows_of(collection, groups):
        ids[row[1]] = f"n{len(ids)}"
        _with_data(etree.SubElement(graph, "node", id=ids[row[1]]), dict(zip(_KINDS, row, strict=True)))
    for first, second, probability in collection.links():
        if probability >= LEAST_LINK and {first, second} <= ids.keys():
            edge = etree.SubElement(graph, "edge", source=ids[first], target=ids[second])
            _with_data(edge, {"weight": round(probability, 4)})
    with replacing(path) as unfinished:
        unfinished.write_bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True))


def _with_data(element: etree._Element, values: dict[str, object]) -> None:
    for key, value in values.items():
        if value is not None:
            etree.SubElement(element, "data", key=key).text = NOT_IN_XML.sub("\ufffd", str(value))
