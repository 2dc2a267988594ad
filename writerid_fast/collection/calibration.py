"""The weights that turn scores into probabilities. `python -m benchmarks.collection --calibrate` fits them."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_name("calibration.json")


@dataclass(frozen=True)
class Calibration:
    """It holds for the model whose fingerprint is `model`."""

    model: str
    new_page: list[float]
    """Weights of `identify.writer_evidence`, for a query from outside the collection."""
    stored_page: list[float]
    """The same for one of its pages."""
    half_trust_strokes: float
    """The amount of writing at which evidence counts half."""
    same_hand_level: float
    """The `level` of `grouping.same_hand` that groups pages best."""

    @staticmethod
    @cache
    def bundled() -> "Calibration":
        return Calibration(**json.loads(FILE.read_text()))

    def save(self, path: Path = FILE) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")
