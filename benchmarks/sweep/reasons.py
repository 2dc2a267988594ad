"""Why ours is slower in the rows where it is. The first reason that fits a row is the one that the page gives."""

import re
from typing import NamedTuple

from .results import Result

LEVEL = 0.9
WITHIN_NOISE = "Level, to within 10%"
UNEXPLAINED = "**Not explained**"


class Reason(NamedTuple):
    rows: str
    """A regular expression, matched against `interface: variant` from its start."""
    why: str
    devices: tuple[str, ...] = ("cpu",)


BOTH, GPU = ("cpu", "cuda"), ("cuda",)
REASONS = [
    Reason(".*: cold, compiling", "Numba compiles once for each installation. The peers ship machine code"),
    Reason(
        r"(MiniBatchKMeans|FastICA|Whitening|FisherVectors|ExemplarSVM).*: cold",
        "The estimator imports scikit-learn, its base class, and then Numba",
    ),
    Reason(r"read_pages: cold", "Ours imports OpenCV as well as Pillow"),
    Reason(
        "writerid-fast group: cold",
        "Ours also loads the command line, checks each stored vector's hash and reads the whitening",
    ),
    Reason(
        "(?!kernels.crop_patches|load_model).*: cold",
        "Importing Numba and loading the first kernel takes longer than a whole small script in NumPy, OpenCV or "
        "faiss. Beside torch, ours starts sooner",
    ),
    Reason(
        "Collection.create",
        "Ours also loads, fingerprints and stores the model, and hashes each vector on writing and on reading",
    ),
    Reason(
        "Collection.open",
        "The peer maps a bare array. Ours reads the catalogue, and reads the whitened vectors and checks their CRC",
    ),
    Reason(
        "Collection.(search|identify)",
        "The peer makes one product with a bare array. Ours also looks for changes to the catalogue, whitens the "
        "query, re-ranks its neighbours and looks for duplicates",
    ),
    Reason(
        "Collection.group",
        "The peer has raw vectors in memory. Ours reads and checks them, and scores each pair both raw and whitened, "
        "relative to the two pages' best matches",
    ),
    Reason(
        "read_labels",
        "The peer is told the encoding, separator and columns, and matches names exactly. Ours finds those out, "
        "matches other folders and extensions, and reports conflicts and variant spellings",
    ),
    Reason("open_dataset", "The peer lists names. Ours opens each file to count its pages, and recognises benchmarks"),
    Reason("read_pages", "The same decoder, after ours has checked the header for size, depth and orientation"),
    Reason(
        "load_model",
        "The peer maps the file and checks nothing. Ours verifies its SHA-256 and its values, widens the whitening to "
        "float32 and lays out the weights for its kernels",
        BOTH,
    ),
    Reason(
        ".*: (tiny|one point)",
        "A fixed cost for each call: checking arguments and parameters in Python, and several calls to kernels or "
        "NumPy where the peer makes few",
    ),
    Reason(
        ".*: (tiny|one point|one row)",
        "A fixed cost for each call: checking arguments, and waiting for the card so as to refuse NaN",
        GPU,
    ),
    Reason(
        "kernels.project",
        "A plain product, in which BLAS is near the hardware's limit. Ours sums in a fixed order, so that a row has the "
        "same bits in any batch, and refuses NaN",
        BOTH,
    ),
    Reason("FastICA.transform", "The same product. Ours centres by blocks, which spares a copy, and refuses NaN", BOTH),
    Reason(
        "Whitening.*components",
        "The peer's randomised SVD approximates in float32. Ours forms the whole covariance in float64 and is exact",
    ),
    Reason(
        "Whitening",
        "The same products. Ours fits in float64, as the torch peer does and scikit-learn does not, and transforms by "
        "`project`, so that a row has the same bits in any batch",
        BOTH,
    ),
    Reason(
        "MiniBatchKMeans.fit: (K = 2|D = 768)",
        "On noise no pass gains much, so ours stops after two, and then labels every row. One round of faiss gets a "
        "lower inertia, by under 1%, and that round is all that is timed",
    ),
    Reason(
        "ExemplarSVM.*: one query",
        "Ours first inverts the negatives' Gram matrix, which a few queries repay. A query has the same bits in any "
        "batch, so a single one takes no other way",
    ),
    Reason("evaluate: float64", "Ours ranks float64 vectors in float64. The peer rounds them to float32"),
    Reason(
        "rerank",
        "The same product. Ours also checks and normalises the rows, and counts every tied neighbour, so that the "
        "pages' order does not matter",
    ),
    Reason(
        "kernels.power_normalize: power 0.3",
        "The time is NumPy's `power`, which stored vectors depend on to the last bit",
    ),
    Reason("SumPooling", "Both read each descriptor once, at the speed of memory. Ours also refuses NaN", BOTH),
]


def why_slower(result: Result, device: str) -> str:
    fitting = (reason.why for reason in REASONS if device in reason.devices and re.match(reason.rows, result.name))
    return next(fitting, WITHIN_NOISE if (result.ratio or 0) >= LEVEL else UNEXPLAINED)
