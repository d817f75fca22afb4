"""Training on a GPU. Every test here skips without one."""

import pytest
import torch
from conftest import QUICK

import vedette
from vedette.data.read import read_dataset
from vedette.experiments import latency_pruning, shrink
from vedette.exporting import precision
from vedette.training.batches import Batches
from vedette.training.checkpoint import read_checkpoint, write_checkpoint
from vedette.training.pruning import Pruner
from vedette.training.settings import Settings
from vedette.training.start import new_run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def started(data, model, **changes):
    dataset = read_dataset(data)
    start = new_run(dataset, model, Settings(**QUICK, epochs=1, **changes))
    return start, Batches(dataset.split("train"), start.trainer.card, start.trainer.settings)


@pytest.fixture
def full_precision(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


@pytest.mark.parametrize("model", ["scout-n", "mhsa-yolo", "a-yolov5s", "scout-seg", "ds-p4-unet"])
def test_the_gpu_gives_the_cpus_losses_gradients_and_statistics(model, tiny, blobs, full_precision):
    data = blobs if model in ("scout-seg", "ds-p4-unet") else tiny
    results = []
    for device in ("cpu", "cuda"):
        start, batches = started(data, model, device=device, bfloat16=False, window=64)
        net = start.trainer.net
        # The fifth batch has another shape. With a rate of 0, rounding errors do not grow.
        losses = [sum(start.trainer.step(batches(step), step, 0.0).values()) for step in range(6)]
        gradient = torch.cat([one.grad.flatten().cpu() for one in net.parameters() if one.grad is not None])
        results.append((losses, gradient, {name: one.cpu() for name, one in net.named_buffers()}))
    (losses, gradient, statistics), on_gpu = results
    assert on_gpu[0] == pytest.approx(losses, rel=0.01)
    assert torch.cosine_similarity(gradient, on_gpu[1], dim=0) > 0.99
    torch.testing.assert_close(on_gpu[2], statistics, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("optimiser", ["muon", "adam", "sgd"])
def test_a_resumed_run_takes_the_same_next_step(optimiser, tiny, tmp_path, full_precision):
    (first, batches), (second, _) = (
        started(tiny, "scout-n", optimiser=optimiser, bfloat16=False) for _ in "ab"
    )
    for step in range(3):
        first.trainer.step(batches(step), step, 0.001)
    write_checkpoint(tmp_path / "last", first.trainer, first.run_state)
    second.trainer.restore(read_checkpoint(tmp_path / "last")[0])
    for start in (first, second):
        start.trainer.step(batches(3), 3, 0.001)
    torch.testing.assert_close(second.trainer.state(), first.trainer.state(), rtol=1e-3, atol=1e-4)


def test_a_detector_learns_is_fine_tuned_and_teaches_one_with_anchors(drawn, tmp_path):
    plain = {"precision": "float"}
    first = vedette.train(drawn, epochs=25, out=tmp_path / "first", set=plain)
    assert first["scores"]["map50"] > 0.85
    tuned = vedette.train(drawn, model=first["run"], epochs=1, out=tmp_path / "tuned", set=plain)
    assert tuned["scores"]["map50_95"] > first["scores"]["map50_95"] - 0.02
    vedette.train(drawn, model="yolov5s", teacher=first["run"], epochs=10, out=tmp_path / "yolo", set=plain)
    history = read_checkpoint(tmp_path / "yolo/last.safetensors")[2].history
    losses = [row["losses"] for row in history if "losses" in row]
    assert all(losses[-1][name] < losses[0][name] for name in ("box", "imitation"))


def test_a_segmenter_learns_and_shrinking_makes_a_second_attempt(blobs, tmp_path, monkeypatch):
    def race(jobs, *_, **__):
        return {name: 0.5 ** bool(job.func.__self__.card.widths) for name, job in jobs.items()}

    def wrecked(pruner, real=Pruner.pruned):
        net, card = real(pruner)
        net.outputs[0].weight.data *= -1
        return net, card

    for module in (precision, latency_pruning, shrink):
        monkeypatch.setattr(module, "time_interleaved", race)
    monkeypatch.setattr(latency_pruning, "_ROUNDS", 2)
    monkeypatch.setattr(Pruner, "pruned", wrecked)
    trained = vedette.train(blobs, epochs=20, out=tmp_path / "run", set={"precision": "float"})
    assert trained["scores"]["f1"] > 0.8
    result = vedette.shrink(
        trained["run"], speedup=50, max_loss=4, minutes=0.01, set={"lr": 1e-9}, out=tmp_path / "small"
    )
    assert len(result["other_attempts"]) == 2
