"""The paper's other network: two blocks of convolution and pooling, then one hidden layer, without the classifier."""

import torch
from torch import nn

from ..kernels.resnet import FEATURES


class LeNet(nn.Module):
    """Maps (n, 1, 32, 32) patches, as pixel / 255, to (n, 64) descriptors.

    The paper gives no sizes, so these are ours. Batch norm lets it learn at the ResNet's high rates.
    """

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 16, 7, bias=False), nn.BatchNorm2d(16)
        self.conv2, self.bn2 = nn.Conv2d(16, 256, 5, bias=False), nn.BatchNorm2d(256)
        self.hidden, self.bn3 = nn.Linear(256 * 3 * 3, FEATURES, bias=False), nn.BatchNorm1d(FEATURES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.bn1(nn.functional.max_pool2d(self.conv1(x), 2)).relu()
        x = self.bn2(nn.functional.max_pool2d(self.conv2(x), 3)).relu()
        return self.bn3(self.hidden(x.flatten(1))).relu()
