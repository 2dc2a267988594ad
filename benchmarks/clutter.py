"""Does what lies on a scan beside the writing decide the match? `python -m benchmarks.clutter DATA/pages/test`

Each writer has two pages. One stays clean, and the other gets the same clutter as every other writer's, so the clutter
always votes for a wrong answer.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import writerid_fast as wf

INK = 40


def nothing(page: np.ndarray) -> np.ndarray:
    return page


def scanner_bed(page: np.ndarray) -> np.ndarray:
    """A grainy black border, with the sheet slightly askew on it."""
    height, width = (side + 2 * max(page.shape) // 8 for side in page.shape)
    bed = np.random.default_rng(0).normal(22, 4, (height, width)).clip(0, 255).astype(np.uint8)
    place = cv2.getRotationMatrix2D((0, 0), 0.7, 1) + [[0, 0, max(page.shape) // 8]] * 2
    return cv2.warpAffine(page, place, (width, height), bed, borderMode=cv2.BORDER_TRANSPARENT)


def uneven_light(page: np.ndarray) -> np.ndarray:
    """Light that falls to a half across the page, and the shadow of the binding."""
    x = np.linspace(0, 1, page.shape[1])
    return (page * (0.5 + 0.5 * x) * (1 - 0.5 * np.exp(-x / 0.04))).astype(np.uint8)


def _ruled(page: np.ndarray, brightness: float) -> np.ndarray:
    page = page.copy()
    for offset in (0, 1):
        page[30 + offset :: 70] = page[30 + offset :: 70] * brightness
    return page


def faint_ruling(page: np.ndarray) -> np.ndarray:
    """Lines as on writing paper."""
    return _ruled(page, 0.75)


def dark_ruling(page: np.ndarray) -> np.ndarray:
    """Lines as dark as the ink, as in a register."""
    return _ruled(page, 0.3)


def miniature(page: np.ndarray) -> np.ndarray:
    """A framed picture of overlapping outlined shapes, over a sixth of the page."""
    random, picture = np.random.default_rng(0), np.full((400, 400), 110, np.uint8)
    for _ in range(60):
        shape = random.integers(400, size=2).tolist(), random.integers(8, 70, 2).tolist(), int(random.integers(180))
        cv2.ellipse(picture, *shape, 0, 360, (int(random.integers(50, 200)),), -1, cv2.LINE_AA)
        cv2.ellipse(picture, *shape, 0, 360, (INK,), 2, cv2.LINE_AA)
    cv2.rectangle(picture, (0, 0), (399, 399), (INK,), 12)
    side = min(*page.shape, round((page.size / 6) ** 0.5))
    page = page.copy()
    page[:side, :side] = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
    return page


def stamp(page: np.ndarray) -> np.ndarray:
    """A library's oval stamp across the writing."""
    mark = np.full((200, 300), 255, np.uint8)
    for axes in (146, 96), (134, 84):
        cv2.ellipse(mark, (150, 100), axes, 0, 0, 360, (INK,), 3, cv2.LINE_AA)
    for text, start in ("BIBLIOTHECA", (62, 78)), ("PUBLICA", (92, 114)), ("MSS. 1789", (80, 150)):
        cv2.putText(mark, text, start, cv2.FONT_HERSHEY_TRIPLEX, 0.8, (INK,), 2, cv2.LINE_AA)
    page = page.copy()
    page[-220:-20, -320:-20] = np.minimum(page[-220:-20, -320:-20], mark)
    return page


def printed_footer(page: np.ndarray) -> np.ndarray:
    """A white strip with a line of credit."""
    footer = np.full((60, page.shape[1]), 255, np.uint8)
    credit = "Source: digital library of the national archives / Department of manuscripts"
    cv2.putText(footer, credit, (10, 38), cv2.FONT_HERSHEY_SIMPLEX, 0.75, (0,), 2, cv2.LINE_AA)
    return np.vstack([page, footer])


def two_pages(page: np.ndarray) -> np.ndarray:
    """An opening: the upper and lower half of the writing side by side, with a dark gutter between them."""
    half = len(page) // 2
    spread = np.hstack([page[:half], page[half : 2 * half]])
    from_gutter = np.abs(np.arange(spread.shape[1]) - page.shape[1])
    return (spread * (1 - 0.85 * np.exp(-from_gutter / 12))).astype(np.uint8)


Clutter = Callable[[np.ndarray], np.ndarray]
KINDS: list[Clutter] = [
    *(scanner_bed, uneven_light, faint_ruling, dark_ruling, miniature, stamp, printed_footer, two_pages)
]


class Trial:
    """Two pages by each of some writers, who are spread evenly over the folder."""

    def __init__(self, model: wf.Model, folder: Path, n_writers: int) -> None:
        by_writer = defaultdict(list)
        for file in sorted(folder.iterdir()):
            by_writer[file.name.partition("-")[0]].append(file)
        chosen = list(by_writer.values())[:: len(by_writer) // n_writers][:n_writers]
        self.model, self.clean = model, model.encode([files[0] for files in chosen])
        self.pages = [next(wf.read_pages(files[1])) for files in chosen]

    def found(self, clutter: Clutter) -> tuple[int, int]:
        """How many cluttered pages have their writer's other page as best match: by cosine, and in a collection.

        There both pages of a writer are queries, and count a half each.
        """
        vectors = np.vstack([self.model.encode(map(clutter, self.pages)), self.clean])
        top1 = wf.evaluate(vectors, 2 * list(range(len(self.clean))), protocol="collection")["top1"]
        return _found(vectors), round(top1 / 100 * len(self.clean))


def _found(vectors: np.ndarray) -> int:
    n_writers = len(vectors) // 2
    scores = vectors[:n_writers] @ vectors.T
    np.fill_diagonal(scores, -np.inf)
    return int((scores.argmax(axis=1) == n_writers + np.arange(n_writers)).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--writers", type=int, default=30)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    trial = Trial(wf.load_model(options.model), options.folder, options.writers)
    print(f"| Clutter | Right by cosine, of {options.writers} | Right in a collection |\n|---|---|---|")
    for clutter in (nothing, *KINDS):
        print("|", " | ".join(map(str, [clutter.__name__.replace("_", " "), *trial.found(clutter)])), "|", flush=True)


if __name__ == "__main__":
    main()
