import itertools
import threading
import time
from contextlib import nullcontext
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tests.gpu import CUDA
from writerid_fast import streaming
from writerid_fast.kernels.runtime import streams, threads
from writerid_fast.kernels.runtime.devices import Device
from writerid_fast.pages import NoWritingError
from writerid_fast.streaming import map_pages


class HostArray(np.ndarray):
    def set(self, source, stream):
        assert stream.owner == threading.get_ident()
        self[...] = source


class HostStream:
    """Fails if two threads use it at once."""

    def __init__(self, non_blocking=False):
        self.owner = None

    def __enter__(self):
        assert self.owner is None
        self.owner = threading.get_ident()

    def __exit__(self, *error):
        pass

    def synchronize(self):
        self.owner = None


@pytest.fixture(params=["cpu", "mock-gpu", CUDA])
def device(request, monkeypatch):
    if request.param != "mock-gpu":
        return request.param
    cuda = SimpleNamespace(Stream=HostStream, get_current_stream=HostStream, Device=nullcontext)
    monkeypatch.setattr(Device, "xp", SimpleNamespace(cuda=cuda, empty=HostArray))
    monkeypatch.setattr(streaming, "pinned_like", np.empty_like)
    monkeypatch.setattr(streaming, "resolve", lambda name: Device(99))
    return "cuda:99"


def numbered(count=None):
    return (np.full((4, 4), number % 256, np.uint8) for number in itertools.islice(itertools.count(), count))


def number_of(page):
    time.sleep(0.001 * (int(page[0, 0]) % 3))
    return int(page[0, 0])


@pytest.mark.parametrize("count", [0, 1, 50])
def test_outcomes_come_in_order(device, count):
    outcomes = list(map_pages(number_of, numbered(count), device, threads=4))
    assert outcomes == [(f"pages[{number}]", number, None) for number in range(count)]


def test_an_endless_input_is_read_only_a_little_ahead_and_closing_ends_the_threads(device):
    taken = itertools.count()
    outcomes = map_pages(number_of, (page for page, _ in zip(numbered(), taken, strict=False)), device, threads=2)
    for _ in range(20):
        next(outcomes)
    outcomes.close()
    assert next(taken) < 40
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("writerid-page")]


def test_a_bad_page_is_named_and_the_rest_go_on(device, tmp_path):
    def refuse_one(page):
        if number_of(page) == 1:
            raise NoWritingError("blank")

    (tmp_path / "empty.png").touch()
    errors = [str(outcome.error) for outcome in map_pages(refuse_one, [*numbered(3), tmp_path], device)]
    assert errors == ["None", "pages[1]: no writing: blank", "None", "empty.png: unreadable: the file is empty"]


def test_other_errors_are_not_swallowed(device):
    with pytest.raises(ZeroDivisionError):
        list(map_pages(lambda page: 1 / number_of(page), numbered(), device))


@pytest.mark.parametrize("device", ["mock-gpu"], indirect=True)
def test_streams_are_reused(device):
    for _ in range(3):
        list(map_pages(number_of, numbered(20), device))
    assert len(streams._idle[Device(99)]) <= streaming.GPU_WORKERS


@pytest.mark.parametrize(("pages", "each"), [(1, 4), (2, 2), (9, 1)])
def test_cpu_workers_divide_the_threads(pages, each):
    assert {outcome.value for outcome in map_pages(lambda page: threads.count(), numbered(pages), "cpu", 4)} == {each}


def test_opencv_keeps_to_the_threads_asked_for():
    before, page = cv2.getNumThreads(), np.full((40, 40), 255, np.uint8)
    assert [outcome.value for outcome in map_pages(lambda _: cv2.getNumThreads(), page, "cpu", 1)] == [1]
    assert cv2.getNumThreads() == before
