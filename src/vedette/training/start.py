"""What a run starts from: a named variant, an earlier run to fine-tune, or its own checkpoint."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from vedette.core.box_coder import box_coder
from vedette.core.card import Card
from vedette.core.run import Run, find_weights
from vedette.data.dataset import Dataset
from vedette.nets.blocks import Network
from vedette.nets.engine import TorchEngine
from vedette.nets.variants import build, cost, lookup, new_card, variant
from vedette.nets.weights import read_net
from vedette.runtime.model import Model
from vedette.tasks import main_score, task_named
from vedette.tasks.scoring import validation
from vedette.training.anchors import fit_anchors
from vedette.training.checkpoint import RunState, read_checkpoint
from vedette.training.input_size import fit_to_data, object_sides
from vedette.training.settings import Settings, parse_settings
from vedette.training.teacher import Teacher
from vedette.training.trainer import Trainer
from vedette.utils.errors import VedetteError, unknown
from vedette.utils.progress import say

_DEFAULT_LENGTH = {"epochs": 100, "minutes": 10.0}  # whichever ends first
_FINE_TUNING_LR = 0.0015
_OF_THE_MACHINE = ("device", "bfloat16", "cache_gb", "precision")
_FROM_ABOVE = {"tile": True, "normalise": True, "vertical_flip": 0.5}
_SMALL_SET = 300  # pictures, which `scout` would learn by heart, and whose few held-out ones score noisily
_FOR_SMALL_SETS = {"paste": 0.7, "mosaic": 0.5, "scale": 0.4, "tolerance": 0.05}
NOMINAL = (416, 416)
_RECOVERY = {"lr": 0.002, "backbone_lr_ratio": 0.5}
_AUGMENTATION = {
    *("flip", "vertical_flip", "transpose", "rotate", "scale", "stretch", "shift"),
    *("colour", "contrast", "hue", "degrade"),
}
_FIXED_BY_SHRINKING = {"size", "tile", "zoom", "normalise", "val_share", "test_share"}
_KEPT_BY_SHRINKING = {
    *_FIXED_BY_SHRINKING,
    *_AUGMENTATION,
    *("seed", "pretrained", "confidence", "box_loss", "alpha", "box_weight", "bins_weight", "top_k"),
}


@dataclass(frozen=True)
class Start:
    trainer: Trainer
    run_state: RunState
    baseline: bool = False  # whether the starting weights already know the task


def inherit(net: Network, card: Card, parent: Network, old: Card) -> None:
    """Copies the parent's weights. Classes that both have keep what was learned."""
    lead = 0 if card.decoder == "mask" else box_coder(card).lead
    shared = [name for name in card.classes if name in old.classes]
    new_rows, old_rows = (
        [*range(lead), *(lead + names.index(name) for name in shared)]
        for names in (card.classes, old.classes)
    )
    learned = parent.state_dict()
    for name, value in net.state_dict().items():
        if name.startswith("outputs."):
            groups = value.unflatten(0, (-1, lead + len(card.classes)))
            groups[:, new_rows] = learned[name].unflatten(0, (len(groups), -1))[:, old_rows]
        else:
            value.copy_(learned[name])


def _passed_on(card: Card) -> dict[str, Any]:
    """How a model sees pictures and how they were varied, which its fine-tunes and students take over."""
    settings = card.trained_on.get("settings", {})
    seeing = {"size": card.size, "tile": card.tiled, "zoom": card.zoom, "normalise": card.normalises}
    return seeing | {name: settings[name] for name in _AUGMENTATION & settings.keys()}


