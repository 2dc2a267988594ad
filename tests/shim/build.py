"""Builds one kernel of a `.cu` file for the host, and keeps the library under the hash of all that went into it."""

import ctypes
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

from writerid_fast.kernels.runtime.cuda import source_text

HEADERS = Path(__file__).parent
LIBRARIES = HEADERS.parents[1] / "build" / "shim"
COMMAND = [
    *("g++", "-std=c++17", "-O2", "-march=native", "-shared", "-fPIC", "-fvisibility=hidden", "-w"),
    *("-fno-strict-aliasing", "-fcf-protection=none", "-fsanitize=alignment,bounds"),
]
if "libasan" in os.environ.get("LD_PRELOAD", ""):
    COMMAND += ["-g", "-fsanitize=address", "--param=asan-stack=0"]  # It cannot follow the fibers' stacks.


@cache
def _toolchain():
    """The compiler's version, the CPU it builds for, and the shim's headers."""
    macros = subprocess.check_output([*COMMAND, "-dM", "-E", "-xc++", os.devnull], text=True)
    return [*COMMAND, *sorted(macros.splitlines()), *(header.read_text() for header in sorted(HEADERS.glob("*.h")))]


def build(source, name):
    text = source_text(source)  # ptx_twins.h takes the place of ptx.cuh by defining its guard
    unit = f'#include "ptx_twins.h"\n#line 1 "{source.name}"\n{text}\nSHIM_EXPORT({name})\n'
    digest = hashlib.sha256("\0".join([unit, *_toolchain()]).encode()).hexdigest()[:20]
    library = LIBRARIES / f"{source.stem}-{digest}.so"
    if not library.exists():
        LIBRARIES.mkdir(parents=True, exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}")
        command = [*COMMAND, "-I", HEADERS, "-xc++", "-", "-o", partial]
        compiler = subprocess.run(command, input=unit, capture_output=True, text=True, check=False)
        if compiler.returncode:
            raise RuntimeError(f"g++ cannot build {name} of {source}:\n{compiler.stderr}")
        partial.replace(library)
    # PyDLL keeps the GIL, which serialises launches: the fibers and shared memory are global.
    return ctypes.PyDLL(library)
