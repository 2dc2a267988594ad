"""The bundled model at work, on pages that the demo draws itself."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...model import load_model
from ...model.page_vectors import PageVectors
from ...pages import find_pages
from ...progress import Progress, silent
from .hands import Hand

HANDS = ("ada", "bede", "clara", "dante", "emil", "frida", "goran", "hana")
PAGES_PER_HAND = 3
MATCHES_SHOWN = 3
INDIVIDUALITY = 0.22  # With less, all hands have nearly the same letters, and `group` takes several for one.


@dataclass(frozen=True)
class Match:
    page: str
    similarity: float
    same_hand: bool


def run_demo(
    folder: Path, *, seed: int = 0, device: str = "auto", threads: int | None = None, progress: Progress = silent
) -> tuple[dict[str, list[Match]], dict[str, float]]:
    """Returns the matches of each hand's first page, and the scores. `folder` gets pages/ and matches.png."""
    model = load_model(device=device, threads=threads)
    writers = _write_pages(folder / "pages", np.random.default_rng(seed))
    encoded = PageVectors.encode(model, list(find_pages(writers)), progress)
    writer_of = {path.name: writer for path, writer in writers.items()}
    vectors, pages = encoded.vectors, encoded.pages
    matches = {
        query: _best_matches(query, vectors @ vector, pages, writer_of)
        for query, vector in zip(pages[::PAGES_PER_HAND], vectors[::PAGES_PER_HAND], strict=True)
    }
    Image.fromarray(_picture(matches, folder / "pages")).save(folder / "matches.png")
    return matches, encoded.evaluate(writer_of)


def _write_pages(folder: Path, rng: np.random.Generator) -> dict[Path, str]:
    folder.mkdir(parents=True, exist_ok=True)
    written = {}
    for writer in HANDS:
        hand = Hand.random(rng, INDIVIDUALITY)
        for number in range(1, PAGES_PER_HAND + 1):
            path = folder / f"{writer}-{number}.png"
            Image.fromarray(hand.write_page(rng)).save(path, compress_level=1)
            written[path] = writer
    return written


def _best_matches(query: str, similarities: np.ndarray, pages: list[str], writer_of: dict[str, str]) -> list[Match]:
    ranked = sorted(zip(similarities.tolist(), pages, strict=True), reverse=True)
    matches = [Match(page, score, writer_of[page] == writer_of[query]) for score, page in ranked if page != query]
    return matches[:MATCHES_SHOWN]


def _picture(matches: dict[str, list[Match]], folder: Path) -> np.ndarray:
    """A row for each query: a corner of its page, then those of its matches, green where the hand is the same."""

    def tile(page: str, caption: str, colour: tuple[int, int, int]) -> np.ndarray:
        with Image.open(folder / page) as image:
            corner = np.array(image.convert("RGB").crop((20, 20, 360, 125)))
        framed = cv2.copyMakeBorder(corner, 24, 4, 4, 4, cv2.BORDER_CONSTANT, value=colour)
        cv2.putText(framed, f"{page}  {caption}", (6, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA)
        return np.pad(framed, ((3, 3), (3, 3), (0, 0)), constant_values=255)

    def match_tile(match: Match) -> np.ndarray:
        verdict, colour = ("same hand", (25, 120, 70)) if match.same_hand else ("another hand", (150, 150, 150))
        return tile(match.page, f"{match.similarity:.2f}  {verdict}", colour)

    rows = [[tile(query, "query", (40, 60, 110)), *map(match_tile, found)] for query, found in matches.items()]
    return np.vstack([np.hstack(row) for row in rows])
