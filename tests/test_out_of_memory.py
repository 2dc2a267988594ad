"""Running out of a GPU's memory shrinks the batch and changes no result."""

import gc
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import writerid_fast as wf
from tests import shim
from tests.gpu import needs_gpu
from tests.kernels.test_sift import blotches
from tests.test_pages import scribble
from writerid_fast import kernels
from writerid_fast.descriptors import gradient_steps
from writerid_fast.descriptors.training import train_network
from writerid_fast.kernels.runtime.memory import in_batches_that_fit
from writerid_fast.kernels.sift import cuda_levels
from writerid_fast.model import batching
from writerid_fast.recipes.schedule import Schedule
from writerid_fast.streaming import Outcome


def with_room_for(most, function, size=len, error=MemoryError):
    def limited(*arguments):
        if size(arguments[-1]) > most:
            limited.refusals += 1
            raise error("out of memory")
        return function(*arguments)

    limited.refusals = 0
    return limited


@pytest.mark.parametrize("error", [MemoryError, torch.OutOfMemoryError])
def test_batches_halve_and_stay_small(error):
    items = list(range(23))
    work = with_room_for(5, list, error=error)
    batches = in_batches_that_fit(lambda some: work(items[some]), 2, 23, 16)
    assert [item for batch in batches for item in batch] == items[2:]
    assert (work.refusals, len(batches)) == (2, 6)


@pytest.mark.parametrize(("room", "error"), [(0, MemoryError), (5, ValueError)])
def test_what_no_smaller_batch_can_mend_is_raised(room, error):
    work = with_room_for(room, list, error=error)
    with pytest.raises(error):
        in_batches_that_fit(lambda some: work(range(9)[some]), 0, 9, 9)


def test_a_batch_of_pages_shrinks():
    pages = (Outcome(str(number), number, None) for number in range(11))
    double = with_room_for(3, lambda numbers: [2 * number for number in numbers])
    assert [page.value for page in batching.in_batches(double, pages)] == list(range(0, 22, 2))
    assert double.refusals


def test_embedding_and_aggregating_shrink(monkeypatch):
    model = wf.load_model(device="cpu")
    patches, offsets = model.patches(scribble(0, 130))[:60], [0, 20, 40, 60]
    descriptors = model.embed(patches)
    vectors = model.aggregate(descriptors, offsets)
    monkeypatch.setattr(model.embedder, "_embed", embed := with_room_for(16, model.embedder._embed))
    monkeypatch.setattr(model, "_aggregate", aggregate := with_room_for(2, model._aggregate))
    np.testing.assert_array_equal(model.embed(patches), descriptors)
    np.testing.assert_array_equal(model.aggregate(descriptors, offsets), vectors)
    assert embed.refusals and aggregate.refusals


def test_the_detector_takes_narrower_bands(monkeypatch):
    image = blotches((60, 40))
    with shim.running():
        expected = kernels.keypoints(image)
        monkeypatch.setattr(cuda_levels, "allocate", allocate := with_room_for(200_000, cuda_levels.allocate, int))
        np.testing.assert_array_equal(kernels.keypoints(image), expected)
    assert allocate.refusals


@contextmanager
def gpu_with(megabytes):
    import cupy

    pool = cupy.get_default_memory_pool()
    gc.collect()
    pool.free_all_blocks()
    pool.set_limit(pool.total_bytes() + megabytes * 2**20)
    try:
        yield
    finally:
        pool.set_limit(0)


@needs_gpu
def test_cuda_pages_are_encoded_in_little_memory():
    model, pages = wf.load_model(device="cuda"), [np.tile(scribble(seed, 200), (4, 4)) for seed in range(9)]
    vectors, points = model.encode(pages), kernels.keypoints(model.device.put(pages[0])).get()
    with gpu_with(120):  # The network alone takes 300 MB for a whole launch.
        np.testing.assert_array_equal(model.encode(pages), vectors)
    with gpu_with(30):
        np.testing.assert_array_equal(kernels.keypoints(model.device.put(pages[0])).get(), points)


@needs_gpu
def test_cuda_names_a_page_that_cannot_fit_and_goes_on():
    model, small = wf.load_model(device="cuda"), scribble(0, 130)
    with gpu_with(120):
        large, after = model.encode_pages([np.pad(small, 5000, constant_values=255), small])
    assert "too little free memory" in large.problem
    assert after.problem is None


@needs_gpu
def test_cuda_training_divides_its_batch(monkeypatch):
    add = with_room_for(20, gradient_steps.GradientSteps._add_gradients, error=torch.OutOfMemoryError)
    monkeypatch.setattr(gradient_steps.GradientSteps, "_add_gradients", add)
    errors = []
    monkeypatch.setattr(
        gradient_steps.CudaSteps, "close", lambda steps: errors.append(steps.error(torch.arange(640).cuda()))
    )
    labels = np.arange(640) % 2
    patches = np.random.default_rng(0).integers(100, size=(640, 32, 32), dtype=np.uint8)
    patches[labels == 1, :16] += 150
    schedule = Schedule(learning_rate=0.05, batch_size=64, max_epochs=6)
    train_network(patches, labels, 2, depth=8, schedule=schedule, device="cuda")
    assert add.refusals == 2
    assert errors[0] < 0.05
