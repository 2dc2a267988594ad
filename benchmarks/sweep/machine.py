"""Names the hardware and the software that a sweep runs on."""

import platform
import re
from importlib import import_module, metadata
from pathlib import Path

from writerid_fast.kernels.runtime import threads

_PACKAGES = ("numpy", "numba", "torch", "cupy", "faiss", "flashlib", "scikit-learn", "opencv")


def hardware(device: str, avx2_only: bool) -> str:
    if device == "cuda":
        return import_module("cupy").cuda.runtime.getDeviceProperties(0)["name"].decode()
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else []
    cores = "one thread" if threads.count() == 1 else f"{threads.count()} threads"
    return f"{names[0] if names else platform.machine()}, {cores}" + ", AVX2 only" * avx2_only


def software() -> str:
    installed = {str(package.name).lower(): package.version for package in metadata.distributions()}
    chosen = [f"{name} {installed[name]}" for name in sorted(installed) if name.startswith(_PACKAGES)]
    return ", ".join([f"Python {platform.python_version()}", *chosen])
