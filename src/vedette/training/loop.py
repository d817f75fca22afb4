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

from vedette.core.run import Run
from vedette.data.dataset import Sample
from vedette.nets.engine import TorchEngine
from vedette.nets.weights import write_tensors
from vedette.runtime.model import Model
from vedette.tasks import main_score, task_named
from vedette.tasks.scoring import Scorer
from vedette.training import distributed
from vedette.training.batches import Batches
from vedette.training.checkpoint import RunState, write_checkpoint
from vedette.training.hardware import tuned_process
from vedette.training.schedule import Schedule
from vedette.training.trainer import Trainer
from vedette.utils.errors import VedetteError
from vedette.utils.progress import progress, say
from vedette.utils.text import percent
from vedette.utils.threads import cores, parallel_map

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
    trainer: Trainer,
    train: Sequence[Sample],
    scorer: Scorer,
    run: Run,
    run_state: RunState,
    started: float,
    baseline: bool = False,
) -> None:
    """Trains until the schedule ends or the user stops it. `run_state.done` is 1 if it ended.

    With `baseline`, the starting weights compete for best, so fine-tuning cannot end worse than it began.
    """
    card, settings = trainer.card, trainer.settings
    leads = distributed.rank() == 0
    best_by = settings.best_by or main_score(card.task)
    batches = Batches(train, card, settings)
    schedule = Schedule(settings, batches.per_epoch, run_state, started)

    def keep(**measured: object) -> None:
        so_far = {"epochs": round(run_state.step / batches.per_epoch, 1), "seconds": round(run_state.seconds)}
        described = replace(card, trained_on=card.trained_on | so_far, **measured)  # type: ignore[arg-type]
        write_tensors(run.weights, trainer.average.state_dict(), described)

    def validate() -> None:
        if not leads:
            return
        start = time.monotonic()
        scores = scorer(Model(TorchEngine(trainer.average, card))).headline
        run_state.history.append({"epoch": run_state.step / batches.per_epoch, "scores": scores})
        run_state.validated, score = run_state.step, scores[best_by] or 0.0
        if run_state.best is None or score >= run_state.best - settings.tolerance * (not baseline):
            keep(scores=scores, confidence=scores["confidence"])
            run_state.best = max(score, run_state.best or 0.0)
        schedule.validated(time.monotonic() - start)

    def save() -> float:
        """Writes a checkpoint, and returns the time at which the next is due."""
        start = time.monotonic()
        if leads:
            if run_state.best is None:
                keep()
            write_checkpoint(run.checkpoint, trainer, run_state)
        now = time.monotonic()
        return now + max(_SAVE_EVERY, (now - start) / _SAVE_SHARE)

    # A GPU leaves the cores free to prepare batches; on a CPU that would only take them from torch.
    steps = count(run_state.step)
    feed = (
        map(batches, steps) if trainer.device.type == "cpu" else parallel_map(batches, steps, min(cores(), 8))
    )
    recent: list[dict[str, float]] = []
    skips = 0

    with _stop_requests() as stop, tuned_process(), progress("Training", leads) as update:
        if baseline and run_state.best is None:
            validate()
        save_at = save()
        # Each process has its own clock, so the leader's says when to stop and how fast to learn.
        while (
            lr := distributed.broadcast(schedule.lr if run_state.done < 1 and not stop.is_set() else None)
        ) is not None:
            point = math.floor(run_state.done * _LOSS_POINTS)
            losses = trainer.step(next(feed), run_state.step, lr)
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
                    f"  best {task_named(card.task).HEADLINES[best_by]} {percent(run_state.best)}"
                    if run_state.best
                    else ""
                )
                update(
                    run_state.done,
                    f"epoch {run_state.step / batches.per_epoch:.1f}  loss {sum(losses.values()):.2f}{best}",
                )
            if recent and math.floor(run_state.done * _LOSS_POINTS) > point:
                means = {name: statistics.fmean(row[name] for row in recent) for name in recent[0]}
                run_state.history.append({"epoch": run_state.step / batches.per_epoch, "losses": means})
                recent.clear()

            if schedule.validation_due:
                validate()
                save_at = save()
            elif time.monotonic() > save_at:
                save_at = save()

        run_state.done = distributed.broadcast(run_state.done)
        if run_state.done < 1:
            say("Stopping, and keeping the best weights so far. Ctrl-C again leaves at once.")
        if run_state.validated != run_state.step:
            validate()
        save()
