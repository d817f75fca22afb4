"""Pruning, distilling and quantising a run until it meets a speed target."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from vedette.core.card import Card
from vedette.core.run import Run
from vedette.data.load import load_dataset_for
from vedette.experiments.latency_pruning import prune_to
from vedette.exporting.finish import report_run
from vedette.exporting.precision import export_run, network_input
from vedette.metrics.evaluation import Evaluation
from vedette.nets.variants import cost
from vedette.reports.tables import steps_table
from vedette.runtime.engines import open_engine
from vedette.runtime.load import model_file
from vedette.runtime.model import Model
from vedette.tasks import main_score
from vedette.tasks.scoring import validation
from vedette.training.checkpoint import RunState
from vedette.training.loop import fit
from vedette.training.pipeline import locked, require_unused
from vedette.training.pruning import Pruner
from vedette.training.start import recovery_settings, recovery_trainer
from vedette.training.teacher import Teacher
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.progress import say
from vedette.utils.timing import time_interleaved

_JUDGED_ON = 500  # validation pictures at most
_SECOND_TRY = 1 / 3  # of the first one's minutes


@dataclass(frozen=True)
class _Attempt:
    run: Run
    card: Card
    evaluation: Evaluation
    steps: list[dict[str, Any]]
    speedup: float
    loss: float
    finished: bool = True


class Shrinking:
    def __init__(
        self, source: Run, data: PathLike, target: Run, allowed: float, asked: Mapping[str, Any]
    ) -> None:
        self._source, self._data, self._target, self._allowed = source, data, target, allowed
        self._teacher = Teacher(source.weights)
        self._card, self._key = self._teacher.card, main_score(self._teacher.card.task)
        dataset = load_dataset_for(self._card, data)
        self._teacher.require_suited(dataset.task, dataset.classes)
        self._dataset = dataset.renumbered(self._card.classes)
        if "val" not in dataset.splits or "train" not in dataset.splits:
            raise VedetteError(
                f"Shrinking needs pictures to train on and to judge by, and {data} lacks one kind."
            )
        self._settings = recovery_settings(self._card, self._dataset, self._teacher, asked)
        self._scorer = validation(self._dataset, self._settings.model_dump() | {"val_images": _JUDGED_ON})
        self._picture = network_input(dataset.split("train")[0], self._card)

    def _export(self, run: Run, precision: str) -> tuple[Card, Evaluation]:
        """Rounding may spend half of the allowed loss."""
        return export_run(run, self._dataset.split("train"), self._scorer, precision, self._allowed / 2)

    def _measured(
        self, run: Run, card: Card, evaluation: Evaluation, pruned: float | None = None
    ) -> _Attempt:
        """Races an exported run against the original. `pruned` is its score before it recovered."""
        engines = {"old": self._original, "new": open_engine(run.onnx)}
        times = time_interleaved(
            {name: partial(one.run, self._picture) for name, one in engines.items()}, 15, 20
        )
        rows = card.export["candidates"]
        drift = times["new"] / rows[card.precision]["milliseconds"]

        def step(name: str, of: Card, precision: str, score: float | None, ms: float) -> dict[str, Any]:
            speed = {"milliseconds": round(ms, 3), "speedup": round(times["old"] / ms, 3)}
            return {"step": name, "precision": precision, "score": score or 0.0, **speed, **cost(of)}

        steps = [step("original", self._card, self._original.card.precision, self._score, times["old"])]
        plain = rows["float"][self._key], drift * rows["float"]["milliseconds"]
        if pruned is not None:
            unpruned = self._unpruned.export["candidates"]
            if steps[0]["precision"] != "float":
                slower = unpruned["float"]["milliseconds"] / unpruned["int8"]["milliseconds"]
                steps += [
                    step(
                        "unrounded", self._card, "float", unpruned["float"][self._key], slower * times["old"]
                    )
                ]
            steps += [
                step("pruned", card, "float", pruned, plain[1]),
                step("distilled", card, "float", *plain),
            ]
        if card.precision == "int8":
            steps += [step("quantised", card, "int8", rows["int8"][self._key], times["new"])]
        loss = self._score - (card.scores[self._key] or 0.0)
        return _Attempt(run, card, evaluation, steps, times["old"] / times["new"], loss)

    def _quantised(self) -> _Attempt:
        """Nothing is pruned. This shows whether INT8 suits the network, and a failure falls back on it."""
        say("Scoring and timing the original, in float and in INT8.")
        run = Run(self._target.folder / "unpruned")
        run.write_places(data=self._data)
        files.write(run.weights, self._source.weights.read_bytes())
        self._unpruned, evaluation = self._export(run, "auto")
        self._original = open_engine(model_file((self._source if self._source.onnx.exists() else run).folder))
        self._scores = self._scorer(Model(self._original)).headline
        self._score = self._scores[self._key] or 0.0
        return self._measured(run, self._unpruned, evaluation)

    def _pruned(self, speedup: float, minutes: float, started: float) -> _Attempt:
        say(f"Pruning for {speedup:.3g}x.")
        run, train = Run(self._target.folder / f"try-{speedup:.3g}x"), self._dataset.split("train")
        precision = self._unpruned.precision
        pruner = Pruner(self._teacher.net, self._card, self._settings, train)
        net, card, engine = prune_to(pruner, speedup, self._original, self._picture, precision)
        score = self._scorer(Model(engine)).headline[self._key] or 0.0

        minutes = max(minutes / 2, minutes - (time.monotonic() - started) / 60)
        settings = self._settings.model_copy(update={"minutes": minutes})
        trainer, run_state = (
            recovery_trainer(net, card, self._dataset, self._teacher, settings, self._scores),
            RunState(),
        )
        facts = trainer.card.trained_on | {"split_version": self._dataset.split_version}
        trainer.card = replace(trainer.card, trained_on=facts)
        run.write_places(data=self._data, teacher=self._source.folder)
        scorer = validation(self._dataset, trainer.settings.model_dump())
        fit(trainer, train, scorer, run, run_state, time.monotonic())
        say("Exporting, then scoring and timing the result.")
        exported = self._export(run, "int8" if precision == "int8" else "auto")
        return replace(self._measured(run, *exported, score), finished=run_state.done == 1)

    def _attempts(self, speedup: float, minutes: float, started: float) -> list[_Attempt]:
        attempts = [self._quantised()]
        if attempts[0].speedup < speedup:
            attempts.append(last := self._pruned(speedup, minutes, started))
            if last.finished and last.loss >= self._allowed:
                # The loss grows with about the square of the speed-up's logarithm.
                share = min(0.6, 0.7 * math.sqrt(self._allowed / last.loss))
                base = max(1.0, attempts[0].speedup)
                if (less := base * (min(last.speedup, speedup) / base) ** share) > 1.05 * base:
                    say(f"{last.speedup:.2f}x cost {100 * last.loss:.1f} points, which is too much.")
                    attempts.append(self._pruned(less, minutes * _SECOND_TRY, time.monotonic()))
        return attempts

    def reach(self, speedup: float, minutes: float, started: float) -> dict[str, Any]:
        with locked(target := self._target, "shrink") as journal:
            files.start_again(journal)
            require_unused(target, journal, resume=False)
            target.require_room()
            attempts = self._attempts(speedup, minutes, started)
            within = [one for one in attempts if one.loss < self._allowed]
            best = max(within, key=lambda one: one.speedup, default=attempts[0])
            for file in filter(journal.wrote, list(best.run.folder.iterdir())):
                files.move(file, target.folder / file.name)
            for spent in (best, attempts[0]):
                files.discard(journal, spent.run.folder)
            result = {
                "reached": best.speedup >= speedup and best.loss < self._allowed,
                "asked": {"speedup": speedup, "max_loss": round(100 * self._allowed, 6)},
                **_outcome(best),
                "other_attempts": [
                    {"run": str(one.run.folder), **_outcome(one)} for one in attempts[1:] if one is not best
                ],
            }
            tables = {"What each step cost and bought": steps_table(self._card.task, best.steps)}
            result |= report_run(target, self._dataset, best.card, best.evaluation, tables)
        if not attempts[-1].finished:
            say(f"{target.onnx} is the best so far: {best.speedup:.2f}x.")
            raise KeyboardInterrupt
        return result


def _outcome(attempt: _Attempt) -> dict[str, Any]:
    return {
        "speedup": round(attempt.speedup, 3),
        "loss": round(100 * attempt.loss, 2),
        "steps": attempt.steps,
    }
