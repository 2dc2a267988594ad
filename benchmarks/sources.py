"""What a ZIP, XML or a slow IIIF server adds to indexing a book, and how well its main text tells its hands.

    python -m benchmarks.sources DATA

It exits with 1 if a figure misses its target.
"""

import argparse
import csv
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

import writerid_fast as wf

MOST_RATIO, LEAST_MAP, LEAST_RAND_INDEX = 1.1, 97, 0.9
SECONDS_A_REPLY = 0.08  # Over two connections, about as long as encoding takes.


class _SlowHandler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(SECONDS_A_REPLY)
        super().do_GET()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def served(book: Path, folder: Path) -> Iterator[Path]:
    """A manifest of the book's images on a local server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_SlowHandler, directory=str(book))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        images = [f"http://127.0.0.1:{server.server_port}/{file.name}" for file in sorted(book.iterdir())]
        canvases = [{"items": [{"items": [{"body": image}]}]} for image in images]
        (manifest := folder / "manifest.json").write_text(json.dumps({"type": "Manifest", "items": canvases}))
        yield manifest
        server.shutdown()


def without_glosses(alto: Path, folder: Path) -> Path:
    """The same lines, with the glosses typed as something that is not stored."""
    folder.mkdir()
    for file in alto.iterdir():
        text = file.read_text("utf-8").replace("MarginTextZone", "StampZone").replace("InterlinearLine", "MusicLine")
        (folder / file.name).write_text(text, "utf-8")
    return folder


def scores(collection: wf.Collection, table: Path) -> tuple[float, float]:
    """The mAP and the adjusted Rand index, over the pages that have one hand."""
    with table.open() as file:
        hands = {row["page"]: row["writer"] for row in csv.DictReader(file) if "+" not in row["writer"]}
    vectors = dict(zip((page.name for page in collection.pages), collection.vectors(), strict=True))
    groups = {name: number for number, group in enumerate(collection.group()) for name in group.pages}
    precision = wf.evaluate(np.array([vectors[name] for name in hands]), list(hands.values()))["map"]
    return precision, adjusted_rand_score(list(hands.values()), [groups[name] for name in hands])


def main(data: Path, folder: Path, rounds: int) -> bool:
    book, alto, model = data / "books/vlo41", data / "books/vlo41-alto", wf.load_model(device="cpu")
    os.environ |= {"WRITERID_FAST_CACHE": str(folder / "run/cache"), "no_proxy": "127.0.0.1"}
    model.encode(sorted(book.iterdir())[:2])
    with served(book, folder) as manifest:
        cases: dict[str, tuple[Path | str, Path | bool]] = {
            "A folder": (book, True),
            "A ZIP": (shutil.make_archive(str(folder / "book"), "zip", book), True),
            "A slow server": (manifest, True),
            "ALTO, main text only": (book, without_glosses(alto, folder / "main")),
            "ALTO with its glosses": (book, alto),
        }
        seconds, counts = dict.fromkeys(cases, float("inf")), {}
        for name, (pages, layout) in [*cases.items()] * rounds:
            shutil.rmtree(folder / "run", ignore_errors=True)
            collection, start = wf.Collection.create(folder / "run/collection", model), time.perf_counter()
            collection.add(pages, layout=layout)
            seconds[name], counts[name] = min(seconds[name], time.perf_counter() - start), len(collection.pages)
    ratios = {name: taken / seconds["A folder"] for name, taken in seconds.items()}
    print("| Source | Vectors | Seconds | Against the folder |\n|---|---|---|---|")
    for name in cases:
        print(f"| {name} | {counts[name]} | {seconds[name]:.2f} | {ratios[name]:.2f} |")
    downloading = counts["A slow server"] * SECONDS_A_REPLY / 2
    precision, rand_index = scores(collection, data / "books/vlo41-hands.csv")
    print(f"\nDownloading alone takes {downloading:.2f} s. mAP {precision:.1f}, adjusted Rand index {rand_index:.2f}")
    overlaps = seconds["A slow server"] < seconds["A folder"] + downloading / 2
    del ratios["A slow server"]
    return overlaps and max(ratios.values()) <= MOST_RATIO and precision >= LEAST_MAP and rand_index >= LEAST_RAND_INDEX


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(given.data, Path(scratch), given.rounds))
