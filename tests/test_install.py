"""Installed outside the checkout, the package is whole and its demo runs."""

import ast
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DEVELOPERS_EXTRAS = {"dev", "gpu-peers"}
COMES_WITH = {"llvmlite": "numba", "threadpoolctl": "scikit-learn", "cupy": "cupy-cuda13x", "cupyx": "cupy-cuda13x"}


def run(*command, folder=ROOT):
    return subprocess.check_output(command, cwd=folder, text=True)


def imported_modules():
    for source in [*ROOT.glob("writerid_fast/**/*.py"), *ROOT.glob("kernels/**/*.py")]:
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [extra for name, extra in project["optional-dependencies"].items() if name not in DEVELOPERS_EXTRAS]
    declared = {re.match(r"[\w-]+", entry)[0] for group in [project["dependencies"], *extras] for entry in group}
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
@pytest.mark.parametrize("requirement", [built_wheel, git_url])
def test_the_demo_runs_from_an_install(requirement, tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement(tmp_path))
    # Borrows the libraries, which are gigabytes. A folder named in a .pth file has its own import hooks ignored.
    (site_packages,) = environment.glob("lib/python*/site-packages")
    (site_packages / "libraries.pth").write_text(sysconfig.get_path("platlib"))

    location = run(python, "-c", "from writerid_fast import kernels; print(kernels.__file__)", folder=tmp_path)
    assert location.startswith(str(site_packages))
    assert not (site_packages / "kernels").exists()
    for source in ROOT.glob("kernels/*/*.cu*"):
        assert (site_packages / "writerid_fast" / source.relative_to(ROOT)).exists()
    assert run(environment / "bin" / "writerid-fast", "demo", folder=tmp_path)
