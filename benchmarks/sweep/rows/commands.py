"""The commands, each a whole process, beside a script of stock parts in a process of its own."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import writerid_fast as wf

from ...cases import evaluate
from ...harness import Prepare
from .. import pages, stock
from ..checks import Check, close, same_values
from ..new_process import in_new_process, run
from ..row import Row, compiling
from . import collection, model
from .ranking import same_scores

PROGRAM = [sys.executable, "-c", "from writerid_fast.cli import main; main()"]
SHORT_TRAINING = ("depth=8", "n_samples=2000", "schedule.batch_size=256", "schedule.max_patches=512")
Read = Callable[[bytes, Path], Any]
"""From what a command printed, and the path that it was given to write, to its result."""


def command(
    inputs: Any, device: str, words: Callable[[Any], list[Any]], read: Read, **environment: str
) -> Callable[[], Any]:
    """In `words`, "OUT" and "OUT.npz" stand for a new path and "DEVICE" for the device."""

    def call() -> Any:
        out = pages.new_folder() / "out"
        given = [{"OUT": out, "OUT.npz": f"{out}.npz", "DEVICE": device}.get(word, word) for word in words(inputs)]
        return read(run([*PROGRAM, *given], b"", **environment), out)

    return call


def row(
    name: str,
    variant: str,
    shape: str,
    inputs: Any,
    words: Any,
    read: Read = lambda printed, out: printed,
    peer: tuple[str, Prepare, Check] | None = None,
) -> Row:
    ours = partial(command, words=lambda given: [name, *words(given)], read=read)
    peers = {peer[0]: partial(in_new_process, peer[1])} if peer else {}
    return Row(f"writerid-fast {name}", variant, shape, inputs, ours, peers, peer[2] if peer else close, once=not peer)


def page_files(count: int) -> model.Given:
    return model.Given(stock.bundled_parts(), (pages.files("usual", count),))


@cache
def archive(count: int) -> tuple[collection.Stored, model.Given]:
    """The first stored page is in the query's hand."""
    first, query = pages.files("usual", 2)
    vectors = collection.hands(count)
    vectors[0] = wf.load_model(device="cpu").encode([first])[0]
    return collection.store(vectors, vectors[0]), model.Given(stock.bundled_parts(), ([query],))


def stock_search(inputs: tuple[collection.Stored, model.Given], device: str) -> Callable[[], Any]:
    stored, given = inputs
    [query] = stock.encoder(given.parts, device)(*given.arguments)
    return collection.identify_in_numpy(stored._replace(query=query), device)


def vector_file(count: int) -> Path:
    vectors, labels = evaluate.make_inputs(count, 1_182, 5, "cpu")
    path = pages.new_folder() / "vectors.npz"
    np.savez(path, vectors=vectors, pages=[f"{label}-{number}.png" for number, label in enumerate(labels)])
    return path


def stock_evaluate(path: Path, device: str) -> Callable[[], Any]:
    with np.load(path) as arrays:
        labels = np.array([int(name.partition("-")[0]) for name in arrays["pages"]])
        return evaluate.in_numpy((arrays["vectors"], labels), device)


def patch_file(count: int) -> model.Given:
    np.save(path := pages.new_folder() / "patches.npy", *model.some_patches(count, "cpu"))
    return model.Given(stock.bundled_parts(), (path,))


def stock_embed(inputs: model.Given, device: str) -> Callable[[], Any]:
    return partial(stock.embedder(inputs.parts, device), np.load(*inputs.arguments))


def characters() -> Path:
    images = model.some_patches(40, "cpu")[0]
    np.savez(path := pages.new_folder() / "characters.npz", images=images, labels=np.arange(len(images)) % 4)
    return path


def removable() -> Iterator[list[Any]]:
    """The arguments of one run after another."""
    folder = collection.collect(collection.hands(300)).path
    return iter([[folder, name] for name in collection.names(300)])


def upgradable() -> Iterator[list[Any]]:
    """The arguments of one run after another, which go back and forth between two models."""
    now, other = wf.load_model(device="cpu"), pages.new_folder() / "other.safetensors"
    wf.Model(now.recipe, now.network_weights, now.codebooks[::-1], now.mean, now.components, "cpu").save(other)
    stored = wf.Collection.create(pages.new_folder(), now)
    stored.add(small_pages())
    return cycle([[stored.path, "--model", other], [stored.path]])


@cache
def classifier_file() -> tuple[Path, Path, Path]:
    """A classifier, and the vectors and the table that it was fitted on."""
    vectors, folder = vector_file(60), pages.new_folder()
    with np.load(vectors) as arrays:
        lines = [f"{name},script {name.partition('-')[0]}\n" for name in arrays["pages"]]
    (folder / "scripts.csv").write_text("".join(["page,class\n", *lines]))
    run([*PROGRAM, "classify", "fit", vectors, "--labels", folder / "scripts.csv", "-o", folder / "classifier"])
    return folder / "classifier", vectors, folder / "scripts.csv"


