"""`writerid-fast info`."""

import json
from typing import Any

from .options import Device, Json, ModelFile


def info(model: ModelFile = None, device: Device = "auto", as_json: Json = False) -> None:
    """Show versions, devices and the back ends in use; with --model, that model's too."""
    from ..environment import describe_environment, describe_model

    report = describe_environment(device)
    if model:
        report["model"] = describe_model(model, device)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _print_entries(report)


def _print_entries(entries: dict[str, Any], indent: str = "") -> None:
    for name, value in entries.items():
        if isinstance(value, dict):
            print(f"{indent}{name}")
            _print_entries(value, indent + "  ")
        else:
            print(f"{indent + name:26}{', '.join(value) if isinstance(value, list) else value}")