def _defaults(
    card: Card, images: int, asked: Settings, teacher: Teacher | None, related: bool
) -> dict[str, Any]:
    """What suits this network and this start, for the settings that the user left open."""
    chosen = variant(card.network)
    defaults = {"best_by": main_score(card.task), **chosen.settings}
    if images <= _SMALL_SET and card.decoder == "binned" and asked.augment == "random":
        defaults |= _FOR_SMALL_SETS
    if not (asked.minutes or asked.epochs):
        defaults |= _DEFAULT_LENGTH
    if not (chosen.pretrained and asked.pretrained):
        defaults |= {"backbone_lr_ratio": 1.0, "pretrained": False}
    if teacher:
        defaults |= _passed_on(teacher.card)
    return defaults | (_passed_on(card) | {"lr": _FINE_TUNING_LR} if related else {})


def fitted(
    card: Card, dataset: Dataset, asked: Settings, teacher: Teacher | None = None, related: bool = False
) -> tuple[Card, Settings]:
    """The card and settings, with all that depends on the data filled in."""
    samples = dataset.split("train")
    usual = _FROM_ABOVE if dataset.format == "craters" and asked.augment == "random" else {}
    settings = asked.model_copy(
        update=usual
        | _defaults(card, len(samples), asked, teacher, related)
        | asked.model_dump(exclude_unset=True)
    )
    if settings.best_by not in task_named(card.task).HEADLINES:
        raise unknown("score for best_by", str(settings.best_by), task_named(card.task).HEADLINES)
    if teacher and settings.normalise != teacher.card.normalises:
        raise VedetteError(
            "A student sees the same pictures as its teacher. "
            f"Add --set normalise={str(teacher.card.normalises).lower()}."
        )
    gflops = sum(
        cost(replace(one, size=NOMINAL))["gflops"] * share
        for one, share in [(card, 1), *([(teacher.card, 1 / 3)] if teacher else [])]
    )
    settings = fit_to_data(settings, samples, card.task, gflops / math.prod(NOMINAL))
    assert settings.size
    anchors = card.anchors
    if anchors and not related:
        # With its teacher's anchors, a student learns from it row by row.
        taught = teacher and teacher.card.size == settings.size and teacher.card.anchors
        anchors = taught or fit_anchors(
            object_sides(samples, settings), len(anchors), max(settings.scale, 0.3)
        )
    card = card.normalising(settings.normalise)
    return replace(
        card, size=settings.size, tiled=bool(settings.tile), zoom=settings.zoom, anchors=anchors, scores={}
    ), settings


def _origin(card: Card) -> str:
    return "a {} trained on {data}, from {starting_weights}".format(card.network, **card.trained_on)


def _facts(dataset: Dataset, parent: Card) -> dict[str, Any]:
    models = Counter(sample.labelled_by for sample in dict.fromkeys(dataset.samples) if sample.model_labelled)
    labellers = ", ".join(f"{count} picture(s) by {model}" for model, count in models.items())
    return {
        **({"model_labelled": labellers} if models else {}),
        **({"credit": parent.trained_on["credit"]} if "credit" in parent.trained_on else {}),
        "data": dataset.root.name,
        "images": len(set(dataset.split("train"))),
        **({"added_images": dataset.added} if dataset.added else {}),
        "digest": dataset.digest(),
    }


