"""Embed .npy files of patches in parts, which any number of processes share and which survive a kill.

A file is cut into parts by its contents alone, so the shard count may change between runs. Each part is written
atomically into `NAME.parts/`. Whichever process finds all parts there joins them into the output and removes them.
"""

import hashlib
import json
import logging
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .progress import Progress, silent
from .storage.atomic import replacing
from .storage.identity import sampled_digest, stamp_of
from .storage.npy_file import mapped
from .writing import PATCH_SIZE

if TYPE_CHECKING:
    from .model import Model

logger = logging.getLogger(__name__)

OFFSETS_SUFFIX = ".offsets.npy"
# What a kill can lose, and what bounds memory: 128 MB of uint8 patches, seconds of work on a CPU.
PART_PATCHES = 1 << 17
PART_PAGES = 1024


@dataclass(frozen=True)
class PatchFile:
    """One input and its places in the output folder. Part i makes the output's rows `bounds[i]:bounds[i + 1]`."""

    source: Path
    folder: Path
    offsets: np.ndarray | None
    bounds: list[int]

    @classmethod
    def plan(cls, source: Path, folder: Path) -> "PatchFile":
        patches = mapped(source)
        if patches.shape[1:] not in ((PATCH_SIZE, PATCH_SIZE), (1, PATCH_SIZE, PATCH_SIZE)):
            raise ValueError(f"{source} must hold patches of shape (n, 32, 32), not {patches.shape}")
        offsets_file = source.with_suffix(OFFSETS_SUFFIX)
        if not offsets_file.exists():
            return cls(source, folder, None, [*range(0, max(len(patches), 1), PART_PATCHES), len(patches)])
        offsets = _read_offsets(offsets_file, len(patches))
        return cls(source, folder, offsets, _page_bounds(offsets))

    @property
    def output(self) -> Path:
        return self.folder / f"{self.source.stem}.{'descriptors' if self.offsets is None else 'vectors'}.npy"

    @property
    def parts_folder(self) -> Path:
        return self.output.with_suffix(".parts")

    @property
    def n_parts(self) -> int:
        return len(self.bounds) - 1

    def part(self, number: int) -> Path:
        return self.parts_folder / f"{number:06}.npy"

    def patch_rows(self, number: int) -> range:
        bounds = self.bounds[number : number + 2]
        return range(*(bounds if self.offsets is None else self.offsets[bounds]))

    def is_done(self, number: int) -> bool:
        # In this order, because another process makes the output first and then removes the parts.
        return self.part(number).exists() or self.output.exists()


def embed_files(
    model: "Model",
    sources: Iterable[str | os.PathLike[str]],
    folder: str | os.PathLike[str],
    *,
    shard: int = 0,
    n_shards: int = 1,
    progress: Progress = silent,
) -> list[Path]:
    """Do this shard's outstanding parts, and return each source's output, which exists once every shard has run.

    `NAME.npy` gives `NAME.descriptors.npy`, or `NAME.vectors.npy` if `NAME.offsets.npy` lies beside it.
    """
    if not 0 <= shard < n_shards:
        raise ValueError(f"shard must be from 0 to {n_shards - 1}, not {shard}")
    files = [PatchFile.plan(source, Path(folder)) for source in _patch_sources(sources)]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for file in files:
        _claim(file, model)
    share = [(file, number) for file in files for number in range(file.n_parts)][shard::n_shards]
    todo = [(file, number) for file, number in share if not file.is_done(number)]
    if len(todo) < len(share):
        logger.info("Resuming: %d of %d parts are already done", len(share) - len(todo), len(share))
    done, total = 0, sum(len(file.patch_rows(number)) for file, number in todo)
    progress("Embedding patches", done, total)
    for file, number in todo:
        _write_part(file, number, model)
        done += len(file.patch_rows(number))
        progress("Embedding patches", done, total)
        if number + n_shards >= file.n_parts:  # This shard's last part of the file: free the disk early.
            _join_if_complete(file)
    for file in files:
        _join_if_complete(file)
    return [file.output for file in files]


