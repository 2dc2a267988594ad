"""One step of SGD on patches that already lie on the device, arranged for a GPU or for CPU cores."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

import torch
from torch import nn
from torch.optim.sgd import sgd

from ..kernels.runtime.memory import at_size_that_fits
from ..recipes.schedule import Schedule
from .dense import Optimiser, reduced_precision

# Few enough that a layer's activations stay in cache, and enough for batch norm's statistics.
MICRO_BATCH = 64
# cuDNN picks its kernels and allocates during the first steps, which a graph cannot record.
STEPS_BEFORE_CAPTURE = 2
# A schedule's rate is SGD's. The dense network's optimiser needs this much less, and as much more decay.
DENSE_RATE_DIVISOR = 160


class GradientSteps:
    """What both devices share: the loss, the update and the validation error."""

    def __init__(self, model: nn.Module, patches: torch.Tensor, labels: torch.Tensor, schedule: Schedule) -> None:
        self.model = model.to(device=patches.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.patches, self.labels, self.schedule = patches, labels, schedule
        self.momenta = {name: torch.zeros_like(parameter) for name, parameter in model.named_parameters()}
        self.rate = torch.zeros((), device=patches.device)
        self.batch_size = torch.tensor(float(schedule.batch_size), device=patches.device)

    def step(self, rows: torch.Tensor, rate: float) -> None:
        """Learn from the patches at `rows`."""
        raise NotImplementedError

    def close(self) -> None:
        """Give back what the steps held."""

    @torch.no_grad()
    def error(self, rows: torch.Tensor) -> float:
        """The share of the patches at `rows` that the model puts in the wrong class."""
        self.model.eval()
        parts = rows.split(self.schedule.batch_size if rows.is_cuda else MICRO_BATCH)
        wrong = sum((self._logits(self.model, part).argmax(1) != self.labels[part]).sum() for part in parts)
        self.model.train()
        return float(wrong) / len(rows)

    def _autocast(self) -> AbstractContextManager[object]:
        if self.patches.is_cuda:
            return torch.autocast("cuda", torch.float16, cache_enabled=False)
        # Emulated bfloat16 is slower than float32.
        return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())

    def _logits(self, model: nn.Module, rows: torch.Tensor) -> torch.Tensor:
        with self._autocast():
            return model(self.patches[rows].unsqueeze(1) / 255)

    def _add_gradients(self, model: nn.Module, rows: torch.Tensor) -> None:
        # A sum, not a mean: micro-batches add up, and half-precision gradients do not underflow.
        nn.functional.cross_entropy(self._logits(model, rows).float(), self.labels[rows], reduction="sum").backward()

    @torch.no_grad()
    def _update(self) -> None:
        gradients = _gradients(self.model)
        overflowed = ~nn.utils.get_total_norm(gradients).isfinite()
        # The function, because the optimiser class spends seconds importing torch's compiler.
        sgd(
            list(self.model.parameters()),
            gradients,
            list(self.momenta.values()),
            fused=True,
            grad_scale=self.batch_size,
            found_inf=overflowed.float(),
            lr=self.rate,  # type: ignore[arg-type]
            momentum=self.schedule.momentum,
            weight_decay=self.schedule.weight_decay,
            nesterov=True,
            dampening=0.0,
            maximize=False,
        )


class CudaSteps(GradientSteps):
    """Replays the whole step, from gathering the batch to the update, as one CUDA graph. The host never waits.

    Where memory runs out, the batch is divided as on a CPU.
    """

    def __init__(self, model: nn.Module, patches: torch.Tensor, labels: torch.Tensor, schedule: Schedule) -> None:
        super().__init__(model, patches, labels, schedule)
        self.rows = torch.zeros(schedule.batch_size, dtype=torch.int64, device=patches.device)
        self.graph: torch.cuda.CUDAGraph | None = None
        self.eager_steps = 0
        self.rows_at_once = schedule.batch_size

    def step(self, rows: torch.Tensor, rate: float) -> None:
        with torch.cuda.device(rows.device):
            self.rows.copy_(rows)
            self.rate.fill_(rate)
            if self.graph is None:
                _, self.rows_at_once = at_size_that_fits(self._launch_or_capture, self.rows_at_once)
            if self.graph is not None:
                self.graph.replay()

    def close(self) -> None:
        self.graph = None

    def _launch_or_capture(self, rows_at_once: int) -> None:
        if rows_at_once < self.rows_at_once:
            self.eager_steps = 0
        if self.eager_steps < STEPS_BEFORE_CAPTURE:
            self._launch(rows_at_once)
            self.eager_steps += 1
            return
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            self._launch(rows_at_once)
        self.graph = graph

    def _launch(self, rows_at_once: int) -> None:
        self.model.zero_grad()
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            for rows in self.rows.tensor_split(len(self.rows) // rows_at_once):
                self._add_gradients(self.model, rows)
        self._update()


class CpuSteps(GradientSteps):
    """Deals micro-batches out to threads, each with a replica that shares the weights and keeps its own gradients.

    A whole batch's activations are gigabytes, fetched from memory by every layer. Batch norm sees one micro-batch at
    a time, as it sees one device's share when a batch is spread over GPUs.
    """

    def __init__(
        self, model: nn.Module, patches: torch.Tensor, labels: torch.Tensor, schedule: Schedule, threads: int
    ) -> None:
        super().__init__(model, patches, labels, schedule)
        self.micro_batches = max(1, schedule.batch_size // MICRO_BATCH)
        workers = min(threads, self.micro_batches)
        self.replicas = [self.model, *(_replica(self.model) for _ in range(workers - 1))]
        self.callers_threads = torch.get_num_threads()
        torch.set_num_threads(threads)
        self.pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(threads // workers,))

    def step(self, rows: torch.Tensor, rate: float) -> None:
        parts = rows.tensor_split(self.micro_batches)

        def accumulate(worker: int) -> list[torch.Tensor]:
            replica = self.replicas[worker]
            replica.zero_grad()
            for part in parts[worker :: len(self.replicas)]:
                self._add_gradients(replica, part)
            return _gradients(replica)

        totals, *others = self.pool.map(accumulate, range(len(self.replicas)))
        for gradients in others:
            torch._foreach_add_(totals, gradients)
        self.rate.fill_(rate)
        self._update()

    def close(self) -> None:
        self.pool.shutdown()
        torch.set_num_threads(self.callers_threads)


class DenseSteps(GradientSteps):
    """For a dense network on halved patches. A whole batch fits in the cache, so torch's own threads share it."""

    def __init__(
        self, model: nn.Module, patches: torch.Tensor, labels: torch.Tensor, schedule: Schedule, threads: int
    ) -> None:
        super().__init__(model, patches, labels, schedule)
        self.callers_threads = torch.get_num_threads()
        torch.set_num_threads(threads)
        self.optimiser = Optimiser(self.model, schedule.weight_decay * DENSE_RATE_DIVISOR, schedule.momentum)
        self.momenta = self.optimiser.state

    def step(self, rows: torch.Tensor, rate: float) -> None:
        loss = nn.functional.cross_entropy(self._logits(self.model, rows), self.labels[rows])
        self.optimiser.step(loss, rate / DENSE_RATE_DIVISOR)

    def close(self) -> None:
        torch.set_num_threads(self.callers_threads)

    def _logits(self, model: nn.Module, rows: torch.Tensor) -> torch.Tensor:
        with reduced_precision(rows.device):
            return model(self.patches[rows])


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # a thread's first call resets its count, so get that over with
    torch.set_num_threads(count)


def _gradients(model: nn.Module) -> list[torch.Tensor]:
    return [parameter.grad for parameter in model.parameters() if parameter.grad is not None]


def _replica(model: nn.Module) -> nn.Module:
    return copy.deepcopy(model, {id(parameter): nn.Parameter(parameter.detach()) for parameter in model.parameters()})
