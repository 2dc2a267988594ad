"""Trains a network to tell each patch's class (section III-A of the paper)."""

import logging
import math
import time
from contextlib import closing
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import nn

from ..kernels.dense import layers_in, named
from ..kernels.runtime import threads
from ..kernels.runtime.arrays import Array, is_cupy, to_host
from ..progress import Progress, silent
from ..recipes.schedule import Schedule
from ..storage.checkpoint import UNSAVED, Stage
from .dense import DESCRIPTOR_WIDTHS, Dense
from .gradient_steps import CpuSteps, CudaSteps, DenseSteps, GradientSteps
from .lenet import LeNet
from .resnet import WIDTHS, ResNet

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 60
MIN_PATCHES = 20
MAX_VALIDATION_SHARE = 0.1
_PATCHES_FOR_ROUNDING = 30_000


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    rate_cuts: int = 0
    best_error: float = math.inf


def train_network(
    patches: Array,
    labels: Array,
    n_classes: int,
    *,
    architecture: str = "resnet",
    depth: int = 20,
    schedule: Schedule | None = None,
    seed: int = 0,
    device: str = "auto",
    stage: Stage = UNSAVED,
    progress: Progress | None = None,
    start: dict[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """The weights of a network trained on uint8 (n, 32, 32) `patches` with `labels` in [0, n_classes).

    They are the state dict of a `ResNet` or `LeNet`, or a dense network's integer layers. It goes on from such weights in `start`.
    The run is saved to `stage` every minute and every epoch, and continues from there.
    """
    place = _torch_device(str(device), is_cupy(patches))
    patches, labels = _tensor(patches, place), _tensor(labels, place)
    _check_examples(patches, labels, n_classes)
    schedule = _scaled_to(len(patches), schedule or Schedule())
    model = _classifier(architecture, depth, n_classes, seed)
    if start and isinstance(model[0], Dense):
        model[0].load_rounded(layers_in(start, "dense"))
    elif start:
        model[0].load_state_dict({name: torch.tensor(array) for name, array in start.items()})
    steps: GradientSteps
    if isinstance(model[0], Dense):
        steps = DenseSteps(model, _halved(patches), labels.long(), schedule, threads.count())
    elif patches.is_cuda:
        steps = CudaSteps(model, patches, labels.long(), schedule)
    else:
        steps = CpuSteps(model, patches, labels.long(), schedule, threads.count())
    with closing(steps), torch.enable_grad():
        weights = _run_epochs(steps, seed, stage, progress or silent)
        if isinstance(model[0], Dense):
            model.load_state_dict(weights)
            return named(model[0].rounded(steps.patches[:: 1 + len(patches) // _PATCHES_FOR_ROUNDING]), "dense")
    return _without_head(weights)


def untrained_weights(depth: int = 20, seed: int = 0) -> dict[str, np.ndarray]:
    """The state dict from which training starts."""
    return _without_head(_classifier("resnet", depth, 1, seed).state_dict())


def _run_epochs(
    steps: GradientSteps,
    seed: int,
    stage: Stage,
    progress: Progress,
) -> dict[str, torch.Tensor]:
    schedule = steps.schedule
    rows = _shuffled(torch.arange(len(steps.patches), device=steps.patches.device), seed, epoch=0)
    validation, training = rows[: schedule.validation_patches], rows[schedule.validation_patches :]
    steps_per_epoch = len(training) // schedule.batch_size
    total = schedule.total_steps(len(training))

    current = steps.model.state_dict()
    best = {name: tensor.clone() for name, tensor in current.items()}
    groups = {"current": current, "best": best, "momentum": steps.momenta}
    state = {f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}
    at = Position()
    if stage.is_done:
        at = _restore(stage, state)
        logger.info("Resuming the network's training at step %d of %d", at.step, total)

    last_saved = time.monotonic()
    while at.step < total and at.rate_cuts <= schedule.rate_cuts:
        epoch, done = divmod(at.step, steps_per_epoch)
        batches = _shuffled(training, seed, epoch + 1).split(schedule.batch_size)[done:steps_per_epoch]
        for batch in batches[: total - at.step]:
            steps.step(batch, schedule.rate(at.step, total, at.rate_cuts))
            at.step += 1
            epoch_ended = at.step % steps_per_epoch == 0 or at.step == total
            if epoch_ended:
                _validate(steps, validation, best, at, epoch)
            if stage.checkpoint and (epoch_ended or time.monotonic() - last_saved > SECONDS_BETWEEN_CHECKPOINTS):
                stage.save({name: tensor.cpu() for name, tensor in state.items()} | asdict(at))
                last_saved = time.monotonic()
            progress("Training the network", at.step, total)
    return best


def _restore(stage: Stage, state: dict[str, torch.Tensor]) -> Position:
    saved = stage.load()
    for name, tensor in state.items():
        tensor.copy_(torch.tensor(saved.pop(name)))
    return Position(**{name: value.item() for name, value in saved.items()})


def _validate(
    steps: GradientSteps, rows: torch.Tensor, best: dict[str, torch.Tensor], at: Position, epoch: int
) -> None:
    """Keep the epoch's weights in `best`, or, under the plateau policy, cut the rate if they are no better."""
    weights = steps.model.state_dict()
    if not torch.cat([tensor.flatten() for tensor in weights.values()]).isfinite().all():
        raise ValueError(f"training diverged: lower the learning rate from {steps.schedule.learning_rate}")
    error = steps.error(rows)
    logger.debug("Epoch %d: validation error %.1f%%", epoch + 1, 100 * error)
    # Within one cycle the error rises with the rate, so a worse epoch is no sign of overfitting.
    if error < at.best_error or steps.schedule.policy == "one-cycle":
        at.best_error = error
        torch._foreach_copy_(list(best.values()), list(weights.values()))
    else:
        at.rate_cuts += 1
        if at.rate_cuts > steps.schedule.rate_cuts:
            logger.info("Stopping after epoch %d: the validation error no longer falls", epoch + 1)


def _torch_device(device: str, data_on_gpu: bool) -> torch.device:
    """torch may see a GPU where CuPy does not, and the reverse."""
    if device == "cpu" or torch.cuda.is_available():
        return torch.device("cuda" if device == "auto" else device)
    if device != "auto":
        raise RuntimeError(f"device '{device}' cannot be used for training: torch {torch.__version__} sees no GPU")
    if data_on_gpu:
        logger.warning("torch %s sees no GPU, so the network trains on the CPU", torch.__version__)
    return torch.device("cpu")


def _tensor(array: Array, device: torch.device) -> torch.Tensor:
    if is_cupy(array) and device.type == "cuda":
        return torch.from_dlpack(array).to(device)
    return torch.from_numpy(np.require(to_host(array), requirements=["C", "W"])).to(device)


def _check_examples(patches: torch.Tensor, labels: torch.Tensor, n_classes: int) -> None:
    if patches.dtype != torch.uint8 or patches.shape[1:] != (32, 32):
        raise ValueError(f"patches must be uint8 of shape (n, 32, 32), not {patches.dtype} {tuple(patches.shape)}")
    if len(patches) < MIN_PATCHES:
        raise ValueError(f"training needs at least {MIN_PATCHES} patches, got {len(patches)}")
    if labels.shape != (len(patches),) or labels.is_floating_point():
        raise ValueError(f"labels must be {len(patches)} integers, not {labels.dtype} {tuple(labels.shape)}")
    if labels.min() < 0 or labels.max() >= n_classes:
        raise ValueError(f"labels must lie in [0, {n_classes}), but span {int(labels.min())} to {int(labels.max())}")


def _scaled_to(n_patches: int, schedule: Schedule) -> Schedule:
    """The schedule with a validation set and a batch that `n_patches` can fill. The rate shrinks with the batch."""
    validation = min(schedule.validation_patches, int(n_patches * MAX_VALIDATION_SHARE))
    batch = min(schedule.batch_size, n_patches - validation)
    if batch < schedule.batch_size:
        logger.warning("Only %d patches: batches of %d instead of %d", n_patches, batch, schedule.batch_size)
    rate = schedule.learning_rate * batch / schedule.batch_size
    return replace(schedule, validation_patches=validation, batch_size=batch, learning_rate=rate)


def _classifier(architecture: str, depth: int, n_classes: int, seed: int) -> nn.Sequential:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if architecture == "dense":
            return nn.Sequential(Dense(DESCRIPTOR_WIDTHS), nn.Linear(DESCRIPTOR_WIDTHS[-1], n_classes))
        return nn.Sequential(LeNet() if architecture == "lenet" else ResNet(depth), nn.Linear(WIDTHS[-1], n_classes))


def _halved(patches: torch.Tensor) -> torch.Tensor:
    """As `kernels.dense` halves them."""
    sums = patches[:, ::2, ::2].short() + patches[:, ::2, 1::2] + patches[:, 1::2, ::2] + patches[:, 1::2, 1::2]
    return sums.add_(2).bitwise_right_shift_(2).byte()


def _without_head(weights: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name[2:]: tensor.cpu().contiguous().numpy() for name, tensor in weights.items() if name.startswith("0.")}


def _shuffled(rows: torch.Tensor, seed: int, epoch: int) -> torch.Tensor:
    """An order that depends on the seed and the epoch alone, so a checkpoint needs no generator state."""
    return rows[torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(len(rows))).to(rows.device)]
