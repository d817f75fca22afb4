"""Loading a camera's model, and reloading it when its file is replaced by a good one."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from vedette.core.card import Card
from vedette.core.run import Run
from vedette.runtime.decoders import decode
from vedette.runtime.model import Model
from vedette.runtime.preprocess import place
from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.watching.config.site import Camera

_FEWEST_LABELS = 3  # of a class in the validation set, for a recall of 0 to show that it is never found


def _recalls(card: Card, camera: Camera) -> dict[str, float | None]:
    """The validation recall of each class that a camera's rules depend on; None where it is not known."""
    overall, rows = card.scores.get("recall"), card.scores.get("classes", {})

    def recall(label: str) -> float | None:
        if overall == 0 or (len(card.classes) == 1 and not rows):
            return overall
        row = rows.get(label, {})
        return None if not row.get("recall") and row.get("labels", 0) < _FEWEST_LABELS else row["recall"]

    return {label: recall(label) for rule in camera.rules.values() for label in rule.needed(card.classes)}


def never_found(card: Card, camera: Camera) -> list[str]:
    return [label for label, recall in _recalls(card, camera).items() if recall == 0]


def unmeasured(card: Card, camera: Camera) -> list[str]:
    return [label for label, recall in _recalls(card, camera).items() if recall is None]


class ModelSlot:
    def __init__(self, file: Path, load: Callable[[Path], Model], vet: Callable[[Model], None]) -> None:
        """`file` may be a run folder. `vet` raises if a model does not suit the rules."""
        self.file, self._load, self._vet = file, load, vet
        self._tried = self._seen = self._stamp()
        self.model = self._proven()
        self.fault: str | None = None
        self.replacements = 0

    def _stamp(self) -> tuple[object, ...] | None:
        run = Run(self.file)
        try:
            files = [f for f in (self.file, run.onnx, run.float_onnx, run.weights) if f.is_file()]
            stats = [file.stat() for file in files if file != run.weights or len(files) == 1]
        except OSError:
            return None
        return tuple((one.st_mtime_ns, one.st_ctime_ns, one.st_size, one.st_ino) for one in stats) or None

    def _proven(self) -> Model:
        """Running it once also compiles it, which no camera should wait for."""
        self._vet(model := self._load(self.file))
        card, random = model.card, np.random.default_rng(0)
        try:
            outputs = [
                model.engine.run(random.integers(top, size=(*card.size[::-1], 3), dtype=np.uint8), True)
                for top in (64, 256)
            ]
            decode(outputs[0], card, place(card.size, card), 0.001)
        except Exception as error:  # the engines' failures share no base class
            raise VedetteError(f"{self.file} does not run ({type(error).__name__}).") from error
        # A foreign graph may suppress its own boxes, and then gives none for either picture.
        deaf = not card.foreign and np.array_equal(outputs[0], outputs[1])
        if deaf or not all(np.isfinite(output).all() for output in outputs):
            raise VedetteError(f"{self.file} is damaged: its output is not finite, or ignores the picture.")
        return model

    def poll(self) -> None:
        """A changed file is tried once it has looked the same twice, so as not to read half a copy."""
        seen, self._seen = self._seen, self._stamp()
        if seen != self._seen or seen in (self._tried, None):
            return
        self._tried = seen
        try:
            self.model, self.fault = self._proven(), None
        except (VedetteError, OSError) as error:
            self.fault = f"the replaced model was refused, and the old one runs on: {error}"
            say(f"Warning: {self.fault}")
        else:
            self.replacements += 1
            say(f"Took up the replaced {self.file}.")
