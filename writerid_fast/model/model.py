"""A trained model: from pages to vectors whose cosine says how alike their hands are."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sized
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..descriptors.describer import Describer
from ..encoding.encoders import ENCODERS
from ..kernels.runtime import threads as kernel_threads
from ..kernels.runtime.arrays import Array, Caller, to_host, unwrap
from ..kernels.runtime.devices import Device, resolve
from ..kernels.vlad import checked_offsets
from ..pages import PageInput, PageInputs, is_unreadable, single_page
from ..pages.find import each_input
from ..progress import Progress, silent
from ..ranking.same_hand import Calibration
from ..recipes import Recipe
from ..streaming import Outcome
from ..writing import Writing, centres_on_page, map_for, map_writing
from ..writing.amount import strokes_in
from ..writing.finder import NETWORKS
from ..writing.inspection import inspect_page
from . import file as model_file
from .batching import Pooling, describe_pages, pool_into
from .calibrating import calibrate
from .hands import Segment, lines_of_pages, segments_of
from .own_points import at_points, checked_points, masked, patch_sizes
from .page_space import PageSpace, on_host

BUNDLED_MODEL = Path(__file__).with_name("default.safetensors")
_PAGES_AT_ONCE = 256


class EncodedPage(NamedTuple):
    """Either `vector` is None, or `problem`, which begins with "unreadable:" or "no writing:"."""

    name: str
    vector: np.ndarray | None
    problem: str | None

    @property
    def unreadable(self) -> bool:
        return is_unreadable(self.problem)


class Model:
    """Local descriptors, their codebooks and a whitening, ready on one device. Made by `train` or `load_model`.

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
        negatives: Array | None = None,
        chance: tuple[float, float] | None = None,
    ) -> None:
        self.device, self.threads = resolve(device), threads
        self.recipe = recipe
        self.network_weights = {name: to_host(weight, name) for name, weight in network_weights.items()}
        self.codebooks, self.mean, self.components = map(on_host, (codebooks, mean, components))
        self.negatives = None if negatives is None else on_host(negatives)
        self.contents = model_file.Contents(
            recipe, self.network_weights, self.codebooks, self.mean, self.components, self.negatives, chance
        )
        self.describer = Describer(recipe, self.network_weights, self.device)
        self.embedder, encoder = self.describer.embedder, ENCODERS[recipe.encoder]
        books, clusters, _ = self.codebooks.shape
        if self.codebooks.shape != (shape := encoder.shape(books, clusters, self.describer.n_features)):
            raise ValueError(f"codebooks must have shape {shape} for this recipe, not {self.codebooks.shape}")
        with self.device.current():
            self.pool = Pooling(recipe, self.codebooks, self.device)
            self._space = PageSpace(recipe, self.mean, self.components, self.negatives, self.device)
            if self.device.is_cuda:  # Other streams will read these.
                self.device.xp.cuda.get_current_stream().synchronize()

    @classmethod
    def of(cls, contents: model_file.Contents, device: str | Device = "auto", threads: int | None = None) -> "Model":
        parts = contents.network_weights, contents.codebooks, contents.mean, contents.components
        return cls(contents.recipe, *parts, device, threads, contents.negatives, contents.chance)

    def __reduce__(self) -> tuple[Any, ...]:
        """For other processes, which set up the device anew."""
        return Model.of, (replace(self.contents), str(self.device), self.threads)

    def __repr__(self) -> str:
        return f"Model(recipe={self.recipe.name!r}, dimensions={self.dimensions}, device='{self.device}')"

    @property
    def dimensions(self) -> int:
        """The length of a page's vector."""
        return self._space.dimensions

    @cached_property
    def fingerprint(self) -> str:
        """Vectors can be compared only if their models have the same fingerprint."""
        return self.contents.fingerprint()

    @cached_property
    def calibration(self) -> Calibration | None:
        """What turns its vectors into the probability of a shared hand. `train` and `adapt` measure it."""
        return self.contents.calibration(self.fingerprint)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one safetensors file. An earlier file stays intact until the new one is complete."""
        model_file.write(self.contents, path)

    def encode(self, pages: PageInputs, *, threads: int | None = None, progress: Progress = silent) -> np.ndarray:
        """One float32 unit row for each path or grey uint8 array.

        Raises a ValueError that names the first input that is blank, unreadable, or holds several pages.
        """
        sources = each_input(pages)
        total = len(sources) if isinstance(sources, Sized) else None
        named = (single_page(source, position) for position, source in enumerate(sources))
        vectors = []
        with closing(self.outcomes(named, threads)) as outcomes:
            for _, vector, error in outcomes:
                if error is not None:
                    raise error
                vectors.append(vector)
                progress("encoding", len(vectors), total)
        return np.array(vectors, np.float32).reshape(len(vectors), self.dimensions)

    def encode_pages(self, pages: PageInputs, *, threads: int | None = None) -> Generator[EncodedPage, None, None]:
        """Stream (name, vector, problem) for every page in the files and folders. A bad page does not stop the rest."""
        with closing(self.outcomes(pages, threads)) as outcomes:
            for name, vector, error in outcomes:
                yield EncodedPage(name, vector, None if error is None else error.problem)

    def outcomes(
        self, pages: PageInputs, threads: int | None = None, also: Callable[[Writing], Any] | None = None
    ) -> Generator[Outcome, None, None]:
        """Stream each page's vector or error. With `also`, a value is the vector and `also(writing)`."""
        return describe_pages(
            pages, self.describer, self._aggregate, self.threads if threads is None else threads, also
        )

    def patches(self, page: PageInput) -> np.ndarray:
        """The patches that the recipe cuts from the page: uint8 (n, 32, 32), dark ink on light paper."""
        return self.on_writing(page, lambda writing: to_host(writing.patches()))

    def describe(
        self, page: PageInput, *, mask: Array | None = None, points: Array | None = None, sizes: bool = False
    ) -> tuple[np.ndarray, ...]:
        """The centres of those patches, float32 (n, 2) as x and y in the page's own pixels, and their descriptors.

        Only the ink counts where `mask`, of the page's shape, is not 0. `points` take the place of the model's own
        centres. With `sizes`, a third array has each patch's side in the page's pixels.
        """
        source = single_page(page) if mask is None else masked(single_page(page), mask)
        chosen = None if points is None else checked_points(points)

        def use(writing: Writing) -> tuple[np.ndarray, ...]:
            if chosen is None:
                found = centres_on_page(writing), to_host(self.describer.of_writing(writing))
            elif len(chosen):
                writing = at_points(writing, chosen)
                found = chosen, to_host(self.describer.of_writing(writing))
            else:
                found = chosen, np.empty((0, self.describer.n_features), np.float32)
            return (*found, patch_sizes(writing)[: len(found[0])]) if sizes else found

        return self.on_writing(source, use)

    def writing(self, page: PageInput) -> np.ndarray:
        """uint8 of the page's own shape: 0 where its ink counts as handwriting, and 255 elsewhere."""

        def inspect(grey: np.ndarray, selection: np.ndarray | None) -> np.ndarray:
            return inspect_page(grey, self.recipe, self.describer.finder, selection).writing

        return _only(map_for(self.recipe, inspect, single_page(page), Device(), self.threads))

    def same_hand(self, first: PageInput, second: PageInput) -> float:
        """The probability that one hand wrote both pages."""
        pages = [single_page(page, position) for position, page in enumerate((first, second))]
        vectors, strokes = zip(*(_only([each]) for each in self.outcomes(pages, also=strokes_in)), strict=True)
        calibration = self.calibration or calibrate(self, pages)
        return float(calibration.probability(np.array(vectors), np.array(strokes))[0, 1])

    def hands(self, page: PageInput) -> list[Segment]:
        """The page's writing, cut where the hand changes. A page in one hand is one segment."""
        return segments_of(_only(lines_of_pages(self, single_page(page))))

    def embed(self, patches: Array, out: Array | None = None, *, check: bool = True) -> Array:
        """The patches' descriptors, float32 (n, 64) from a network. Both arrays may be memory-mapped and larger than memory.

        Patches that look like 0/1 masks or negatives are refused, unless `check` is False.
        """
        if self.embedder is None:
            raise ValueError("this model's RootSIFT descriptors come from whole pages, not patches: use `describe`")
        with kernel_threads.limit(self.threads):
            return self.embedder(patches, out=out, check=check)

    def aggregate(self, descriptors: Array, offsets: Array | None = None) -> Array:
        """One unit row for each page, where page i has the descriptors `offsets[i]:offsets[i + 1]`.

        Without offsets, all are one page's. A page without descriptors gets zeros, which match nothing.
        """
        with Caller(descriptors) as caller, kernel_threads.limit(self.threads):
            descriptors = unwrap(descriptors, "descriptors")
            if descriptors.shape[1:] != (self.describer.n_features,):
                raise ValueError(
                    f"descriptors must have shape (n, {self.describer.n_features}), not {descriptors.shape}"
                )
            offsets = checked_offsets([0, len(descriptors)] if offsets is None else offsets, len(descriptors))
            vectors = caller.xp.empty((len(offsets) - 1, self.dimensions), np.float32)

            def read(pages: slice) -> Array:
                return descriptors[offsets[pages.start] : offsets[pages.stop]]

            pool_into(vectors, self._aggregate, read, offsets, self.device, _PAGES_AT_ONCE)
            return caller.give(vectors)

    def on_writing(self, page: PageInput, use: Callable[[Writing], Any], threads: int | None = None) -> Any:
        """`use(writing)` for one page, on the model's device."""

        def on_device(writing: Writing) -> Any:
            with self.device.current():
                return use(writing)

        finder, threads = self.describer.finder, threads or self.threads
        return _only(map_writing(on_device, single_page(page), self.recipe, self.device, finder, threads))

    def _aggregate(self, descriptors: Array, offsets: np.ndarray) -> Array:
        return self._space.transform(self.pool(descriptors, offsets))


def load_model(
    path: str | os.PathLike[str] | None = None, device: str | Device = "auto", threads: int | None = None
) -> Model:
    """The model that `Model.save` wrote to `path`, or the bundled one."""
    path, device = BUNDLED_MODEL if path is None else path, resolve(device)
    saved = model_file.read(path)
    with model_file.FORMAT.blaming(path):
        return Model.of(saved, device, threads)


def bundled_finder() -> dict[str, np.ndarray]:
    """The weights that find the handwriting. Training them takes annotated pages, so every model gets these."""
    weights = model_file.read(BUNDLED_MODEL).network_weights
    return {name: array for name, array in weights.items() if name.partition(".")[0] in NETWORKS}


def _only(outcomes: Iterable[Outcome]) -> Any:
    [(_, value, error)] = outcomes
    if error is not None:
        raise error
    return value
