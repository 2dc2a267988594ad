"""The package as a guest in someone else's program: light to import, cached, and safe with threads and forks."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest

from tests.every_kernel import run_every_kernel

ROOT = Path(__file__).parents[1]
HEAVY = {"torch", "cupy", "numba", "sklearn", "scipy", "cv2", "faiss", "PIL", "matplotlib", "openvino"}


def run_python(program, *options, folder=ROOT, **environment):
    command = [sys.executable, *options, "-c", dedent(program)]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True, timeout=600)


@pytest.mark.parametrize("module", ["writerid_fast", "writerid_fast.kernels", "writerid_fast.cli"])
def test_importing_loads_no_heavy_library(module):
    assert not HEAVY.intersection(run_python(f"import sys, {module}; print(*sys.modules)").split())


def test_threads_may_call_kernels_at_once():
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: run_every_kernel(), range(12)))
    expected = run_every_kernel()
    assert all(result == expected for result in results)


def test_a_second_run_compiles_nothing():
    run_every_kernel()
    compiled = run_python("""
        from numba.core.event import install_recorder
        from tests.every_kernel import run_every_kernel

        with install_recorder("numba:compile") as recorder:
            run_every_kernel()
        print(*{event.data["dispatcher"] for _, event in recorder.buffer})
    """)
    assert not compiled.strip()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform does not fork")
def test_a_forked_child_may_call_kernels():
    program = """
        import multiprocessing
        from tests.every_kernel import run_every_kernel

        expected = run_every_kernel()
        with multiprocessing.get_context("fork").Pool(1) as child:
            assert child.apply_async(run_every_kernel).get(timeout=120) == expected
        assert run_every_kernel() == expected
    """
    run_python(program, OMP_NUM_THREADS="3")


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    package, no_caches = tmp_path / "writerid_fast", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "writerid_fast", package, ignore=no_caches)
    shutil.copytree(ROOT / "kernels", package / "kernels", ignore=no_caches)
    # Permissions do not stop root, but a file in the place of each cache folder does.
    for folder, _, _ in os.walk(tmp_path):
        Path(folder, "__pycache__").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__"))
    program = """
        from writerid_fast import kernels

        assert kernels.power_normalize([[-9.0, 0.0]]).round(5).tolist() == [[-1, 0]]
        print(kernels.__file__)
    """
    # -S leaves out the editable install's import hook, so that the copy is what runs.
    libraries = os.pathsep.join(filter(None, sys.path))
    assert run_python(program, "-S", folder=tmp_path, PYTHONPATH=libraries, **blocked).startswith(str(package))
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_cached_file_that_is_cut_short_is_compiled_again(tmp_path):
    program = "from writerid_fast import kernels; print(kernels.power_normalize([[-9.0, 0.0]]))"
    expected = run_python(program, NUMBA_CACHE_DIR=str(tmp_path))
    for pattern, share in (("*.nbi", 0), ("*.nbc", 0.5)):
        (file,) = tmp_path.rglob(pattern)
        size = int(share * file.stat().st_size)
        os.truncate(file, size)
        assert run_python(program, NUMBA_CACHE_DIR=str(tmp_path)) == expected
        assert file.stat().st_size > size
