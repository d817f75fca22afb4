"""`models` and `weights`: the networks on offer, and their starting weights for a site with no internet."""

from pathlib import Path
from typing import Any

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.workflows.extras import require_training

_SIZE = (416, 416)


def models(*, classes: int = 80) -> list[dict[str, Any]]:
    """Every network, with its parameters and its GFLOPs at 416x416."""
    if not 1 <= classes <= 10_000:
        raise VedetteError(f"--classes runs from 1 to 10000, so {classes} will not do.")
    require_training("Building the networks")
    from vedette.nets.variants import VARIANTS, cost, new_card

    cards = (new_card(name, tuple(map(str, range(classes))), _SIZE) for name in VARIANTS)
    return [{"name": card.network, "task": card.task, **cost(card)} for card in cards]


def weights(*, out: PathLike) -> list[str]:
    """Copies every network's starting weights to the folder `out`, fetching them if need be."""
    require_training("Fetching starting weights")
    from vedette.nets.variants import VARIANTS

    sources = dict.fromkeys(variant.pretrained for variant in VARIANTS.values())
    return [str(source.copy_to(Path(out))) for source in sources if source]