def new_run(
    dataset: Dataset, model: str, asked: Settings, teacher: Teacher | None = None, /, **facts: Any
) -> Start:
    """A new run of the network or the earlier run `model`. `facts` go in its card."""
    classes, parent, related = dataset.classes, None, False
    if chosen := lookup(model):
        old = new_card(model, classes, NOMINAL)
        if "grey" in old.layers:
            old = replace(old, layers=old.layers | {"grey": all(sample.grey for sample in dataset.samples)})
        source = chosen.pretrained if asked.pretrained else None
        origin = f"{source.repository} ({source.credit})" if source else "random"
    else:
        parent, old = read_net(find_weights(model))
        origin = _origin(old)
        if related := bool(set(classes) & set(old.classes)):
            # Old classes keep their ids, on which programs that use the model may depend.
            classes, counts = tuple(dict.fromkeys(old.classes + classes)), dataset.counts("train")
            if absent := [name for name in old.classes if not counts.get(name)]:
                say(f"The data has no {', '.join(absent)}, so the model will unlearn them.")
    if teacher:
        teacher.require_suited(old.task, classes)
    card, settings = fitted(replace(old, classes=classes), dataset, asked, teacher, related)

    torch.manual_seed(settings.seed)
    net = build(card, pretrained=parent is None and settings.pretrained)
    if parent:
        inherit(net, card, parent, old)

    def rival(other: Network, its: Card) -> dict[str, Any]:
        scores = validation(dataset, settings.model_dump())(Model(TorchEngine(other, its))).headline
        return {"network": its.network, "scores": scores}

    trained_on = {
        **_facts(dataset, old),
        "starting_weights": origin,
        **facts,
        **({"teacher": rival(teacher.net, teacher.card) | {"digest": teacher.digest}} if teacher else {}),
        **({"previous": rival(parent, old)} if parent and related else {}),
        "settings": settings.model_dump(mode="json"),
    }
    # The old weights know nothing of added pictures, so they must not win on a validation set that has none.
    baseline = related and not dataset.added
    return Start(Trainer(net, replace(card, trained_on=trained_on), settings, teacher), RunState(), baseline)


def recovery_settings(card: Card, dataset: Dataset, teacher: Teacher, asked: Mapping[str, Any]) -> Settings:
    """A pruned network keeps its pictures and losses, and learns in the way that suits a few minutes."""
    if fixed := (_FIXED_BY_SHRINKING | {"precision"}) & set(asked):
        raise VedetteError(f"Shrinking cannot set {', '.join(sorted(fixed))}.")
    kept = {name: value for name, value in card.trained_on["settings"].items() if name in _KEPT_BY_SHRINKING}
    return fitted(card, dataset, parse_settings({**kept, **_RECOVERY, **asked}), teacher, related=True)[1]


def recovery_trainer(
    net: Network,
    card: Card,
    dataset: Dataset,
    teacher: Teacher,
    settings: Settings,
    scores: Mapping[str, Any],
) -> Trainer:
    """Returns a trainer that distils a pruned network from its original, which has `scores`."""
    trained_on = {
        **_facts(dataset, card),
        "starting_weights": f"pruned from {_origin(teacher.card)}",
        "teacher": {"network": card.network, "scores": scores, "digest": teacher.digest},
        "settings": settings.model_dump(mode="json"),
    }
    torch.manual_seed(settings.seed)
    return Trainer(net, replace(card, trained_on=trained_on), settings, teacher)


def resume_run(
    run: Run, dataset: Dataset, model: str | None, asked: Settings, teacher: Teacher | None = None
) -> Start:
    """Resumes a run from its checkpoint. Only the machine's settings may change."""
    tensors, card, run_state = read_checkpoint(run.checkpoint)
    settings = parse_settings(card.trained_on["settings"])
    cure = f"To train it further in another way, use --model {run.folder} with a new --out."
    changes = {name: getattr(asked, name) for name in asked.model_fields_set}
    for name, value in changes.items():
        if value != getattr(settings, name) and name not in _OF_THE_MACHINE:
            raise VedetteError(
                f"{run.folder} began with {name}={getattr(settings, name)}, not {value}. {cure}"
            )
    if model and lookup(model) and model != card.network:
        raise VedetteError(f"{run.folder} trains a {card.network}, not a {model}.")
    if dataset.digest() != card.trained_on["digest"] or not set(dataset.classes) <= set(card.classes):
        raise VedetteError(f"The training data is not what {run.folder} began with. {cure}")
    if card.trained_on.get("teacher", {}).get("digest") != (teacher and teacher.digest):
        raise VedetteError(f"The teacher is not the one that {run.folder} began with. {cure}")
    trainer = Trainer(build(card), card, settings.model_copy(update=changes), teacher)
    trainer.restore(tensors)
    say(f"Resuming at {run_state.done:.0%}.")
    return Start(trainer, run_state)
