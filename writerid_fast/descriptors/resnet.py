"""The paper's network: a pre-activation ResNet (He et al. 2016) of widths 16, 32 and 64, without its classifier."""

from itertools import pairwise

import torch
from torch import nn

WIDTHS = (16, 32, 64)


class ResidualBlock(nn.Module):
    """Two 3 x 3 convolutions, each after batch norm and ReLU. A block that widens also halves the side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widens = outputs != inputs
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride=2 if widens else 1, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.project = nn.Conv2d(inputs, outputs, 1, stride=2, bias=False) if widens else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        activated = self.bn1(x).relu()
        residual = self.conv2(self.bn2(self.conv1(activated)).relu())
        return residual + (x if self.project is None else self.project(activated))


class ResNet(nn.Module):
    """Maps (n, 1, 32, 32) patches, as pixel / 255 with dark ink on white, to (n, 64) descriptors.

    `depth` is 6n + 2 for n blocks a stage: 8, 14, 20, ...
    """

    def __init__(self, depth: int = 20) -> None:
        super().__init__()
        if depth < 8 or depth % 6 != 2:
            raise ValueError(f"depth must be 6n + 2 (8, 14, 20, ...), got {depth}")
        widths = [width for width in WIDTHS for _ in range(depth // 6)]
        self.stem = nn.Conv2d(1, WIDTHS[0], 3, padding=1, bias=False)
        self.blocks = nn.Sequential(*(ResidualBlock(*pair) for pair in pairwise([WIDTHS[0], *widths])))
        self.bn = nn.BatchNorm2d(WIDTHS[-1])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.bn(self.blocks(self.stem(x))).relu().mean((2, 3))
