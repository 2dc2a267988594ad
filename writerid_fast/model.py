"""A trained model: from pages to vectors whose cosine says how alike their hands are."""

import os
from collections.abc import Callable, Generator, Mapping, Sized
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import model_file
from .encoding.steps import WHITENINGS, encode_vlad
from .kernels.runtime import threads as kernel_threads
from .kernels.runtime.arrays import Array, Caller, namespace, to_host, unwrap
from .kernels.runtime.devices import Device, resolve
from .kernels.vlad import checked_offsets
from .network.embedder import Embedder
from .network.mapped import release
from .pages import PageInput, PageInputs, UnreadablePageError, single_page
from .pages.find import each_input
from .pages.writing import ContourPoints, Keypoints, find_writing
from .progress import Progress, silent
from .recipes import Recipe
from .streaming import Outcome, map_pages

BUNDLED_MODEL = Path(__file__).with_name("models") / "default.safetensors"

# What bounds the memory of a call, whatever the size of its input.
_PATCHES_AT_ONCE = 1 << 16
_PAGES_AT_ONCE = 256
_DESCRIPTORS_AT_ONCE = 1 << 19
_PAGES_IN_A_GPU_BATCH = 8  # enough to share out the cost of the launches


class EncodedPage(NamedTuple):
    """Either `vector` is None, or `problem`, which begins with "unreadable:" or "no writing:"."""

    name: str
    vector: np.ndarray | None
    problem: str | None

    @property
    def unreadable(self) -> bool:
        return (self.problem or "").startswith(UnreadablePageError.kind)


class Model:
    """A network, its VLAD codebooks and their whitening, ready on one device. Made by `train` or `load_model`.

    Its methods may be called from several threads. Where they take `threads`, None means the model's own.
    """

    def __init__(
        self,
        recipe: Recipe,
        network_weights: Mapping[str, Array],
        codebooks: Array,
        mean: Array,
        components: Array,
        device: str | Device = "auto",
        threads: int | None = None,
    ) -> None:
        self.device, self.threads = resolve(device), threads
        self.recipe = recipe
        self.network_weights = {name: to_host(weight, name) for name, weight in network_weights.items()}
        self.codebooks, self.mean, self.components = (
            np.asarray(to_host(array), np.float32, order="C") for array in (codebooks, mean, components)
        )
        self._contents = model_file.Contents(recipe, self.network_weights, self.codebooks, self.mean, self.components)
        self.embedder = Embedder(self.network_weights, self.device)
        with self.device.current():
            self._codebooks = self.device.put(self.codebooks)
            self._whitening = WHITENINGS[recipe.whitening](self.device.put(self.mean), self.device.put(self.components))
            if self.device.is_cuda:  # Other streams will read these.
                self.device.xp.cuda.get_current_stream().synchronize()

    def __repr__(self) -> str:
        return f"Model(recipe={self.recipe.name!r}, dimensions={self.dimensions}, device='{self.device}')"

    @property
    def dimensions(self) -> int:
        """The length of a page's vector."""
        return self._whitening.dimensions

    @cached_property
    def fingerprint(self) -> str:
        """Vectors can be compared only if their models have the same fingerprint."""
        return self._contents.fingerprint()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one safetensors file. An earlier file stays intact until the new one is complete."""
        model_file.write(self._contents, path)

    def encode(self, pages: PageInputs, *, threads: int | None = None, progress: Progress = silent) -> np.ndarray:
        """One float32 unit row for each path or grey uint8 array.

        Raises a ValueError that names the first input that is blank, unreadable, or holds several pages.
        """
        sources = each_input(pages)
        total = len(sources) if isinstance(sources, Sized) else None
        named = (single_page(source, position) for position, source in enumerate(sources))
        vectors = []
        with closing(self._outcomes(named, threads)) as outcomes:
            for _, vector, error in outcomes:
                if error is not None:
                    raise error
                vectors.append(vector)
                progress("encoding", len(vectors), total)
        return np.array(vectors, np.float32).reshape(len(vectors), self.dimensions)

    def encode_pages(self, pages: PageInputs, *, threads: int | None = None) -> Generator[EncodedPage, None, None]:
        """Stream (name, vector, problem) for every page in the files and folders. A bad page does not stop the rest."""
        with closing(self._outcomes(pages, threads)) as outcomes:
            for name, vector, error in outcomes:
                yield EncodedPage(name, vector, None if error is None else error.problem)

    def patches(self, page: PageInput) -> np.ndarray:
        """The patches that the recipe cuts from the binarised page: uint8 (n, 32, 32), 0 for ink and 255 for paper."""
        return self._with_writing(page, lambda writing: to_host(writing.patches()))

    def describe(self, page: PageInput) -> tuple[np.ndarray, np.ndarray]:
        """The centres of those patches, float32 (n, 2) as x and y in the page's own pixels, and their descriptors."""
        return self._with_writing(
            page, lambda writing: (to_host(writing.points[:, :2]), to_host(_descriptors(writing, self.embedder)))
        )

    def embed(self, patches: Array, out: Array | None = None, *, check: bool = True) -> Array:
        """The network's descriptors, float32 (n, 64). Both arrays may be memory-mapped and larger than memory.

        Patches that look like 0/1 masks or negatives are refused, unless `check` is False.
        """
        with kernel_threads.limit(self.threads):
            return self.embedder(patches, out=out, check=check)

    def aggregate(self, descriptors: Array, offsets: Array | None = None) -> Array:
        """One unit row for each page, where page i has the descriptors `offsets[i]:offsets[i + 1]`.

        Without offsets, all are one page's. A page without descriptors gets zeros, which match nothing.
        """
        with Caller(descriptors) as caller, kernel_threads.limit(self.threads):
            descriptors = unwrap(descriptors, "descriptors")
            if descriptors.shape[1:] != self.codebooks.shape[2:]:
                raise ValueError(f"descriptors must have shape (n, {self.codebooks.shape[2]}), not {descriptors.shape}")
            offsets = checked_offsets([0, len(descriptors)] if offsets is None else offsets, len(descriptors))
            vectors = caller.xp.empty((len(offsets) - 1, self.dimensions), np.float32)
            for first, last in _page_batches(offsets):
                rows = descriptors[offsets[first] : offsets[last]]
                with self.device.current():
                    batch = self._aggregate(self.device.put(rows), offsets[first : last + 1] - offsets[first])
                vectors[first:last] = caller.xp.asarray(to_host(batch))
                release(rows)
            vectors[caller.xp.asarray(np.diff(offsets) == 0)] = 0
            return caller.give(vectors)

    def _with_writing(self, page: PageInput, use: Callable[[Keypoints | ContourPoints], Any]) -> Any:
        [(_, value, error)] = map_pages(
            lambda grey: use(find_writing(grey, self.recipe.contours)), single_page(page), self.device, self.threads
        )
        if error is not None:
            raise error
        return value

    def _outcomes(self, pages: PageInputs, threads: int | None) -> Generator[Outcome, None, None]:
        if self.device.is_cuda:
            return self._outcomes_in_batches(pages, self._threads(threads))
        return map_pages(self.encode_loaded, pages, self.device, self._threads(threads))

    def _outcomes_in_batches(self, pages: PageInputs, threads: int | None) -> Generator[Outcome, None, None]:
        """Launching a page's kernels takes longer than a GPU needs to run them, so pages share the later ones."""
        cut = map_pages(lambda page: find_writing(page, self.recipe.contours).patches(), pages, self.device, threads)
        with closing(cut):
            while batch := list(islice(cut, _PAGES_IN_A_GPU_BATCH)):
                vectors = iter(self._encode_patches([page.value for page in batch if page.error is None]))
                yield from (page if page.error else page._replace(value=next(vectors)) for page in batch)

    def _encode_patches(self, pages: list[Array]) -> list[np.ndarray]:
        if not pages:
            return []
        with self.device.current():
            descriptors = self.embedder(self.device.xp.concatenate(pages), check=False)
            return list(to_host(self._aggregate(descriptors, np.cumsum([0, *map(len, pages)]))))

    def encode_loaded(self, page: Array) -> np.ndarray:
        """The vector of a page as `map_pages` hands it over: grey, with dark ink, on the model's device."""
        return to_host(self._whitening.transform(page_vlad(page, self.recipe, self.embedder, self._codebooks)))[0]

    def _aggregate(self, descriptors: Array, offsets: np.ndarray) -> Array:
        return self._whitening.transform(encode_vlad(descriptors, offsets, self._codebooks, self.recipe.power))

    def _threads(self, threads: int | None) -> int | None:
        return self.threads if threads is None else threads


