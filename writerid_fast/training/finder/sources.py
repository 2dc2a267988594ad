"""The real writing that scenes are made of: whole pages with their lines marked in ALTO, and binarised pages."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from lxml import etree

from ... import kernels
from ...pages import read_pages
from ...pages.layout import parse, points_in
from ...writing.pyramid import halved

# SegmOnto's zones whose lines are not the scribe's running hand.
_NOT_WRITTEN = ("Stamp", "Seal", "DropCapital", "DigitizationArtefact")
_DECORATED = ("Graphic", "Decoration", "DropCapital", "Stamp", "Seal", "Music")
_LEAST_GAPS = 200
_MOST_SPACING = 26  # Larger writing is halved, to save memory.


class Source(NamedTuple):
    """`spacing` is that of the strokes in `ink`, and `skew` the lines' rise in degrees, or NaN.

    `ink` is 255 on handwriting. A real page also has its `grey` pixels, and `lines`, which is 255 within its lines.
    """

    ink: np.ndarray
    spacing: float
    skew: float = np.nan
    grey: np.ndarray | None = None
    lines: np.ndarray | None = None
    decoration: np.ndarray = np.empty((0, 2))
    """Points (x, y) on ink in the zones of pictures and initials."""


def of_ink(ink: np.ndarray, skew: float = np.nan) -> Source | None:
    """None if there is too little to measure."""
    spacing = kernels.stroke_spacing(255 - ink)
    return Source(ink, spacing.pixels, skew) if spacing.gaps >= _LEAST_GAPS else None


def binarised_page(image: Path) -> Source | None:
    source = of_ink(255 - next(read_pages(image)))
    while source and source.spacing > _MOST_SPACING:
        source = Source(halved(source.ink), source.spacing / 2)
    return source


def annotated_page(image: Path, alto: Path) -> Source | None:
    grey, root = next(read_pages(image)), parse(alto)
    scale = grey.shape[1] / float(root.findall(".//{*}Page")[0].attrib["WIDTH"])
    kinds = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind(".//{*}OtherTag")}
    lines, zones, slopes = np.zeros_like(grey), np.zeros_like(grey), []
    for block in root.iterfind(".//{*}TextBlock"):
        if kinds.get(block.get("TAGREFS"), "").startswith(_DECORATED):
            _fill(zones, block, scale)
        for line in block.iterfind("{*}TextLine"):
            is_written = not any(kinds.get(part.get("TAGREFS"), "").startswith(_NOT_WRITTEN) for part in (block, line))
            if is_written:
                _fill(lines, line, scale)
                if len(baseline := points_in(line.get("BASELINE", "")).astype(float)) > 1:
                    run, fall = baseline[-1] - baseline[0]
                    slopes.append(-np.degrees(np.arctan2(fall, run)))
    if not slopes or abs(skew := float(np.median(slopes))) > 10:
        return None
    # Only the lines set the threshold, so that a black border cannot hide faint writing.
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8))
    darkness = cv2.divide(cv2.subtract(paper, grey), cv2.max(paper, 32), scale=255)  # type: ignore[call-overload]
    threshold, _ = cv2.threshold(darkness[lines > 0], 0, 255, cv2.THRESH_OTSU)
    source = of_ink((darkness > threshold) * lines, skew)
    decoration = np.argwhere(((darkness > threshold) & (zones > lines))[::8, ::8])[:, ::-1] * 8.0
    return source and source._replace(grey=grey, lines=lines, decoration=decoration)


def _fill(mask: np.ndarray, element: etree._Element, scale: float) -> None:
    polygon = element.find("{*}Shape/{*}Polygon")
    if polygon is not None and len(corners := points_in(polygon.get("POINTS", "")).astype(float)) > 2:
        cv2.fillPoly(mask, [np.rint(corners * scale).astype(np.int32)], (255,))
