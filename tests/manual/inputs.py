"""The files that the examples name, made up and tiny, and the budgets that make their work short."""

from dataclasses import replace
from itertools import product

import numpy as np
from PIL import Image
from scipy.io import wavfile

import writerid_fast as wf
from writerid_fast import writing
from writerid_fast.strokes import experiments
from writerid_fast.studies import demo
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.training import stages

WRITERS, PAGES_EACH = 4, 2


def cut_budgets(patch):
    """Every step still runs, but on few points, for two steps of a small network, and in few experiments."""
    contour_points, outlines_of, scaled_to = writing._contour_points, writing.outlines_of, stages.scaled_to
    short = {"max_patches": 32, "batch_size": 16, "validation_patches": 8, "learning_rate": 0.01}

    def few_points(binary, image, contours, spacing):
        return contour_points(binary, image, replace(contours, count=60), spacing)

    def small_recipe(sample, recipe, writers=None):
        # With so few classes, the ratio filter would leave almost no patch.
        small = replace(recipe, depth=8, max_ratio=1, schedule=replace(recipe.schedule, **short))
        return scaled_to(sample, small, writers)

    patch.setattr(writing, "_contour_points", few_points)
    patch.setattr(writing, "outlines_of", lambda found, contours: outlines_of(found, replace(contours, count=90)))
    patch.setattr(stages, "scaled_to", small_recipe)
    patch.setattr(demo, "HANDS", demo.HANDS[:2])
    patch.setattr(
        experiments,
        "EXPERIMENTS",
        {kind: (replace(plan[0], headline=2, counts=()),) for kind, plan in experiments.EXPERIMENTS.items()},
    )


def write_inputs(folder):
    rng = np.random.default_rng(0)
    hands = [Hand.random(rng) for _ in range(2 * WRITERS)]
    drawn = [[hand.write_page(rng, 260, 100)[35:-15, 20:-20] for _ in range(PAGES_EACH)] for hand in hands]
    _write_archive(folder, drawn[:WRITERS])
    _write_benchmarks(folder, drawn)
    _write_arrays(folder, drawn[0][0], rng)
    _write_strokes_data(folder, rng)


def _save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def _write_table(path, header, rows):
    path.write_text("\n".join([header, *(f"{page},{label}" for page, label in rows.items())]))


def _write_archive(folder, drawn):
    writers = {}
    for writer, pages in enumerate(drawn):
        for number, pixels in enumerate(pages, 1):
            writers[name := f"ms-{writer}/{number}.jpg"] = f"scribe {writer}"
            _save(folder / "scans" / name, pixels)
    _write_table(folder / "writers.csv", "page,writer", writers)
    for name, pages in zip(("a.jpg", "b.jpg", "fragment.tif", "letters/1.jpg"), drawn, strict=True):
        _save(folder / name, pages[0][:, 10:])
    _save(folder / "letter.jpg", np.tile(drawn[0][1], (30, 8)))  # as large as the regions that are asked for


def _write_benchmarks(folder, drawn):
    """The same pages under the names of each benchmark."""
    for part, first, text, copies in (
        ("train", 0, 7, ("icdar2017-training-binary", "icdar2017-training-color")),
        ("test", WRITERS, 1, ("ScriptNet-HistoricalWI-2017-binarized", "ScriptNet-HistoricalWI-2017-color")),
    ):
        with_tables = ("CLaMM_Training_Data_Set",) if part == "train" else ("CLaMM_task1", "wi_comp_19_test")
        scripts = {}
        for writer, number in product(range(first, first + WRITERS), range(PAGES_EACH)):
            scripts[name := f"{writer}-{number}.png"] = ("Uncial", "Caroline")[writer % 2]
            paths = [f"{copy}/{name}" for copy in (part, *with_tables)]
            paths += [f"{copy}/{writer}-IMG_MAX_{number}.png" for copy in copies]
            for path in (*paths, f"cvl-database-cropped-1-1/{writer:04}-{text + number}-cropped.tif"):
                _save(folder / path, drawn[writer][number])
        for table in (f"{part}.csv", *(f"{copy}/labels.csv" for copy in with_tables)):
            _write_table(folder / table, "FILE_NAME,SCRIPT_TYPE", scripts)


def _write_arrays(folder, page, rng):
    patches = wf.load_model().patches(page)
    (folder / "patches").mkdir()
    for name in ("patches.npy", "patches/a.npy", "patches/b.npy"):
        np.save(folder / name, patches)
    for name in ("offsets.npy", "patches/b.offsets.npy"):
        np.save(folder / name, [0, 20, len(patches)])
    for part in ("train", "test"):
        (folder / f"{part}-descriptors").mkdir()
        for path in sorted((folder / part).iterdir()):
            np.save(folder / f"{part}-descriptors" / f"{path.stem}.npy", rng.normal(size=(100, 8)))


def _write_strokes_data(folder, rng):
    labels = np.arange(21) % 3
    images = np.zeros((len(labels), 32, 32), np.uint8)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        image[4:7, 4:28] = image[4 : rng.integers(18, 28), 4 + 10 * label : 7 + 10 * label] = 255
        (folder / "spoken" / str(label)).mkdir(parents=True, exist_ok=True)
        tone = np.sin(np.arange(1500) * (0.2 + 0.3 * label) + number)
        wavfile.write(folder / "spoken" / str(label) / f"{number}.wav", 8000, tone)
    np.savez(folder / "devanagari.npz", images=images, labels=labels)
