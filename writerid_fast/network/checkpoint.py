"""The state of a training run in one safetensors file, tied to the data and settings that it came from."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ..atomic import replacing


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str

    def save(self, tensors: dict[str, torch.Tensor], position: dict[str, Any]) -> None:
        """Replace the file in one move, so that a kill leaves the old state or the new."""
        metadata = {"fingerprint": self.fingerprint, "position": json.dumps(position)}
        content = safetensors.torch.save({name: t.cpu().contiguous() for name, t in tensors.items()}, metadata)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as unfinished:
            unfinished.write_bytes(content)

    def restore(self, tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
        """Overwrite `tensors` with the saved ones and return the saved position."""
        advice = "delete it, or choose another path, to start afresh"
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
                if metadata.get("fingerprint") != self.fingerprint:
                    raise ValueError(f"{self.path} is not a checkpoint of these pages, recipe and seed: {advice}")
                for name, tensor in tensors.items():
                    tensor.copy_(file.get_tensor(name))
        except safetensors.SafetensorError as error:
            raise ValueError(f"{self.path} is not a readable checkpoint ({error}): {advice}") from error
        return json.loads(metadata["position"])
