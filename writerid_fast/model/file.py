"""A model as one safetensors file. docs/formats.md describes the layout."""

import hashlib
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..encoding.encoders import ENCODERS
from ..estimators.soft_whitening import SoftWhitening
from ..ranking.same_hand import Calibration
from ..recipes import Recipe
from ..recipes.stages import ENCODING_FIELDS
from ..storage.tensor_file import TensorFormat, canonical_json

ENCODING_VERSION = 1  # Rises whenever a change to the code makes the same model give other vectors.
FORMAT = TensorFormat("model", "writerid-fast", newest=3)
_NETWORK = "network."
MOST_NEGATIVES = 4096  # Preparing the exemplar SVMs takes the square of their number in memory.
# The fields that earlier formats lack, with the values that their models have.
_EARLIER: dict[str, object] = {
    "keypoints": "r-sift",
    "patches": "binary",
    "descriptor": "resnet",
    "zernike_radius": 8,
    "targets": "clusters",
    "min_class_size": 100,
    "encoder": "vlad",
    "exemplar_svm": False,
    "svm_c": None,
    "declutter": False,
    "finder": False,
}
# The noise of the bundled models whose files do not hold it, by the start of their fingerprints. That of the two older
# ones was measured between the pages of training books, since their halves of a page agree much better than those.
_KNOWN_NOISE = {"b25f9abef405744c": 0.2867, "73e212e4ab44e2fc": 0.65, "ebf036063ac95eda": 0.66}


