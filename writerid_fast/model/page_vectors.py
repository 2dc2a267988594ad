"""The vectors of a set of pages, with the pages that had to be left out, and their .npz file."""

import logging
import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..pages import Page, is_unreadable
from ..progress import Progress, silent
from ..ranking.metrics import evaluate
from ..storage.atomic import replacing
from ..storage.npy_file import mapped_rows

if TYPE_CHECKING:
    from .model import Model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PageVectors:
    """Row i of `vectors` describes `pages[i]`. `left_out` gives each other page's problem; `model` is a fingerprint.

    `protocol` is the one that the model's recipe is evaluated under.
    """

    vectors: np.ndarray
    pages: list[str]
    left_out: dict[str, str]
    model: str | None
    protocol: str = "train-only"

    @classmethod
    def encode(cls, model: "Model", pages: Sequence[Page], progress: Progress = silent) -> "PageVectors":
        """Encode what can be encoded, and name the rest in warnings."""
        vectors = np.empty((len(pages), model.dimensions), np.float32)
        names: list[str] = []
        left_out: dict[str, str] = {}
        progress("Encoding pages", 0, len(pages))
        for done, (name, vector, problem) in enumerate(model.encode_pages(pages), start=1):
            if problem is None:
                vectors[len(names)] = vector
                names.append(name)
            else:
                left_out[name] = problem
                logger.warning("Skipped %s: %s", name, problem)
            progress("Encoding pages", done, len(pages))
        if not names:
            raise ValueError(f"none of the {len(pages)} pages could be encoded")
        return cls(vectors[: len(names)], names, left_out, model.fingerprint, model.recipe.protocol)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PageVectors":
        """Read what `save` wrote, any .npz file with the arrays `vectors` and `pages`, or a .npy file of vectors.

        The pages of the last are named by their rows, from 0.
        """
        if os.fspath(path).lower().endswith(".npy"):
            vectors = mapped_rows(path)
            return cls(np.array(vectors), [str(row) for row in range(len(vectors))], {}, None)
        try:
            with open(path, "rb") as file, np.load(file) as stored:
                vectors, pages = stored["vectors"], stored["pages"]
                left_out = dict(zip(stored.get("left_out", []), stored.get("problems", []), strict=True))
                model = str(stored.get("model", "")) or None
                protocol = str(stored.get("protocol", cls.protocol))
        except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not an intact .npz file with the plain arrays vectors and pages") from error
        if vectors.ndim != 2 or pages.shape != vectors.shape[:1]:
            raise ValueError(f"{path} has vectors of shape {vectors.shape} but pages of shape {pages.shape}")
        problems = {str(name): str(why) for name, why in left_out.items()}
        return cls(vectors, pages.astype(str).tolist(), problems, model, protocol)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as unfinished:
            width = self.vectors.shape[1]
            write_vectors(unfinished, self.vectors, width, self.pages, self.left_out, self.model or "", self.protocol)

    @property
    def any_unreadable(self) -> bool:
        return any(map(is_unreadable, self.left_out.values()))

    @property
    def problems(self) -> list[dict[str, str]]:
        """`left_out` as the commands print it in JSON."""
        return [{"page": page, "problem": problem} for page, problem in self.left_out.items()]

    def evaluate(self, writers: Mapping[str, str | None], protocol: str | None = None) -> dict[str, float]:
        """`writerid_fast.evaluate`, given every page's writer by name. The pages that were left out are misses."""
        labels, missing = ([writers[page] for page in pages] for pages in (self.pages, self.left_out))
        return evaluate(self.vectors, labels, missing, protocol=protocol or self.protocol)


def write_vectors(
    path: Path,
    rows: Iterable[np.ndarray],
    width: int,
    pages: list[str],
    left_out: Mapping[str, str],
    model: str,
    protocol: str,
    origins: np.ndarray | None = None,
) -> None:
    """An .npz file as `np.savez` writes it, but with the vectors taken one by one."""
    arrays = {
        "pages": np.array(pages, str),
        "left_out": np.array(list(left_out), str),
        "problems": np.array(list(left_out.values()), str),
        "model": np.array(model),
        "protocol": np.array(protocol),
    } | ({} if origins is None else {"origins": origins})
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("vectors.npy", "w", force_zip64=True) as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(pages), width)}
            np.lib.format.write_array_header_1_0(member, header)
            for row in rows:
                member.write(np.ascontiguousarray(row, "<f4").reshape(width).data)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
