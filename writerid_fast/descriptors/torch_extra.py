"""torch is an extra: models are used without it, and only training and networks without a kernel need it."""

from importlib.util import find_spec


def require_torch() -> None:
    """Refuses at once where torch is not installed, without the seconds that importing it takes."""
    if find_spec("torch") is None:
        raise RuntimeError(
            "this needs torch: install writerid-fast with its extra `train`, as in pip install '.[train]'"
        )
