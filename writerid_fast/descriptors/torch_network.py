"""Runs any torch module on patches: the path of other networks, and of GPUs without tensor cores."""

import copy
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch

from ..kernels.resnet import SIDE
from ..kernels.runtime.devices import Device


class TorchNetwork:
    """A float32 copy of a module in evaluation mode, from uint8 host patches to host features."""

    def __init__(self, module: torch.nn.Module, device: Device) -> None:
        self.device = str(device) if torch.cuda.is_available() else "cpu"
        self._batch = 32 if self.device == "cpu" else 1024
        self._module = copy.deepcopy(module).to(self.device, torch.float32).eval()

    @classmethod
    def from_weights(cls, module: torch.nn.Module, weights: Mapping[str, np.ndarray], device: Device) -> Self:
        for name, tensor in module.state_dict().items():
            if tensor.is_floating_point():  # Batch norm's count of batches does not matter.
                if name not in weights or weights[name].shape != tensor.shape:
                    raise ValueError(
                        f"a {type(module).__name__} needs a weight {name!r} of shape {tuple(tensor.shape)}"
                    )
                tensor.copy_(torch.tensor(weights[name]))
        return cls(module, device)

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self._module.state_dict().items()}

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        starts = range(0, len(patches), self._batch)
        return np.concatenate([self._forward(patches[start : start + self._batch]) for start in starts])

    @torch.inference_mode()
    def _forward(self, patches: np.ndarray) -> np.ndarray:
        # Torch picks its algorithms, and so its rounding, by shape: every batch is filled to the same one.
        batch = np.zeros((self._batch, 1, SIDE, SIDE), np.uint8)
        batch[: len(patches), 0] = patches
        features = self._module(torch.from_numpy(batch).to(self.device) / 255)
        if not isinstance(features, torch.Tensor) or features.ndim != 2 or len(features) != len(batch):
            given = tuple(features.shape) if isinstance(features, torch.Tensor) else type(features).__name__
            raise ValueError(f"the network must map {batch.shape} to ({len(batch)}, features), but it gives {given}")
        return features[: len(patches)].cpu().numpy()