def _patch_sources(sources: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Sorted by name, so that every shard numbers the parts alike. A shell's `*.npy` also lists the offsets."""
    paths = [path for path in dict.fromkeys(map(Path, sources)) if not path.name.endswith(OFFSETS_SUFFIX)]
    if not paths:
        raise ValueError("no file of patches was given")
    [(name, count)] = Counter(path.stem for path in paths).most_common(1)
    if count > 1:
        raise ValueError(f"{count} inputs are named {name!r} and would share an output; give each its own folder")
    return sorted(paths, key=lambda path: path.stem)


def _read_offsets(path: Path, n_patches: int) -> np.ndarray:
    stored = mapped(path)
    if stored.ndim != 1 or len(stored) < 2 or stored.dtype.kind not in "iu":
        raise ValueError(f"{path} must hold two or more integers, not {stored.dtype} of shape {stored.shape}")
    offsets = np.array(stored, np.int64)
    if offsets[0] != 0 or offsets[-1] != n_patches or (np.diff(offsets) < 0).any():
        raise ValueError(f"{path} must run from 0 to the {n_patches} patches and never fall, but holds {offsets}")
    if empty := np.count_nonzero(np.diff(offsets) == 0):
        logger.warning("%s: %d pages have no patches, and get vectors of zeros", path, empty)
    return offsets


def _page_bounds(offsets: np.ndarray) -> list[int]:
    """Whole pages only: a part ends where a page starts in the next block of patches, or of pages."""
    pages = np.arange(len(offsets) - 1)
    blocks = offsets[:-1] // PART_PATCHES + pages // PART_PAGES
    return [*np.flatnonzero(np.diff(blocks, prepend=-1)).tolist(), len(pages)]


def _claim(file: PatchFile, model: "Model") -> None:
    """Record what the output is made from, and refuse to add to one that was made from anything else."""
    stamp = stamp_of(file.source)
    origin = {
        "model": model.fingerprint,
        "input": {"name": file.source.name, "bytes": stamp.size, "modified_ns": stamp.modified},
        "content": sampled_digest(file.source),
        "offsets": None if file.offsets is None else hashlib.sha256(file.offsets.tobytes()).hexdigest(),
        "parts": file.bounds,
    }
    record = file.output.with_suffix(".json")
    if file.output.exists() or any(file.parts_folder.glob("[0-9]*.npy")):
        earlier = json.loads(record.read_text()) if record.exists() else {}
        earlier.setdefault("content", origin["content"])  # Records of release 0.2.0 lack it.
        if changed := [key for key in origin if earlier.get(key) != origin[key]]:
            raise ValueError(
                f"{file.output if file.output.exists() else file.parts_folder} was made from a different {changed[0]}; "
                "delete it or choose another output folder"
            )
    else:
        with replacing(record) as unfinished:
            unfinished.write_text(json.dumps(origin))


def _write_part(file: PatchFile, number: int, model: "Model") -> None:
    rows = file.patch_rows(number)
    try:
        result = model.embed(mapped(file.source)[rows.start : rows.stop])  # mapped anew, to free the last part
    except ValueError as error:
        raise ValueError(f"{file.source}, patches {rows.start} to {rows.stop}: {error}") from error
    if file.offsets is not None:
        result = model.aggregate(result, file.offsets[file.bounds[number] : file.bounds[number + 1] + 1] - rows.start)
    file.parts_folder.mkdir(exist_ok=True)
    with replacing(file.part(number)) as unfinished, unfinished.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(result))
        stream.write(result.tobytes("A"))  # np.save would not say that the disk is full.


def _join_if_complete(file: PatchFile) -> None:
    if not all(map(file.is_done, range(file.n_parts))):
        return
    try:
        if not file.output.exists():
            _join(file)
    except OSError:
        if not file.output.exists():  # Otherwise another process has joined the parts and removed them.
            raise
    shutil.rmtree(file.parts_folder, ignore_errors=True)


def _join(file: PatchFile) -> None:
    if file.n_parts == 1:
        file.part(0).replace(file.output)
        return
    first = mapped(file.part(0))
    header = np.lib.format.header_data_from_array_1_0(first) | {"shape": (file.bounds[-1], first.shape[1])}
    # Joined among the parts, so that what a kill leaves behind is removed with them.
    joined = file.parts_folder / "joined"
    with replacing(joined) as unfinished, unfinished.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for number, (start, stop) in enumerate(pairwise(file.bounds)):
            part = mapped(file.part(number))
            if part.shape != (stop - start, first.shape[1]):
                raise ValueError(f"{file.part(number)} has the wrong shape {part.shape}; delete it and run again")
            stream.write(part.data)
    joined.replace(file.output)
