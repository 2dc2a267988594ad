"""A model as one safetensors file. docs/formats.md describes the layout."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from .atomic import replacing
from .recipes import Recipe

FORMAT_VERSION = 1
ENCODING_VERSION = 1  # Rises whenever a change to the code makes the same model give other vectors.
_METADATA_KEY = "writerid-fast"  # Just one, since safetensors writes several in a random order.
_NETWORK = "network."
_ENCODING_SETTINGS = ("contours", "power", "whitening")


@dataclass(frozen=True, eq=False)
class Contents:
    """Everything that training learns, on the host."""

    recipe: Recipe
    network_weights: dict[str, np.ndarray]
    codebooks: np.ndarray
    mean: np.ndarray
    components: np.ndarray

    def __post_init__(self) -> None:
        width = self.codebooks.size
        if self.codebooks.ndim != 3 or self.mean.shape != (width,) or self.components.shape[1:] != (width,):
            raise ValueError(
                "codebooks (books, clusters, width), mean (n,) and components (dimensions, n) must agree in "
                f"n = books * clusters * width, but are {self.codebooks.shape}, {self.mean.shape} "
                f"and {self.components.shape}"
            )
        if not self.components.size:
            raise ValueError(f"components must not be empty, but their shape is {self.components.shape}")
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise ValueError(f"{name} holds NaN or infinite values")

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays under their names in the file."""
        arrays = {_NETWORK + name: weight for name, weight in self.network_weights.items()}
        arrays |= {"vlad.codebooks": self.codebooks, "whitening.mean": self.mean}
        arrays |= {"whitening.components": _halved_if_exact(self.components)}
        return {name: np.asarray(arrays[name], order="C") for name in sorted(arrays)}

    def fingerprint(self) -> str:
        """A hash of what decides the vectors: the arrays, and the settings and version of the encoding steps."""
        settings = {name: value for name, value in asdict(self.recipe).items() if name in _ENCODING_SETTINGS}
        digest = hashlib.sha256(f"encoding {ENCODING_VERSION} {json.dumps(settings, sort_keys=True)}\n".encode())
        for name, array in self.arrays.items():
            digest.update(f"{name} {array.dtype.str} {array.shape}\n".encode())
            digest.update(array.data)
        return digest.hexdigest()


def _halved_if_exact(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        # The first row spares most arrays the slow conversion.
        exact = all((part.astype(np.float16) == part).all() for part in (array[:1], array))
    return array.astype(np.float16) if exact else array


def write(contents: Contents, path: str | os.PathLike[str]) -> None:
    metadata = json.dumps({"format_version": FORMAT_VERSION, "recipe": asdict(contents.recipe)}, sort_keys=True)
    with replacing(path) as unfinished:
        # save_file would make the file private whatever the umask, and hide a full disk in an error of its own.
        unfinished.write_bytes(safetensors.numpy.save(contents.arrays, {_METADATA_KEY: metadata}))


def read(path: str | os.PathLike[str]) -> Contents:
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as file:
            metadata = json.loads((file.metadata() or {})[_METADATA_KEY])
            if metadata["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"it has format version {metadata['format_version']} and this release reads up to "
                    f"{FORMAT_VERSION}; upgrade writerid-fast"
                )
            names = file.keys()
            return Contents(
                Recipe.from_dict(metadata["recipe"]),
                {name.removeprefix(_NETWORK): file.get_tensor(name) for name in names if name.startswith(_NETWORK)},
                file.get_tensor("vlad.codebooks"),
                file.get_tensor("whitening.mean"),
                file.get_tensor("whitening.components"),
            )
    except KeyError as error:
        raise ValueError(f"{path} is not a writerid-fast model: its metadata lacks {error}") from error
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is truncated, or not a writerid-fast model ({error})") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} cannot be loaded as a model: {error}") from error
