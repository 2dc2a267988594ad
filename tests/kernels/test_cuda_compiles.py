"""Every CUDA kernel compiles as CuPy would compile it, for each generation of card. No GPU is needed.

NVRTC compiles only the template instances that are named. To find them, the launch code runs over a sweep of
shapes with a launch that just takes notes.
"""

import hashlib
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from tests import shim
from writerid_fast import kernels
from writerid_fast.kernels.cluster import origin_and_reach, scaled_rows
from writerid_fast.kernels.decorrelate import decorrelate
from writerid_fast.kernels.dense import FusedDense, Layer
from writerid_fast.kernels.runtime import cuda, threads

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
pathfinder = pytest.importorskip("cuda.pathfinder")

ROOT = Path(__file__).parents[2]
SOURCES = sorted(ROOT.glob("kernels/*/*.cu"))
PASSED = ROOT / "build" / "nvrtc"
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


def zeros(*shape):
    return np.zeros(shape, np.float32)


def sweep_shapes():
    """Reaches every choice of template arguments that the launch code can make, but for the search's exact width."""
    for width in (5, 32, 50, 64, 96, 128, 130, 192, 200, 256, 270):  # each count of 32-wide spans, whole and ragged
        for clusters in (2, 2**16):
            for k in (1, 2):
                kernels.nearest(zeros(1, width), zeros(clusters, width), k)
            kernels.vlad(zeros(1, width), [0, 1], zeros(1, clusters, width))
    for clusters in (50, 100, 200, 250, 300):  # each layout of few centres, then ungrouped many
        kernels.nearest(zeros(1, 64), zeros(clusters, 64))
    kernels.project(zeros(50, 1), zeros(50, 1))
    kernels.power_normalize(zeros(1, 2**19))
    for width in (1, 34, *range(16, 161, 16)):
        for rows in (1, 8):
            kernels.project(zeros(rows, width), zeros(2, width))
        for power in (0.5, 0.3):
            kernels.power_normalize(zeros(1, width), power)
        for contrast in ("cube", "logcosh", "exp"):
            kernels.ica_update(zeros(1, width), zeros(1, width), contrast)
        decorrelate(np.eye(width, dtype=np.float32))
    for dtype in (np.uint8, np.uint16, np.float32, np.float64):
        kernels.crop_patches(np.zeros((1, 1), dtype), zeros(1, 2))
    for dtype in (np.float32, np.float64):
        scaled_rows(np.zeros((1, 1), dtype), np.arange(1), np.zeros(1), 1.0)
        origin_and_reach(np.zeros((1, 1), dtype), 1)
    for squares in (False, True):
        kernels.mixture_statistics(zeros(1, 1), [0, 1], np.ones((1, 3)), squares)
    kernels.binarize(np.zeros((1, 1), np.uint8))
    kernels.keypoints(np.zeros((64, 64), np.uint8))
    FusedDense([Layer(np.zeros((1, 256), np.int8), zeros(1), zeros(1))])(np.zeros((1, 32, 32), np.uint8))


@cache
def instances(architecture):
    """The names of the kernels that such a card runs, by source file."""
    names = defaultdict(set)

    def take_note(source, name, device):
        names[source.name].add(name)
        return Mock(max_dynamic_shared_size_bytes=0)

    with shim.running(), pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
        patch.setattr(cuda, "_function", take_note)
        patch.setitem(shim.ATTRIBUTES, "ComputeCapabilityMajor", architecture // 10)
        # No kernel runs, so results must start from values that the calling code accepts.
        patch.setattr(np, "empty", np.zeros)
        patch.setattr(np, "empty_like", np.zeros_like)
        sweep_shapes()
    for source in SOURCES:
        text = source.read_text()
        if architecture >= 80 or not re.search(r"\bmma\w*\(", text):
            names[source.name] |= {name for template, name in cuda.KERNEL.findall(text) if not template}
    return names


def compile_errors(text, names, architecture):
    """NVRTC's log if the kernels do not compile, else None."""
    # The target is sm_, not compute_, so that the PTX is assembled too.
    options = [*cuda.OPTIONS, *CUPY_OPTIONS, f"-arch=sm_{architecture}"]
    options.append(f"-I{pathfinder.find_nvidia_header_directory('cudart')}")
    passed = PASSED / hashlib.sha256(repr((text, names, options, nvrtc.nvrtcVersion())).encode()).hexdigest()
    if passed.exists():
        return None
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"kernel.cu", 0, [], [])
    for name in names:
        nvrtc.nvrtcAddNameExpression(program, name.encode())
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        return f"{names}: {status!r}\n{log.decode()}"
    PASSED.mkdir(parents=True, exist_ok=True)
    passed.touch()
    return None


@pytest.mark.parametrize("architecture", [75, 80, 90])
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_compiles(source, architecture):
    names = sorted(instances(architecture)[source.name])
    if not names:
        pytest.skip("this card takes the plain route")
    cores = min(threads.count(), len(names))
    shares = [names[first::cores] for first in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        errors = pool.map(lambda share: compile_errors(cuda.source_text(source), share, architecture), shares)
    assert not (log := "\n".join(filter(None, errors))), log


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_the_sweep_misses_no_kernel(source):
    text, found = source.read_text(), instances(90)[source.name]
    declared = {name for _, name in cuda.KERNEL.findall(text)}
    assert len(declared) == len(re.findall(r"__global__\s+void", text))
    assert declared == {name.partition("<")[0] for name in found}


def test_an_instruction_that_the_card_lacks_fails_the_check():
    probes = cuda.source_text(ROOT / "tests" / "shim" / "probes.cu")
    assert compile_errors(probes, ["multiply"], 80) is None
    assert "sm_80" in compile_errors(probes, ["multiply"], 75)
