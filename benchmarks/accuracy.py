"""Trains on pages/train, timed from a cold start, and scores the model beside its controls.

Nothing is fitted on the scored pages, and their labels reach only the metric. Run as `python -m benchmarks.accuracy`.
"""

import argparse
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

STARTED = time.perf_counter()  # The package is imported below, so that its start-up counts.

LEAST_MAP = {"test": 95.0, "test-rescanned": 75.0}
MOST_GPU_SECONDS = 60
MOST_MAP_LOST = 0.3

Encode = Callable[[list[Path]], Any]


def files(pages: Path, folder: str) -> list[Path]:
    return sorted((pages / folder).iterdir())


def timed_training(pages: Path, recipe: str, seed: int, device: str) -> Any:
    import writerid_fast as wf

    ends: dict[str, float] = {}

    def progress(stage: str, done: int, total: int | None) -> None:
        ends[stage] = time.perf_counter() - STARTED

    model = wf.train(pages / "train", recipe, seed, device, progress=progress)
    for stage, seconds in ends.items():
        print(f"{stage}: ended at {seconds:.1f} s")
    target = f" (target: under {MOST_GPU_SECONDS} s)" if model.device.is_cuda else ""
    print(f"Trained on {model.device} in {time.perf_counter() - STARTED:.1f} s in all{target}")
    return model


def fast_path(model: Any) -> Encode:
    """A page that cannot be encoded gets zeros, which the metric counts as a miss."""
    import numpy as np

    missed = np.zeros(model.dimensions, np.float32)
    return lambda paths: np.stack(
        [missed if page.vector is None else page.vector for page in model.encode_pages(paths)]
    )


def untrained(model: Any, pages: Path, seed: int) -> Encode:
    """The same pipeline around random weights, with codebooks and whitening of its own."""
    from writerid_fast.descriptors.training import untrained_weights
    from writerid_fast.pages import find_pages
    from writerid_fast.training.pipeline import learn
    from writerid_fast.training.run import Run

    weights = untrained_weights(model.recipe.depth, seed)
    with model.device.current():
        return fast_path(learn(Run(model.recipe, seed, model.device), list(find_pages(pages / "train")), weights))


def plain_path(model: Any, pages: Path) -> Encode:
    """The model's network and codebooks in float32 torch on OpenCV's dark keypoints, with a whitening of its own."""
    import torch

    from . import reference
    from .cases.keypoints import dark_points

    torch.backends.cudnn.allow_tf32 = False
    encoder, _, _ = reference.from_model(model, str(model.device), dark_points)
    vectors = torch.stack(list(encoder.m_vlads(files(pages, "train"))))
    mean, components = reference.fit_whitening(vectors, model.recipe.epsilon)
    return lambda paths: encoder.encode(paths, mean, components)


def score(name: str, encode: Encode, pages: Path) -> dict[str, float]:
    import writerid_fast as wf

    results = {}
    for folder in LEAST_MAP:
        paths = files(pages, folder)
        results[folder] = wf.evaluate(encode(paths), [path.name.split("-")[0] for path in paths])
    print(f"| {name} |", *(f"{result['map']:.2f} / {result['top1']:.1f} |" for result in results.values()), flush=True)
    return {folder: result["map"] for folder, result in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--recipe", default="paper")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", type=Path, help="score this model, and do not train")
    parser.add_argument("--save", type=Path, metavar="MODEL", help="keep the trained model")
    parser.add_argument("--skip", action="append", default=[], choices=["untrained", "plain"], help="omit a control")
    options = parser.parse_args()
    pages = Path(os.environ.get("WRITERID_FAST_DATA", ""), "pages")
    if missing := [folder for folder in ("train", *LEAST_MAP) if not (pages / folder).is_dir()]:
        parser.error(f"WRITERID_FAST_DATA has no pages/{missing[0]}")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("writerid_fast").setLevel(logging.DEBUG)

    import writerid_fast as wf

    if options.model:
        model = wf.load_model(options.model, options.device)
    else:
        model = timed_training(pages, options.recipe, options.seed, options.device)
    if options.save:
        model.save(options.save)

    print("\n| mAP / top-1 |", *(f"{folder} (target {least:g}) |" for folder, least in LEAST_MAP.items()))
    print("|---" * (1 + len(LEAST_MAP)) + "|")
    fast = score("Trained", fast_path(model), pages)
    if "untrained" not in options.skip:
        score("Untrained network", untrained(model, pages, options.seed), pages)
    if "plain" not in options.skip:
        plain = score("Trained, float32 torch and OpenCV's keypoints", plain_path(model, pages), pages)
        losses = (f"{plain[folder] - fast[folder]:+.2f} |" for folder in LEAST_MAP)
        print(f"| mAP lost by the fast paths (target: at most {MOST_MAP_LOST}) |", *losses)


if __name__ == "__main__":
    main()