def load_model(
    path: str | os.PathLike[str] | None = None, device: str | Device = "auto", threads: int | None = None
) -> Model:
    """The model that `Model.save` wrote to `path`, or the bundled one."""
    saved = model_file.read(BUNDLED_MODEL if path is None else path)
    return Model(saved.recipe, saved.network_weights, saved.codebooks, saved.mean, saved.components, device, threads)


def page_vlad(page: Array, recipe: Recipe, embedder: Embedder, codebooks: Array) -> Array:
    """The paper's steps up to the whitening: a grey page's m-VLAD vector, as one row on the page's device."""
    descriptors = _descriptors(find_writing(page, recipe.contours), embedder)
    return encode_vlad(descriptors, np.array([0, len(descriptors)]), codebooks, recipe.power)


def _descriptors(writing: Keypoints | ContourPoints, embedder: Embedder) -> Array:
    descriptors = namespace(writing.binary).empty((len(writing.points), embedder.n_features), np.float32)
    for start in range(0, len(descriptors), _PATCHES_AT_ONCE):
        some = slice(start, start + _PATCHES_AT_ONCE)
        embedder(writing.patches(some), out=descriptors[some], check=False)
    return descriptors


def _page_batches(offsets: np.ndarray) -> Generator[tuple[int, int], None, None]:
    first = 0
    while first < len(offsets) - 1:
        fitting = int(np.searchsorted(offsets, offsets[first] + _DESCRIPTORS_AT_ONCE, side="right")) - 1
        last = min(max(fitting, first + 1), first + _PAGES_AT_ONCE)
        yield first, last
        first = last