def descriptor_file() -> Path:
    descriptors, offsets = model.descriptors(40_000, 10, "cpu")
    np.savez(
        path := pages.new_folder() / "own.npz", descriptors=descriptors, offsets=offsets, pages=collection.names(10)
    )
    return path


def small_pages(first: int = 0) -> Path:
    return pages.files("tiny", 4, first=first)[0].parent


def as_json(printed: bytes, out: Path) -> Any:
    return json.loads(printed)


def encoding_rows(device: str) -> Iterator[Row]:
    ways: dict[str, tuple[str, Read]] = {"encode": ("OUT.npz", lambda printed, out: np.load(f"{out}.npz")["vectors"])}
    if device == "cpu":
        ways["index"] = ("OUT", lambda printed, out: wf.Collection.open(out).vectors())
    counts = {"cold": 1, "cold, tenfold": 10} if device == "cpu" else {"cold": 10}
    for name, (output, read) in ways.items():

        def words(given: model.Given, output: str = output) -> list[Any]:
            return [given.arguments[0][0].parent, "-o", output, "--device", "DEVICE"]

        for variant, count in counts.items():
            if name == "index" and count > 1:
                continue
            shape, inputs = f"{count} x {pages.words('usual')}", partial(page_files, count)
            yield replace(row(name, variant, shape, inputs, words, read), once=variant == "cold, tenfold")
            if (name, count) == ("encode", 1):
                yield compiling(row(name, variant, shape, inputs, words, read))


def rows(device: str) -> Iterator[Row]:
    yield from encoding_rows(device)
    if device != "cpu":
        return
    count = 4_096
    yield row(
        "embed",
        "cold",
        f"{count:,} patches",
        partial(patch_file, count),
        lambda given: [*given.arguments, "-o", "OUT", "--device", "DEVICE"],
        lambda printed, out: np.load(out / "patches.descriptors.npy"),
        ("torch", stock_embed, partial(close, tolerance=0.02)),
    )

    def query(inputs: tuple[collection.Stored, model.Given]) -> list[Any]:
        return [inputs[0].folder, *inputs[1].arguments[0], "--json", "--device", "DEVICE"]

    stored, searched = partial(archive, 300), (model.STOCK, stock_search, same_values)
    for name, key in {"search": "matches", "identify": "candidates"}.items():
        read = partial(lambda key, printed, out: json.loads(printed)[0][key][0]["writer"], key)
        yield row(name, "cold", "one page among 300", stored, query, read, searched)
    yield row(
        "group",
        "cold",
        "300 pages",
        partial(collection.stored, 300),
        lambda given: [given.folder, "--json"],
        lambda printed, out: {frozenset(found["pages"]) for found in json.loads(printed)},
        ("SciPy, raw cosines", collection.group_in_scipy, collection.same_groups),
    )
    for variant, count in {"cold": 400, "cold, tenfold": 4_000}.items():
        scored = ("NumPy", stock_evaluate, same_scores)
        yield row(
            "evaluate",
            variant,
            f"{count:,} x 1,182",
            partial(vector_file, count),
            lambda path: [path, "--json"],
            as_json,
            scored,
        )
    yield row("label", "cold", "300 pages", stored, lambda given: [given[0].folder, "names"])
    yield row("remove", "cold", "one page of 300", removable, next)
    yield row("inspect", "cold", "4 small pages", small_pages, lambda path: [path, "-o", "OUT"])
    yield row("upgrade", "cold", "4 small pages", upgradable, next)
    yield row("demo", "cold", "24 pages", tuple, lambda _: ["-o", "OUT", "--device", "DEVICE"])
    yield row("info", "cold", "", tuple, lambda _: [])
    yield row(
        "strokes",
        "cold",
        "40 characters",
        characters,
        lambda path: [path, "-o", "OUT", "--components", 4, "--draws", 1],
    )
    short = [word for setting in SHORT_TRAINING for word in ("--set", setting)] + ["--device", "DEVICE"]
    yield row("train", "cold", "4 small pages, 2 steps", small_pages, lambda path: [path, "-o", "OUT", *short])
    yield row(
        "reproduce",
        "cold",
        "4 small pages, one row",
        small_pages,
        lambda path: [path, small_pages(first=8), "-o", "OUT", "--rows", "m-vlad", *short],
    )
    yield row(
        "aggregate",
        "cold",
        "40,000 x 64, 10 pages",
        descriptor_file,
        lambda path: [path, "--train", path, "-o", "OUT.npz", "--device", "DEVICE"],
    )
    for variant, words in {
        "cold, fit": lambda given: ["fit", given[1], "--labels", given[2], "-o", "OUT"],
        "cold, predict": lambda given: ["predict", *given[:2]],
        "cold, score": lambda given: ["score", *given[:2], "--labels", given[2]],
    }.items():
        yield row("classify", variant, "60 x 1,182", classifier_file, words)
