"""The paper's pipeline from stock parts, as a competent user would write it: OpenCV, scikit-learn, eager torch.

It shares with the package only the recipe and the network's definition. Everything is float32, and pages go through
OpenCV on all cores while torch works on earlier ones.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from writerid_fast.descriptors.resnet import ResNet
from writerid_fast.kernels.runtime import threads
from writerid_fast.recipes import Recipe
from writerid_fast.recipes.schedule import Schedule

BATCH = {"cpu": 32, "cuda": 8_192}
MULTIPLE = {"cpu": 1, "cuda": 512}  # cuDNN plans anew for each size of batch

Detector = Callable[[np.ndarray], np.ndarray]
"""From a binarised page to (x, y) points."""


def read_binarized(path: Path) -> np.ndarray:
    grey = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    paper = cv2.blur(cv2.dilate(cv2.GaussianBlur(grey, (0, 0), 2), np.ones((41, 41), np.uint8)), (41, 41))
    flat = cv2.divide(grey, paper, scale=255)
    otsu, _ = cv2.threshold(flat, 0, 255, cv2.THRESH_OTSU)
    return cv2.threshold(flat, min(otsu, 215), 255, cv2.THRESH_BINARY)[1]


def keypoints_on_ink(page: np.ndarray) -> list[cv2.KeyPoint]:
    """OpenCV does not tell an extremum's sign. Masking by the ink is the paper's other way, and costs no time."""
    found = cv2.SIFT.create().detect(page, 255 - page)
    return list({(round(point.pt[0]), round(point.pt[1])): point for point in found}.values())


def points_on_ink(page: np.ndarray) -> np.ndarray:
    return np.array([point.pt for point in keypoints_on_ink(page)])


def crop(page: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = np.rint(points).astype(int).reshape(-1, 2).T
    return np.lib.stride_tricks.sliding_window_view(np.pad(page, 16, constant_values=255), (32, 32))[y, x]


def each_page(function: Callable[[np.ndarray], Any], paths: Sequence[Path]) -> Iterator[Any]:
    with ThreadPoolExecutor(threads.count()) as pool:
        pending: deque[Any] = deque()
        for path in paths:
            pending.append(pool.submit(lambda path: function(read_binarized(path)), path))
            if len(pending) > 2 * threads.count():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@torch.no_grad()
def embed(network: nn.Module, patches: np.ndarray, device: str) -> torch.Tensor:
    kind = torch.device(device).type
    padded = nn.functional.pad(torch.from_numpy(patches).to(device), (0, 0, 0, 0, 0, -len(patches) % MULTIPLE[kind]))
    return torch.cat([network(batch[:, None] / 255) for batch in padded.split(BATCH[kind])])[: len(patches)]


def m_vlad(descriptors: torch.Tensor, codebooks: torch.Tensor) -> torch.Tensor:
    parts = []
    for centers in codebooks:
        labels = torch.cdist(descriptors, centers).argmin(dim=1)
        sums = torch.zeros_like(centers).index_add_(0, labels, descriptors - centers[labels]).flatten()
        parts.append(nn.functional.normalize(sums.sign() * sums.abs().sqrt(), dim=0))
    return torch.cat(parts)


@dataclass
class Encoder:
    network: nn.Module
    codebooks: torch.Tensor
    device: str
    detect: Detector = points_on_ink

    def m_vlads(self, paths: Sequence[Path]) -> Iterator[torch.Tensor]:
        for patches in each_page(lambda page: crop(page, self.detect(page)), paths):
            yield m_vlad(embed(self.network, patches, self.device), self.codebooks)

    def encode(self, paths: Sequence[Path], mean: torch.Tensor, components: torch.Tensor) -> np.ndarray:
        whitened = torch.stack([components @ (vector - mean) for vector in self.m_vlads(paths)])
        return nn.functional.normalize(whitened).cpu().numpy()


def from_model(model: Any, device: str, detect: Detector = points_on_ink) -> tuple[Encoder, Any, Any]:
    """The encoder, mean and components of a `writerid_fast.Model`."""
    network = ResNet(model.recipe.depth).eval()
    network.load_state_dict({name: torch.tensor(array) for name, array in model.network_weights.items()})
    codebooks, mean, components = (
        torch.tensor(array, device=device) for array in (model.codebooks, model.mean, model.components)
    )
    return Encoder(network.to(device), codebooks, device, detect), mean, components


def fit_whitening(vectors: torch.Tensor, epsilon: float) -> tuple[torch.Tensor, torch.Tensor]:
    mean = vectors.mean(dim=0)
    centred = (vectors - mean).double()
    squares, mixtures = (part[..., 1:] for part in torch.linalg.eigh(centred @ centred.T))  # centring costs one rank
    return mean, ((mixtures / (squares * (squares / len(vectors) + epsilon)).sqrt()).T @ centred).float()


def train_network(
    patches: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    depth: int,
    schedule: Schedule,
    device: str,
    channels_last: bool = False,
) -> nn.Module:
    """The steps of a schedule, up to its limit on patches, and one validation at the end."""
    layout = torch.channels_last if channels_last else torch.contiguous_format
    model = nn.Sequential(ResNet(depth), nn.Linear(64, n_classes))
    model.to(device, memory_format=layout)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(
        model.parameters(), 1.0, schedule.momentum, weight_decay=schedule.weight_decay, nesterov=True
    )
    held_out = min(schedule.validation_patches, len(patches) // 10)
    x, y = torch.from_numpy(patches[held_out:]).to(device), torch.from_numpy(labels[held_out:]).to(device)
    total = schedule.total_steps(len(x))
    batches: list[torch.Tensor] = []
    for step in range(total):
        if not batches:
            batches = list(torch.randperm(len(x), device=device).split(schedule.batch_size))[
                : len(x) // schedule.batch_size
            ]
        rows = batches.pop()
        optimizer.param_groups[0]["lr"] = schedule.rate(step, total)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows, None] / 255), y[rows]).backward()
        optimizer.step()
    embed(model.eval(), patches[:held_out], device).argmax(dim=1).cpu()
    return model[0]


def train(paths: Sequence[Path], recipe: Recipe, device: str) -> tuple[Encoder, torch.Tensor, torch.Tensor]:
    """An encoder with the mean and components of its whitening."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.decomposition import PCA

    random, quota = np.random.default_rng(0), round(2.4 * recipe.n_samples / len(paths))

    def draw(page: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = keypoints_on_ink(page)
        keypoints = [found[index] for index in np.random.default_rng(len(found)).permutation(len(found))[:quota]]
        for point in keypoints:
            point.angle = 0
        return crop(page, np.array([point.pt for point in keypoints])), cv2.SIFT.create().compute(page, keypoints)[1]

    def cluster(x: np.ndarray, count: int) -> np.ndarray:
        return MiniBatchKMeans(count, batch_size=10_000, n_init=1).fit(x).cluster_centers_

    patches, sift = map(np.concatenate, zip(*each_page(draw, paths), strict=True))
    order = random.permutation(len(patches))
    patches, sift = patches[order], sift[order]
    reduced = PCA(recipe.sift_dimensions, whiten=True).fit_transform(np.sqrt(sift / sift.sum(1, keepdims=True).clip(1)))
    centers = torch.from_numpy(cluster(reduced[: recipe.n_samples], recipe.n_classes)).to(device)
    nearest = [torch.cdist(x, centers).topk(2, largest=False) for x in torch.from_numpy(reduced).to(device).split(1024)]
    distances, labels = (torch.cat(part).cpu().numpy() for part in zip(*nearest, strict=True))
    kept = distances[:, 0] <= recipe.max_ratio * distances[:, 1]
    network = train_network(patches[kept], labels[kept, 0], recipe.n_classes, recipe.depth, recipe.schedule, device)

    descriptors = embed(network, patches[: recipe.n_samples], device).cpu().numpy()
    books = [cluster(part, recipe.n_clusters) for part in np.array_split(descriptors, recipe.n_codebooks)]
    encoder = Encoder(network, torch.from_numpy(np.stack(books)).to(device), device)
    return encoder, *fit_whitening(torch.stack(list(encoder.m_vlads(paths))), recipe.epsilon)
