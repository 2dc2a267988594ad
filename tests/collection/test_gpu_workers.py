"""The parts of a worker that only a GPU reaches. They need no Dask."""

import numpy as np

import writerid_fast as wf
from tests.gpu import needs_gpu
from writerid_fast.collection.indexing.workers import batch, local
from writerid_fast.collection.indexing.workers.encoding import ModelSetup

pytestmark = needs_gpu


def test_a_cuda_worker_names_its_card(collection):
    setup = ModelSetup(collection.path / "model.safetensors", collection.fingerprint, "cuda", None)
    bus, host = batch.get_ready(setup, setup.file.read_bytes()).split(" of ")
    assert bus.count(":") == 2 and host


def test_a_child_process_encodes_on_cuda_as_its_parent_does(collection, scans, monkeypatch, caplog):
    monkeypatch.setattr(local, "MANY_PAGES", 1)
    on_gpu = wf.Collection.open(collection.path, "cuda")
    names = on_gpu.add(scans).encoded
    assert len(names) == 6 and "could not start" not in caplog.text
    np.testing.assert_array_equal(on_gpu.vectors(), on_gpu.model.encode([scans / n for n in names]).astype(np.float16))
