"""A model that follows its file: a good replacement is taken up, and a bad one is not."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from vedette.core.decode import decode
from vedette.core.errors import VedetteError
from vedette.core.progress import say
from vedette.runtime.model import Model


class ModelSlot:
    def __init__(self, file: Path, load: Callable[[Path], Model], vet: Callable[[Model], None]) -> None:
        """`vet` raises if a model does not suit the rules."""
        self.file, self._load, self._vet = file, load, vet
        self._tried = self._seen = self._stamp()
        self.model = self._proven()
        self.fault: str | None = None
        self.replacements = 0

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            stat = self.file.stat()
        except OSError:
            return None
        return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino

    def _proven(self) -> Model:
        """Running it once also compiles it, which no camera should wait for."""
        self._vet(model := self._load(self.file))
        card, random = model.card, np.random.default_rng(0)
        try:
            outputs = [
                model.engine.run(random.integers(top, size=(*card.size[::-1], 3), dtype=np.uint8), True)
                for top in (64, 256)
            ]
            decode(outputs[0], card, card.size, 0.0)
        except Exception as error:  # the engines' failures share no base class
            raise VedetteError(f"{self.file} does not run ({type(error).__name__}).") from error
        if not np.isfinite(outputs).all() or np.array_equal(outputs[0], outputs[1]):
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
