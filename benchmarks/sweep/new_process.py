"""Contenders that are whole processes, so that starting Python and importing count."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Prepare

ROOT = Path(__file__).parents[2]
_CHILD = f"from {__name__} import serve; serve()"


def run(command: list[Any], given: bytes = b"", **environment: str) -> bytes:
    """What the command prints. In the environment's values, `{empty}` stands for a new empty folder."""
    with tempfile.TemporaryDirectory() as empty:
        variables = os.environ | {name: value.format(empty=empty) for name, value in environment.items()}
        words = list(map(str, command))
        done = subprocess.run(words, input=given, capture_output=True, cwd=ROOT, env=variables, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-2_000:])
    return done.stdout


def in_new_process(prepare: Prepare, inputs: Any, device: str, **environment: str) -> Callable[[], Any]:
    job = pickle.dumps((prepare, inputs, device))
    return lambda: pickle.loads(run([sys.executable, "-c", _CHILD], job, **environment))


def serve() -> None:
    prepare, inputs, device = pickle.load(sys.stdin.buffer)
    result = prepare(inputs, device)()
    pickle.dump(to_host(result) if hasattr(result, "__dlpack__") else result, sys.stdout.buffer)
