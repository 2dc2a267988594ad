from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from writerid_fast.descriptors.gradient_steps import CpuSteps, CudaSteps
from writerid_fast.descriptors.lenet import LeNet
from writerid_fast.descriptors.resnet import ResNet
from writerid_fast.descriptors.training import train_network
from writerid_fast.kernels.runtime import threads
from writerid_fast.recipes.schedule import PAPER_SCHEDULE, Schedule
from writerid_fast.storage.checkpoint import saving_to

SHORT = Schedule(batch_size=16, learning_rate=0.05, max_epochs=3)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def strokes(count, seed=0):
    """Patches of class 0 hold a level stroke, and those of class 1 an upright one."""
    labels = np.arange(count) % 2
    patches = np.full((count, 32, 32), 255, np.uint8)
    for patch, label, at in zip(patches, labels, np.random.default_rng(seed).integers(4, 24, count), strict=True):
        (patch.T if label else patch)[at : at + 4] = 0
    return patches, labels


def run(patches=None, labels=None, checkpoint=None, **options):
    examples = strokes(72) if patches is None else (patches, labels)
    with saving_to(checkpoint) as stage:
        return train_network(*examples, 2, stage=stage, **{"depth": 8, "schedule": SHORT, "device": "cpu"} | options)


def stop_at(step):
    def progress(stage, done, total):
        if done == step:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ["resnet", "lenet"])
def test_descriptors_separate_the_classes(device, architecture):
    network = (ResNet(8) if architecture == "resnet" else LeNet()).eval()
    weights = run(*strokes(320), device=device, architecture=architecture)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    patches, labels = strokes(40, seed=1)
    descriptors = network(torch.from_numpy(patches)[:, None] / 255).detach().numpy()
    means = np.stack([descriptors[labels == label].mean(0) for label in (0, 1)])
    assert (np.linalg.norm(descriptors[:, None] - means, axis=2).argmin(axis=1) == labels).all()
    if architecture == "resnet":  # Its pooling also removes where the stroke lies.
        assert np.linalg.norm(means[0] - means[1]) > 3 * np.linalg.norm(descriptors - means[labels], axis=1).mean()


@pytest.mark.parametrize("device", DEVICES)
def test_steps_are_those_of_plain_sgd(device):
    patches, labels = (torch.from_numpy(array).to(device) for array in strokes(128))
    schedule = Schedule(batch_size=128, weight_decay=0.1)

    def model():
        torch.manual_seed(0)
        return nn.Sequential(nn.Conv2d(1, 8, 3), nn.Flatten(), nn.Linear(7200, 2)).to(device)

    plain = model()
    optimiser = torch.optim.SGD(plain.parameters(), 0, momentum=0.9, weight_decay=0.1, nesterov=True)
    arguments = (model(), patches, labels, schedule)
    steps = CudaSteps(*arguments) if device == "cuda" else CpuSteps(*arguments, threads=2)
    for rate in (1e-4, 3e-4, 2e-4, 5e-4, 1e-4):
        steps.step(torch.arange(128, device=device), rate)
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        nn.functional.cross_entropy(plain(patches[:, None] / 255), labels).backward()
        optimiser.step()
    steps.close()
    ours, expected, start = (torch.cat([p.flatten() for p in m.parameters()]) for m in (steps.model, plain, model()))
    assert (ours - expected).norm() < 0.05 * (expected - start).norm()


def test_resuming_gives_the_weights_of_an_unbroken_run(tmp_path):
    checkpoint, done = tmp_path / "run.checkpoint", []
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=checkpoint, progress=stop_at(6))
    resumed = run(checkpoint=checkpoint, progress=lambda stage, step, total: done.append(step))
    assert done == list(range(5, 13))
    for name, array in run().items():
        np.testing.assert_array_equal(resumed[name], array)
    assert list(tmp_path.iterdir()) == [checkpoint]


def test_resuming_within_an_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr("writerid_fast.descriptors.training.SECONDS_BETWEEN_CHECKPOINTS", -1)
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "run", progress=stop_at(6))
    np.testing.assert_array_equal(run(checkpoint=tmp_path / "run")["stem.weight"], run()["stem.weight"])


def test_plateau_cuts_the_rate_stops_early_and_keeps_the_best_epoch(monkeypatch):
    errors, rates, stems = iter([0.5, 0.4, 0.45, 0.3, 0.35, 0.31]), [], []

    def error(steps, rows):
        rates.append(float(steps.rate))
        stems.append(steps.model[0].stem.weight.detach().numpy().copy())
        return next(errors)

    monkeypatch.setattr(CpuSteps, "error", error)
    weights = run(schedule=replace(PAPER_SCHEDULE, batch_size=64))
    assert rates == pytest.approx([0.01, 0.01, 0.01, 0.001, 0.001, 0.0001])
    np.testing.assert_array_equal(weights["stem.weight"], stems[3])


def test_one_cycle_climbs_to_its_peak_and_falls_to_nothing():
    rates = [Schedule().rate(step, 1000) for step in range(1000)]
    assert max(rates) == pytest.approx(0.8, rel=0.01)
    assert 0 < rates[0] < 0.01 and 0 < rates[-1] < 0.01


def test_few_patches_shrink_the_batch_and_leave_torch_as_it_was(caplog):
    before = torch.get_num_threads(), torch.get_rng_state()
    with threads.limit(1), torch.no_grad():
        run(schedule=Schedule(max_epochs=1))
    assert "batches of 65 instead of 1024" in caplog.text
    assert torch.get_num_threads() == before[0] and torch.equal(torch.get_rng_state(), before[1])


@pytest.mark.parametrize(
    ("patches", "labels", "message"),
    [
        (np.zeros((30, 32, 32), np.float32), np.zeros(30, int), "uint8"),
        (np.zeros((5, 32, 32), np.uint8), np.zeros(5, int), "at least 20"),
        (np.zeros((30, 32, 32), np.uint8), np.zeros(29, int), "30 integers"),
        (np.zeros((30, 32, 32), np.uint8), np.full(30, -1), r"\[0, 2\)"),
    ],
)
def test_bad_examples_are_refused(patches, labels, message):
    with pytest.raises(ValueError, match=message):
        run(patches, labels)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        run(schedule=replace(SHORT, learning_rate=1e30))
