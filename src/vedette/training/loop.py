"""The training loop, for CPU and CUDA."""

import math
import signal
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from vedette.core.errors import VedetteError
from vedette.core.progress import progress, say
from vedette.core.run import Run
from vedette.core.text import percent
from vedette.core.threads import cores, overlap
from vedette.data.dataset import Sample
from vedette.metrics.scorer import Scorer
from vedette.nets.engine import TorchEngine
from vedette.nets.store import write_tensors
from vedette.runtime.model import Model
from vedette.tasks import main_score, task_named
from vedette.training import team
from vedette.training.batches import Batches
from vedette.training.checkpoint import Standing, write_checkpoint
from vedette.training.hardware import tuned_process
from vedette.training.learner import Learner
from vedette.training.schedule import Schedule

_SAVE_EVERY = 5.0  # seconds of work that a kill can lose
_SAVE_SHARE = 0.02  # of the time, so a large network or a slow disk saves less often
_LOSS_POINTS = 100
_MOST_SKIPS = 20  # non-finite steps in a row


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C into an event, so the step in hand can finish. A second acts at once."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def request(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, request)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)


def fit(
    learner: Learner,
    train: Sequence[Sample],
    scorer: Scorer,
    run: Run,
    standing: Standing,
    started: float,
    baseline: bool = False,
) -> None:
    """Trains until the schedule ends or the user stops it, which `standing.done` tells apart.

    With `baseline`, the starting weights compete for best, so fine-tuning cannot end worse than it began.
    """
    card, settings = learner.card, learner.settings
    leads = team.rank() == 0
    best_by = settings.best_by or main_score(card.task)
    batches = Batches(train, card, settings)
    schedule = Schedule(settings, batches.per_epoch, standing, started)

    def keep(**measured: object) -> None:
        so_far = {"epochs": round(standing.step / batches.per_epoch, 1), "seconds": round(standing.seconds)}
        described = replace(card, trained_on=card.trained_on | so_far, **measured)  # type: ignore[arg-type]
        write_tensors(run.weights, learner.average.state_dict(), described)

    def validate() -> None:
        if not leads:
            return
        start = time.monotonic()
        scores = scorer(Model(TorchEngine(learner.average, card))).headline
        standing.history.append({"epoch": standing.step / batches.per_epoch, "scores": scores})
        standing.validated, score = standing.step, scores[best_by] or 0.0
        if standing.best is None or score >= standing.best:
            keep(scores=scores, confidence=scores["confidence"])
            standing.best = score
        schedule.validated(time.monotonic() - start)

    def save() -> float:
        """Returns when the next is due."""
        start = time.monotonic()
        if leads:
            if standing.best is None:
                keep()
            write_checkpoint(run.checkpoint, learner, standing)
        now = time.monotonic()
        return now + max(_SAVE_EVERY, (now - start) / _SAVE_SHARE)

    # A GPU leaves the cores free to prepare batches; on a CPU that would only take them from torch.
    steps = count(standing.step)
    feed = map(batches, steps) if learner.device.type == "cpu" else overlap(batches, steps, min(cores(), 8))
    recent: list[dict[str, float]] = []
    skips = 0

    with _stop_requests() as stop, tuned_process(), progress("Training", leads) as update:
        if baseline and standing.best is None:
            validate()
        save_at = save()
        # Each process has its own clock, so the leader's says when to stop and how fast to learn.
        while (
            lr := team.agreed(schedule.lr if standing.done < 1 and not stop.is_set() else None)
        ) is not None:
            point = math.floor(standing.done * _LOSS_POINTS)
            losses = learner.step(next(feed), standing.step, lr)
            schedule.advance()

            skips = 0 if losses else skips + 1
            if skips == _MOST_SKIPS:
                raise VedetteError(
                    f"The loss was not finite for {skips} steps in a row, so training stopped. {run.weights} "
                    f"holds the last sound weights. Try a rate below {settings.lr}, with --set lr=VALUE."
                )
            if losses:
                recent.append(losses)
                best = (
                    f"  best {task_named(card.task).HEADLINES[best_by]} {percent(standing.best)}"
                    if standing.best
                    else ""
                )
                update(
                    standing.done,
                    f"epoch {standing.step / batches.per_epoch:.1f}  loss {sum(losses.values()):.2f}{best}",
                )
            if recent and math.floor(standing.done * _LOSS_POINTS) > point:
                means = {name: statistics.fmean(row[name] for row in recent) for name in recent[0]}
                standing.history.append({"epoch": standing.step / batches.per_epoch, "losses": means})
                recent.clear()

            if schedule.validation_due:
                validate()
                save_at = save()
            elif time.monotonic() > save_at:
                save_at = save()

        standing.done = team.agreed(standing.done)
        if standing.done < 1:
            say("Stopping, and keeping the best weights so far. Ctrl-C again leaves at once.")
        if standing.validated != standing.step:
            validate()
        save()
