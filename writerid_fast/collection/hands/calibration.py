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
    def bundled(model: str | None = None) -> "Calibration":
        """That of the model with this fingerprint, if it was ever the bundled one, and otherwise the present one's."""
        return next((stored for stored in _stored() if stored.model == model), _stored()[0])

    def save(self, path: Path = FILE) -> None:
        """As the present one. Those of earlier models stay, since collections keep their models."""
        others = [stored for stored in _stored() if stored.model != self.model]
        path.write_text(json.dumps([asdict(each) for each in (self, *others)], indent=2) + "\n")


@cache
def _stored() -> list[Calibration]:
    return [Calibration(**fields) for fields in json.loads(FILE.read_text())]