@dataclass(frozen=True, eq=False)
class Contents:
    """Everything that training learns, on the host."""

    recipe: Recipe
    network_weights: dict[str, np.ndarray]
    codebooks: np.ndarray
    mean: np.ndarray
    components: np.ndarray
    negatives: np.ndarray | None = None
    chance: tuple[float, float] | None = None
    """The noise and the baseline of a `Calibration`. They change no vector, so the fingerprint leaves them out."""

    def __post_init__(self) -> None:
        if self.chance is not None and not (len(self.chance) == 2 and all(0 <= part < 1e3 for part in self.chance)):
            raise ValueError(f"the calibration must be two small numbers, not {self.chance}")
        if self.codebooks.ndim != 3 or not self.codebooks.size:
            raise ValueError(f"codebooks must have a shape (books, clusters, columns), not {self.codebooks.shape}")
        width = ENCODERS[self.recipe.encoder].width(self.codebooks.shape)
        if self.mean.shape != (width,) or self.components.shape[1:] != (width,):
            raise ValueError(
                f"codebooks of shape {self.codebooks.shape} need a mean ({width},) and components (n, {width}), "
                f"not {self.mean.shape} and {self.components.shape}"
            )
        if (self.recipe.whitening == "none") != (not self.components.size):
            raise ValueError(
                f"components must be empty just if whitening is 'none', but it is {self.recipe.whitening!r} "
                f"and their shape is {self.components.shape}"
            )
        self._check_negatives(len(self.components) if self.recipe.whitening == "project" else width)
        for name, array in self._named().items():
            if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
                raise ValueError(f"{name} holds NaN, infinity or other values that are not real numbers")

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays as the file holds them."""
        return self._named() | {"whitening.components": _halved_if_exact(np.asarray(self.components, order="C"))}

    def calibration(self, fingerprint: str) -> Calibration | None:
        """None for a model of an earlier release that was never the bundled one."""
        if self.chance is not None:
            return self.calibration_with(*self.chance)
        return self.calibration_with(noise) if (noise := _KNOWN_NOISE.get(fingerprint[:16])) else None

    def calibration_with(self, noise: float, baseline: float = 0.0) -> Calibration:
        if self.recipe.whitening != "shrink" or self.negatives is not None:
            return Calibration(noise, baseline)
        return Calibration(noise, baseline, SoftWhitening(self.mean, self.components), len(self.codebooks))

    def fingerprint(self) -> str:
        """A hash of what decides the vectors: the arrays, and the settings and version of the encoding steps."""
        # A field that came later counts only where it is used, so that earlier models keep their fingerprints.
        used = [setting for setting in asdict(self.recipe).items() if setting not in _EARLIER.items()]
        settings = {name: value for name, value in used if name in ENCODING_FIELDS}
        return digest(f"encoding {ENCODING_VERSION} {canonical_json(settings)}", self.arrays)

    def _named(self) -> dict[str, np.ndarray]:
        arrays = {_NETWORK + name: weight for name, weight in self.network_weights.items()}
        arrays |= {"vlad.codebooks": self.codebooks, "whitening.mean": self.mean}
        arrays |= {"whitening.components": self.components}
        if self.negatives is not None:
            arrays["exemplars.negatives"] = self.negatives
        return {name: np.asarray(arrays[name], order="C") for name in sorted(arrays)}

    def _check_negatives(self, dimensions: int) -> None:
        if self.negatives is None:
            if self.recipe.exemplar_svm:
                raise ValueError("exemplar SVMs need negatives")
        elif self.recipe.svm_c is None:
            raise ValueError("negatives need a recipe with exemplar_svm and svm_c")
        elif self.negatives.shape[1:] != (dimensions,) or not 1 <= len(self.negatives) <= MOST_NEGATIVES:
            raise ValueError(
                f"negatives must have shape (1 to {MOST_NEGATIVES}, {dimensions}), not {self.negatives.shape}"
            )


def _halved_if_exact(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        for part in (array[:1], array):  # The first row spares most arrays the slow conversion.
            halved = part.astype(np.float16)
            if not (halved == part).all():
                return array
    return halved


def write(contents: Contents, path: str | os.PathLike[str]) -> None:
    """In format 2 if that can hold the model, so that release 0.2 opens it."""
    settings = asdict(contents.recipe)
    metadata: dict[str, Any] = {"format_version": 3, "recipe": settings}
    if not contents.recipe.finder and contents.recipe.descriptor != "dense":
        metadata["format_version"] = 2
        del settings["finder"]
    if contents.chance is not None:  # Earlier releases pass over it.
        metadata["calibration"] = contents.chance
    metadata["sha256"] = digest(canonical_json(metadata), contents.arrays)
    FORMAT.write(path, metadata, contents.arrays)


def read(path: str | os.PathLike[str]) -> Contents:
    metadata, arrays = FORMAT.read(path)
    with FORMAT.blaming(path):
        _require_intact(metadata, arrays)
        components = arrays["whitening.components"]
        return Contents(
            Recipe.from_dict(_EARLIER | metadata["recipe"]),
            {name.removeprefix(_NETWORK): array for name, array in arrays.items() if name.startswith(_NETWORK)},
            arrays["vlad.codebooks"],
            arrays["whitening.mean"],
            components.astype(np.float32) if components.dtype == np.float16 else components,  # quicker to check
            arrays.get("exemplars.negatives"),
            tuple(metadata["calibration"]) if "calibration" in metadata else None,
        )


def has_older_default_recipe(path: str | os.PathLike[str]) -> bool:
    """Whether the file holds a model of the default recipe of an earlier release. One that cannot be read does not."""
    with suppress(OSError, ValueError), FORMAT.opened(path) as (metadata, _):
        return metadata["recipe"]["name"] == "default" and metadata["format_version"] < 3
    return False


def _require_intact(metadata: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    if metadata.keys() == {"format_version", "recipe"} and metadata["format_version"] == 1:
        return  # The first release wrote no checksum.
    stated = {name: value for name, value in metadata.items() if name != "sha256"}
    if metadata.get("sha256") != digest(canonical_json(stated), arrays):
        raise ValueError("it is damaged, since its contents do not match their checksum")


def digest(heading: str, arrays: dict[str, np.ndarray]) -> str:
    running = hashlib.sha256(f"{heading}\n".encode())
    for name, array in arrays.items():
        running.update(f"{name} {array.dtype.str} {array.shape}\n".encode())
        running.update(array.data)
    return running.hexdigest()
