"""Versions, devices and the back ends in use: what a bug report needs."""

import platform
from dataclasses import asdict
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from .descriptors.torch_extra import require_torch
from .kernels.runtime import devices, threads
from .model import load_model

_PACKAGES = ("numpy", "numba", "torch", "cupy", "opencv", "scikit-learn", "pillow", "safetensors", "openvino")


def describe_environment(device: str = "auto") -> dict[str, Any]:
    place = devices.resolve(device)
    installed = {str(package.name).lower(): package.version for package in metadata.distributions()}
    llvm = import_module("llvmlite.binding")
    features = llvm.get_host_cpu_features()
    return {
        "writerid-fast": installed.get("writerid-fast"),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "processor": llvm.get_host_cpu_name(),
        "instructions": [name for name in ("avx2", "avx512f", "avx512bf16", "amx-bf16", "neon") if features.get(name)],
        "threads": threads.count(),
        "gpus": _gpus(),
        "device": str(place),
        "kernels": "CUDA through CuPy" if place.is_cuda else "Numba",
        "training": _training(device),
        # CuPy and OpenCV come under several names, such as cupy-cuda12x.
        "packages": {name: installed[name] for name in sorted(installed) if name.startswith(_PACKAGES)},
    }


def _training(device: str) -> str:
    try:
        require_torch()
    except RuntimeError as problem:
        return f"none: {problem}"
    return "torch on the " + ("GPU" if device != "cpu" and import_module("torch").cuda.is_available() else "CPU")


def _gpus() -> list[str] | str:
    if problem := devices.cuda_problem():
        return f"none: {problem}"
    runtime = import_module("cupy").cuda.runtime
    return [
        f"{card['name'].decode()} (sm_{card['major']}{card['minor']}, {card['totalGlobalMem'] / 2**30:.0f} GiB)"
        for card in map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
    ]


def describe_model(path: Path, device: str = "auto") -> dict[str, Any]:
    model = load_model(path, device)
    return {
        "fingerprint": model.fingerprint,
        "dimensions": model.dimensions,
        "network runs on": model.embedder.backend if model.embedder else "it has none",
        "recipe": asdict(model.recipe),
    }
