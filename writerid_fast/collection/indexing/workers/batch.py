"""What runs on a Dask worker: a batch of pages through the model, which the process loads once."""

import socket
import tempfile
import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ....kernels.runtime import threads as kernel_threads
from ....model import Model
from ....storage.identity import Stamp, stamp_of
from ...store.catalogue import PageRow
from .encoding import Encoded, ModelSetup, encode_rows, rehearse

_loading = threading.Lock()


class Seen(NamedTuple):
    """`stamp` is the file's as the worker saw it."""

    encoded: Encoded
    stamp: Stamp


def get_ready(setup: ModelSetup, model_bytes: bytes) -> str | None:
    """Prove that this worker can encode. Returns a name for its GPU that only workers on the same card share."""
    model = _model(setup, model_bytes)
    rehearse(model)
    if not model.device.is_cuda:
        return None
    return f"{model.device.xp.cuda.Device(model.device.index).pci_bus_id} of {socket.gethostname()}"


def encode_batch(setup: ModelSetup, model_bytes: bytes, rows: list[PageRow], threads: int) -> list[Seen]:
    stamps = [stamp_of(row.source) for row in rows]
    with kernel_threads.limit(threads):
        return list(map(Seen, list(encode_rows(_model(setup, model_bytes), rows)), stamps))


def _model(setup: ModelSetup, model_bytes: bytes) -> Model:
    with _loading:
        slot = _slot(setup.fingerprint, setup.device)
        if not slot:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, setup.file.name)
                file.write_bytes(model_bytes)
                slot.append(setup._replace(file=file, threads=None).load())
        return slot[0]


@lru_cache(maxsize=2)
def _slot(*key: object) -> list[Model]:
    """The place of one of the models that were used last."""
    return []
