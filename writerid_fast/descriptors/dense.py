"""A dense network as torch trains it, and its rounding to the integers that `kernels.dense` evaluates."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from ..kernels.dense import MOST_ACTIVATION, SIDE, Layer

DESCRIPTOR_WIDTHS = (SIDE**2, 256, 256, 64)
_MID_INK, _INK_RANGE = 32, 40  # Inputs are centred and scaled by these, which rounding folds into the first layer.
_UNCLIPPED_SHARE = 0.9999
_USUAL_PEAK = 6.0  # of a hidden unit
_NEWTON_SCHULZ_STEPS = 3


class Dense(nn.Module):
    """From uint8 views (n, ...) of grey levels to (n, widths[-1]), with a ReLU between the layers."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths))

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        return self._outputs(views)[-1]

    @torch.no_grad()
    def rounded(self, views: torch.Tensor) -> list[Layer]:
        """Each hidden unit's seven bits cover what it gives on these views."""
        steps = [
            (outputs.quantile(_UNCLIPPED_SHARE, dim=0).clamp(min=1e-3) / MOST_ACTIVATION).cpu().numpy()
            for outputs in self._outputs(views)[:-1]
        ]
        layers: list[Layer] = []
        step_in = np.full(1, 1 / _INK_RANGE, np.float32)
        for linear, step_out in zip(self.layers, [*steps, np.ones(1, np.float32)], strict=True):
            weights, biases = (parameter.cpu().numpy() for parameter in linear.parameters())
            weights = weights * step_in
            scales = np.maximum(abs(weights).max(axis=1), 1e-12) / 127
            whole = np.rint(weights / scales[:, None])
            if not layers:
                biases = biases - _MID_INK * scales * whole.sum(axis=1)
            layers.append(Layer(whole.astype(np.int8), scales / step_out, biases / step_out))
            step_in = step_out
        return layers

    @torch.no_grad()
    def load_rounded(self, layers: Sequence[Layer]) -> None:
        """The inverse of `rounded`, but for each hidden unit's scale, which changes no output."""
        shapes = [layer.weights.shape for layer in layers]
        if shapes != [matrix.shape for matrix in self.parameters() if matrix.ndim == 2]:
            raise ValueError(f"training cannot go on from dense layers of the shapes {shapes}")
        step_in = 1 / _INK_RANGE
        for linear, (whole, scales, biases) in zip(self.layers, layers, strict=True):
            step_out = 1 if linear is self.layers[-1] else _USUAL_PEAK / MOST_ACTIVATION
            if linear is self.layers[0]:
                biases = biases + _MID_INK * scales * whole.sum(axis=1)
            for parameter, array in zip(linear.parameters(), (whole * scales[:, None] / step_in, biases), strict=True):
                parameter.copy_(torch.tensor(array * step_out))
            step_in = step_out

    def _outputs(self, views: torch.Tensor) -> list[torch.Tensor]:
        place = views.device.type
        kind = torch.get_autocast_dtype(place) if torch.is_autocast_enabled(place) else torch.float32
        x, outputs = (~views.flatten(1) >> 1).to(kind).sub_(_MID_INK).div_(_INK_RANGE), []
        for layer in self.layers:
            x = layer(x) if layer is self.layers[-1] else layer(x).relu_()
            outputs.append(x)
        return outputs


def reduced_precision(device: torch.device) -> torch.autocast:
    """Emulated bfloat16 is slower than float32."""
    is_native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


class Optimiser:
    """Muon (Jordan et al. 2024) for the hidden layers, which need half the steps with it, and AdamW for the rest.

    `state` holds the tensors that a checkpoint needs.
    """

    def __init__(self, model: nn.Module, weight_decay: float, momentum: float = 0.95) -> None:
        layers = (part.layers[:-1] for part in model.modules() if isinstance(part, Dense))
        hidden = [parameter for some in layers for parameter in some.parameters() if parameter.ndim == 2]
        others = [parameter for parameter in model.parameters() if all(parameter is not matrix for matrix in hidden)]
        self._parts = (
            torch.optim.AdamW(others, weight_decay=weight_decay, fused=True),
            torch.optim.Muon(
                hidden, 0, weight_decay, momentum, ns_steps=_NEWTON_SCHULZ_STEPS, adjust_lr_fn="match_rms_adamw"
            ),
        )
        self.step(sum(parameter.sum() for parameter in model.parameters()) * torch.zeros(()), 0)  # creates the state
        self.state = {
            f"{name}.{kind}": tensor
            for name, parameter in model.named_parameters()
            for part in self._parts
            for kind, tensor in part.state.get(parameter, {}).items()
        }

    def step(self, loss: torch.Tensor, rate: float) -> None:
        loss.backward()
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()
            part.zero_grad()
