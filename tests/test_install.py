"""Installed in an environment that borrows nothing, the package is whole and works without torch."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
UV = (sys.executable, "-m", "uv", "--quiet")
SYSTEMS = {"linux": "x86_64-manylinux_2_28", "windows": "x86_64-pc-windows-msvc", "macos": "aarch64-apple-darwin"}
GPU_EXTRAS = {"cuda12", "cuda13"}
DEVELOPERS_EXTRAS = {"bench", "dev", "gpu-peers", "nvrtc"}
COMES_WITH = {"llvmlite": "numba", "threadpoolctl": "scikit-learn", "cupy": "cupy-cuda13x", "cupyx": "cupy-cuda13x"}


def run(*command, folder=ROOT):
    return subprocess.check_output(command, cwd=folder, text=True, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14"})


def imported_modules():
    for source in [*ROOT.glob("writerid_fast/**/*.py"), *ROOT.glob("kernels/**/*.py")]:
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    extras = [extra for name, extra in PROJECT["optional-dependencies"].items() if name not in DEVELOPERS_EXTRAS]
    declared = {re.match(r"[\w-]+", entry)[0] for group in [PROJECT["dependencies"], *extras] for entry in group}
    distributions = packages_distributions() | {module: [name] for module, name in COMES_WITH.items()}
    for module in set(imported_modules()) - sys.stdlib_module_names - {"writerid_fast"}:
        assert declared & {name.lower().replace("_", "-") for name in distributions.get(module, [module])}, module


def built_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Of the last commit, so it also finds files that were never added."""
    if not (ROOT / ".git").exists():
        pytest.skip("this copy has no git history")
    return f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD').strip()}"


@pytest.mark.install
@pytest.mark.parametrize("system", SYSTEMS)
def test_every_extra_resolves_to_wheels(system):
    """The extras that choose a CUDA version exclude each other, and each is resolved beside all the rest."""
    rest = PROJECT["optional-dependencies"].keys() - GPU_EXTRAS - {"nvrtc", "gpu-peers"}
    choices = [{"gpu-peers"}, {"nvrtc", *rest}, *({extra, *rest} for extra in GPU_EXTRAS if system != "macos")]
    for extras in choices:
        options = [f"--python-platform={SYSTEMS[system]}", *(f"--extra={extra}" for extra in extras)]
        run(*UV, "pip", "compile", "pyproject.toml", "--only-binary=:all:", *options)


@pytest.fixture(scope="module", params=[(built_wheel, "lowest"), (git_url, "highest")], ids=["oldest", "newest"])
def folder(request, tmp_path_factory):
    """Holds `environment`: a wheel with the oldest libraries that it allows, or a git URL with the newest."""
    (requirement, age), folder = request.param, tmp_path_factory.mktemp("install")
    run(*UV, "venv", "--python", sys.executable, folder / "environment")
    install = (*UV, "pip", "install", "--python", folder / "environment")
    if age == "lowest":
        run(*install, "--resolution=lowest-direct", "--only-binary=:all:", "--requirements", "pyproject.toml")
    run(*install, requirement(folder))
    return folder


def installed(folder, program, *arguments, within=None):
    return run(folder / "environment" / "bin" / program, *arguments, folder=within or folder)


@pytest.mark.install
def test_an_install_is_whole_and_small(folder):
    (site_packages,) = folder.glob("environment/lib/python*/site-packages")
    assert not (site_packages / "kernels").exists() and not (site_packages / "torch").exists()
    for source in ROOT.glob("kernels/*/*.cu*"):
        assert (site_packages / "writerid_fast" / source.relative_to(ROOT)).exists()
    assert sum(file.stat().st_size for file in site_packages.rglob("*")) < 1e9


@pytest.mark.install
def test_the_commands_run_without_torch(folder):
    assert "identify" in installed(folder, "writerid-fast", "--help")
    assert "extra `train`" in installed(folder, "writerid-fast", "info")
    assert installed(folder, "writerid-fast", "demo")
    pages = sorted(folder.glob("writerid-demo/**/*-?.png"))[:4]
    installed(folder, "writerid-fast", "index", *pages[1:], "-o", "archive")
    assert pages[1].name in installed(folder, "writerid-fast", "search", "archive", pages[0])

    train = [folder / "environment/bin/writerid-fast", "train", *pages, "-o", "model.safetensors"]
    refusal = subprocess.run(train, cwd=folder, capture_output=True, text=True, check=False)
    assert refusal.returncode == 1 and "extra `train`" in refusal.stderr and "Traceback" not in refusal.stderr


@pytest.mark.install
def test_the_estimators_and_the_large_index_run(folder):
    program = """if True:
        import numpy as np, writerid_fast as wf
        from sklearn.pipeline import make_pipeline
        from writerid_fast.collection.search.scan import ShortIndex

        pages = np.random.default_rng(0).laplace(size=(30, 100, 4)).astype("f4")
        steps = wf.FisherVectors(2), wf.Whitening(), wf.ExemplarSVM(1), wf.FastICA(2, tol=1), wf.MiniBatchKMeans(3)
        assert len(set(make_pipeline(*steps).fit_predict(pages))) == 3
        codes = np.arange(256, dtype="u1")[:, None].repeat(128, axis=1)
        assert ShortIndex(codes).nearest(np.ones((1, 1024), "f4"), 1) == 255
        assert ShortIndex(codes).nearest(np.ones((1, 1024), "f4"), 1, without=range(128, 256)) == 127
    """
    installed(folder, "python", "-c", program)


@pytest.mark.install
def test_python_in_the_checkout_finds_the_kernels(folder):
    installed(folder, "python", "-c", "from writerid_fast.kernels.crop import cpu", within=ROOT)


@pytest.mark.install
@pytest.mark.parametrize("within", [ROOT, None], ids=["checkout", "elsewhere"])
def test_the_benchmarks_run(folder, within):
    arguments = ["-m", "benchmarks", "power", "--shape", "20,000", "--ours"]
    assert "| ours " in installed(folder, "python", *arguments, within=within)
