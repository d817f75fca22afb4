"""What a run starts from: a named variant, an earlier run to fine-tune, or its own checkpoint."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import nn

from vedette.core.card import Card
from vedette.core.decode import BOX_CHANNELS
from vedette.core.errors import VedetteError, unknown
from vedette.core.progress import say
from vedette.core.run import Run, find_weights
from vedette.data.dataset import Dataset
from vedette.nets.store import read_net
from vedette.nets.variants import DEFAULT, VARIANTS, build, new_card, variant
from vedette.training.checkpoint import Standing, read_checkpoint
from vedette.training.learner import Learner
from vedette.training.settings import Settings, parse_settings
from vedette.training.shape import fit_to_data

_DEFAULT_LENGTH = {"epochs": 100, "minutes": 10.0}  # whichever ends first
_FINE_TUNING_LR = 0.0015


@dataclass(frozen=True)
class Start:
    learner: Learner
    standing: Standing
    baseline: bool = False  # whether the starting weights already know the task


def _fresh(name: str, classes: tuple[str, ...], settings: Settings) -> tuple[nn.Module, Card]:
    assert settings.size
    card = new_card(name, classes, settings.size)
    source = variant(name).pretrained
    origin = f"{source.repository} ({source.credit})" if settings.pretrained else "random"
    torch.manual_seed(settings.seed)
    return build(card, settings.pretrained), replace(card, trained_on={"starting_weights": origin})


def inherit(
    parent: nn.Module, old: Card, classes: tuple[str, ...], settings: Settings
) -> tuple[nn.Module, Card]:
    """The parent's weights in a network for `classes`. Classes that both have keep what was learned."""
    assert settings.size
    origin = f"a {old.network} trained on {old.trained_on['data']}, from {old.trained_on['starting_weights']}"
    card = replace(
        old, classes=classes, size=settings.size, scores={}, trained_on={"starting_weights": origin}
    )
    torch.manual_seed(settings.seed)
    net = build(card)
    shared = [name for name in classes if name in old.classes]
    new_rows, old_rows = (
        [*range(BOX_CHANNELS), *(BOX_CHANNELS + names.index(name) for name in shared)]
        for names in (classes, old.classes)
    )
    learned = parent.state_dict()
    for name, value in net.state_dict().items():
        if name.startswith("outputs."):
            value[new_rows] = learned[name][old_rows]
        else:
            value.copy_(learned[name])
    return net, card


def begin(dataset: Dataset, model: str | None, settings: Settings) -> Start:
    """A new run, with every setting that the user left open filled in."""
    model, classes, samples = model or DEFAULT, dataset.classes, dataset.split("train")
    if not (settings.minutes or settings.epochs):
        settings = settings.model_copy(update=_DEFAULT_LENGTH)
    related = False
    if model in VARIANTS:
        settings = fit_to_data(settings, samples)
        net, card = _fresh(model, classes, settings)
    elif Path(model).exists():
        parent, old = read_net(find_weights(model))
        if related := bool(set(classes) & set(old.classes)):
            # Old classes keep their ids, on which programs that use the model may depend.
            classes = tuple(dict.fromkeys(old.classes + classes))
            gentler = {"size": old.size, "lr": _FINE_TUNING_LR}
            settings = settings.model_copy(update=gentler | settings.model_dump(exclude_unset=True))
            counts = dataset.counts("train")
            if absent := [name for name in old.classes if not counts.get(name)]:
                say(f"The data has no {', '.join(absent)}, so the model will unlearn them.")
        settings = fit_to_data(settings, samples)
        net, card = inherit(parent, old, classes, settings)
    else:
        raise unknown("network or run folder", model, VARIANTS)
    facts = {"data": dataset.root.name, "images": len(samples), "digest": dataset.digest()}
    card = replace(card, trained_on=facts | card.trained_on | {"settings": settings.model_dump(mode="json")})
    return Start(Learner(net, card, settings), Standing(), related)


def take_up(run: Run, dataset: Dataset, model: str | None, asked: Settings) -> Start:
    """A run from its checkpoint. It goes on as it began, so only settings of the machine may change."""
    tensors, card, standing = read_checkpoint(run.checkpoint)
    settings = parse_settings(card.trained_on["settings"])
    cure = f"To train it further in another way, use --model {run.folder} with a new --out."
    changes = {name: getattr(asked, name) for name in asked.model_fields_set}
    for name, value in changes.items():
        if value != getattr(settings, name) and name not in ("device", "bfloat16", "cache_gb", "precision"):
            raise VedetteError(
                f"{run.folder} began with {name}={getattr(settings, name)}, not {value}. {cure}"
            )
    if model in VARIANTS and model != card.network:
        raise VedetteError(f"{run.folder} trains a {card.network}, not a {model}.")
    if dataset.digest() != card.trained_on["digest"] or not set(dataset.classes) <= set(card.classes):
        raise VedetteError(f"The training data is not what {run.folder} began with. {cure}")
    learner = Learner(build(card), card, settings.model_copy(update=changes))
    learner.restore(tensors)
    say(f"Resuming at {standing.done:.0%}.")
    return Start(learner, standing)
