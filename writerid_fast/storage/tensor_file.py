"""Arrays under a JSON header with a format version, as one safetensors file."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from .atomic import replacing

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class TensorFormat:
    """`kind` is what errors call such a file, and `newest` the last `format_version` that can be read.

    The whole header lies under one `key`, since safetensors writes several in a random order.
    """

    kind: str
    key: str
    newest: int

    def write(self, path: str | os.PathLike[str], header: dict[str, Any], arrays: Arrays) -> None:
        with replacing(path) as unfinished:
            # save_file would make the file private whatever the umask, and hide a full disk in an error of its own.
            unfinished.write_bytes(safetensors.numpy.save(arrays, {self.key: canonical_json(header)}))

    def read(self, path: str | os.PathLike[str]) -> tuple[dict[str, Any], Arrays]:
        """The header, and the arrays in the order of their names."""
        with self.opened(path) as (header, file):
            return header, {name: file.get_tensor(name) for name in sorted(file.keys())}

    @contextmanager
    def opened(self, path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], Any]]:
        """The header, and safetensors' handle."""
        if not Path(path).is_file():
            raise FileNotFoundError(f"{path}: no such {self.kind} file")
        # safetensors checks that the arrays fill the file exactly, so none can be larger than it.
        with self.blaming(path), safetensors.safe_open(os.fspath(path), "numpy") as file:
            header = json.loads((file.metadata() or {})[self.key])
            if header["format_version"] > self.newest:
                raise ValueError(
                    f"it has format version {header['format_version']} and this release reads up to "
                    f"{self.newest}; upgrade writerid-fast"
                )
            yield header, file

    @contextmanager
    def blaming(self, path: str | os.PathLike[str]) -> Iterator[None]:
        """Turns whatever a file's contents make go wrong into a ValueError that names the file."""
        try:
            yield
        except KeyError as error:
            raise ValueError(f"{path} is not a writerid-fast {self.kind}: it lacks {error}") from error
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is truncated, or not a writerid-fast {self.kind} ({error})") from error
        except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            raise ValueError(f"{path} cannot be loaded as a {self.kind}: {error}") from error


def canonical_json(value: Any) -> str:
    """The same text for equal values, even if some are NumPy's numbers, as in a sweep over `np.arange`."""
    return json.dumps(value, sort_keys=True, default=np.generic.item)
