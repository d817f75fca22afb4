"""Training and scoring each row of a comparison."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from vedette.core.run import Run
from vedette.data.dataset import Dataset
from vedette.data.load import load_dataset, shares_of
from vedette.data.read import read_dataset
from vedette.experiments.results import Results
from vedette.exporting.finish import export_and_report
from vedette.nets.variants import cost, new_card, variant
from vedette.reports.comparison import REPORT, TABLE, has_our_columns, summarise, write_comparison
from vedette.runtime.load import load
from vedette.tasks import main_score, task_named
from vedette.tasks.scoring import Scorer
from vedette.training.checkpoint import read_checkpoint
from vedette.training.pipeline import Trained, TrainingJob, locked, require_objects, require_unused
from vedette.training.recipes import Row, recipe_named
from vedette.training.settings import parse_settings
from vedette.training.start import NOMINAL, fitted
from vedette.utils.errors import VedetteError
from vedette.utils.files import PAGE, PathLike, job, require_replaceable
from vedette.utils.journal import Journal
from vedette.utils.marks import checksum
from vedette.utils.progress import say
from vedette.utils.threads import cores
from vedette.utils.timing import time_interleaved

_EPOCHS = 30
_SHAPE = {"size", "tile", "window", "batch", "val_images"}
# Of a paper's protocol, a `scout` takes only what makes its epochs and pictures the same.
_FOR_SCOUT = {"size", "epochs", "minutes", "val_share", "test_share", "augment"}
_TAUGHT = ("teacher", "imitation")  # losses that only a distilled row has


def _is_scout(row: Row) -> bool:
    return row.model.startswith("scout")


def _require_room(results: Results, journal: Journal) -> None:
    """Lets the job replace the last table if it is unchanged. Older ledgers have no checksum to go by."""
    table = results.folder / TABLE
    if table.is_file() and (checksum(table) == results.table if results.table else has_our_columns(table)):
        journal.record(table, table)
    require_replaceable(table)
    require_replaceable(results.folder / REPORT, PAGE)


class Comparison:
    def __init__(
        self, data: PathLike, models: Sequence[str], recipe: str | None, asked: dict[str, Any]
    ) -> None:
        self._data, self._recipe = data, recipe_named(recipe) if recipe else None
        self._rows = [Row(name, name) for name in models] or [*recipe_named(recipe or "").rows]
        networks = [row.model for row in self._rows] + ([self._recipe.model] if self._recipe else [])
        if len(tasks := {variant(name).task: name for name in networks}) > 1:
            raise VedetteError(
                "{detect} detects and {segment} segments, so no score fits both.".format(**tasks)
            )
        if not (self._recipe or {"epochs", "minutes"} & set(asked)):
            asked = asked | {"epochs": _EPOCHS}
        self._asked, self._protocol = asked, self._recipe.with_changes(asked) if self._recipe else asked
        settings = parse_settings(self._protocol)
        self._first_seed = settings.seed
        # Otherwise the table would compare starting weights. A `scout` is built round its own.
        starts = [variant(row.model).pretrained for row in self._rows if not _is_scout(row)]
        self._pretrained = not self._recipe and any(starts) and all(starts)

        self._shares = shares_of(settings.model_dump())
        self._dataset = load_dataset(data, min(tasks), **self._shares)
        require_objects(self._dataset)
        self._split = "test" if self._recipe and "test" in self._dataset.splits else "val"
        self._dataset.split(self._split)
        self.terms = {
            "data": self._digests(self._dataset),
            "recipe": recipe,
            "pretrained": self._pretrained,
            **settings.model_dump(mode="json", exclude_unset=True, exclude={"device", "cache_gb"}),
        }

    def _digests(self, dataset: Dataset) -> list[str]:
        return [dataset.digest(split) for split in ("train", self._split)]

    @cached_property
    def _first_split(self) -> Dataset:
        return read_dataset(self._data, self._dataset.task, split_version=1, **self._shares)

    def _dataset_for(self, results: Results) -> Dataset:
        """A comparison that began with version 1 of the split goes on with it."""
        began = results.terms.get("data", self.terms["data"])
        if (
            began != self.terms["data"]
            and not self._dataset.own_split
            and began == self._digests(self._first_split)
        ):
            return self._first_split
        return self._dataset

    def conflict(self, results: Results) -> str | None:
        return results.conflict(self.terms | {"data": self._digests(self._dataset_for(results))})

    def _shape(self) -> dict[str, Any]:
        """What suits the costliest network, which then holds for all."""
        cards = (new_card(row.model, self._dataset.classes, NOMINAL) for row in self._rows)
        costliest = max(cards, key=lambda card: cost(card)["gflops"])
        settings = fitted(costliest, self._dataset, parse_settings(self._protocol))[1]
        return settings.model_dump(mode="json", include=_SHAPE)

    def _settings(self, row: Row, seed: int, shape: Mapping[str, Any]) -> dict[str, Any]:
        shared = {**self._protocol, **shape, "pretrained": self._pretrained}
        if _is_scout(row):
            kept = _FOR_SCOUT if self._recipe else shared
            shared = {name: value for name, value in shared.items() if name in kept} | {"pretrained": True}
        return {"precision": "float", **shared, **self._asked, **row.settings, "seed": seed}

    def _train(self, results: Results, row: Row, seed: int) -> Trained:
        teacher = None
        if row.teacher:
            (tutor,) = (other for other in self._rows if other.name == row.teacher)
            if not (teacher := results.folder / tutor.place(seed)).joinpath("model.onnx").exists():
                self._train(results, tutor, seed)
        training_job = TrainingJob(self._data, self._dataset, self._settings(row, seed, results.shape), {})
        with locked(run := Run(results.folder / row.place(seed)), "compare") as journal:
            require_unused(run, journal, resume=True)
            trained = training_job.train(run, row.model, teacher, time.monotonic())
        if not trained.finished:
            say("The same command goes on from here.")
            raise KeyboardInterrupt
        return trained

    def _record(self, run: Run, trained: Trained) -> dict[str, Any]:
        export_and_report(run, trained.dataset, trained.scorer, trained.precision)
        model, (_, card, run_state) = load(run.onnx), read_checkpoint(run.checkpoint)
        scorer = Scorer(trained.dataset.split(self._split), trained.dataset.classes, model.card.confidence)
        robustness = scorer.altered(model) if self._recipe and self._recipe.robustness else {}
        history, key = run_state.history, main_score(card.task)
        return {
            "network": card.network,
            "pretrained": card.trained_on["starting_weights"] != "random",
            "precision": model.card.precision,
            "epochs": round(history[-1]["epoch"], 2),
            "minutes": round(run_state.seconds / 60, 1),
            "scores": scorer(model).headline,
            "robustness": {
                name: {key: scores[key] for key in task_named(card.task).HEADLINES}
                for name, scores in robustness.items()
            },
            **cost(card),
            "megabytes": round(run.onnx.stat().st_size / 1e6, 2),
            "milliseconds": model.card.export["candidates"][model.card.precision]["milliseconds"],
            "losses": [
                [
                    round(row["epoch"], 2),
                    round(sum(v for k, v in row["losses"].items() if k not in _TAUGHT), 4),
                ]
                for row in history
                if "losses" in row
            ],
            "validation": [
                [round(row["epoch"], 2), row["scores"][key]] for row in history if "scores" in row
            ],
        }

    def _publish(self, results: Results, seeds: range) -> dict[str, Any]:
        """Times the finished rows side by side, and writes the table."""
        done = {
            row.name: [at for seed in seeds if (at := row.place(seed)) in results.runs] for row in self._rows
        }
        files = {  # of any one seed whose model is still there
            name: file
            for name, places in done.items()
            for place in places
            if (file := Run(results.folder / place).onnx).exists()
        }
        picture = np.zeros((*results.shape["size"][::-1], 3), np.uint8)
        timed = time_interleaved(
            {name: partial(load(file).engine.run, picture) for name, file in files.items()}
        )
        for name, ms in timed.items():
            for place in done[name]:
                results.runs[place]["milliseconds"] = round(ms, 3)
        rows = [
            summarise(name, self._dataset.task, [results.runs[place] for place in places])
            | {"runs": [str(results.folder / place) for place in places]}
            for name, places in done.items()
            if places
        ]
        result = {
            "task": self._dataset.task,
            "data": self._dataset.root.name,
            "split": self._split,
            "images": len(self._dataset.split(self._split)),
            "recipe": self.terms["recipe"],
            "size": results.shape["size"],
            "cores": cores(),
            "rows": rows,
        }
        runs = {name: [results.runs[place] for place in places] for name, places in done.items() if places}
        result |= write_comparison(results.folder, result, runs)
        results.table = checksum(results.folder / TABLE)
        results.save()
        return result

    def run(self, results: Results, count: int) -> dict[str, Any]:
        if conflict := self.conflict(results):
            raise VedetteError(f"{conflict}. Choose another --out.")
        self._dataset = self._dataset_for(results)
        seeds = range(self._first_seed, self._first_seed + count)
        with job(results.folder, "compare", f"Another comparison is using {results.folder}.") as journal:
            _require_room(results, journal)
            if not results.terms:
                results.terms, results.shape = self.terms, self._shape()
                results.save()
            # Seed by seed, so that a comparison that stops early has a whole table.
            due = [(row, seed) for seed in seeds for row in self._rows if row.place(seed) not in results.runs]
            for number, (row, seed) in enumerate(due, 1):
                say(f"Run {number} of {len(due)}: {row.name}, seed {seed}.")
                place = row.place(seed)
                results.runs[place] = self._record(
                    Run(results.folder / place), self._train(results, row, seed)
                )
                results.save()
                if number < len(due):
                    self._publish(results, seeds)
            return self._publish(results, seeds)
