"""How much writing a piece holds."""

from .. import kernels
from . import Writing


def strokes_in(writing: Writing) -> float:
    """The length of all upright strokes in units of their spacing, which does not depend on the scan's size."""
    spacing = kernels.stroke_spacing(writing.binary)
    return spacing.gaps / spacing.pixels if spacing.gaps else 0.0
