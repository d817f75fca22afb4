"""Zones and lines drawn on the page. They are kept in storage, as the site file is never changed."""

import threading
from pathlib import Path
from typing import Any

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.utils.text import legible
from vedette.utils.versioned import read_versioned, write_versioned
from vedette.watching.config.site import Site
from vedette.watching.rules.base import Rule

FORMAT = 1


def _written(rule: Rule) -> list[list[float]]:
    return [list(point) for point in rule.shape]


def _with(rule: Rule, points: Any) -> Rule:
    return rule.model_validate(rule.model_dump(exclude_unset=True) | {rule.shape_key: points})


def _crosses_itself(zone: list[tuple[float, float]]) -> bool:
    from shapely import LinearRing  # a watcher on which nobody draws never loads it

    return not LinearRing(zone).is_simple


class Shapes:
    def __init__(self, file: Path, site: Site, tidy: bool = True) -> None:
        """Discards each drawing whose rule has left the site file, or has another shape there now.

        Without `tidy`, such drawings are only passed over, and the file is never written.
        """
        self._file, self._site, self._lock = file, site, threading.Lock()
        with read_versioned(file, FORMAT, "Delete it, and draw the zones and lines again.") as fields:
            rows = fields["shapes"] if file.exists() else ()
            self._rows = {(row["camera"], row["rule"]): row for row in rows if self._applies(row)}
            outdated = [(row["camera"], row["rule"], row["points"]) for row in rows if not self._applies(row)]
            for camera in site.cameras:
                self.rules(camera)
        if not tidy:
            return
        for camera, rule, points in outdated:
            say(
                legible(
                    f"{camera}: `{rule}` has changed in the site file, so its drawing {points} is discarded."
                )
            )
        if outdated:
            try:
                write_versioned(file, FORMAT, shapes=list(self._rows.values()))
            except OSError as error:  # a full disk must not stop the cameras
                say(f"Warning: cannot remove the discarded drawings from {file}: {error.strerror}.")

    def _applies(self, row: dict[str, Any]) -> bool:
        camera = self._site.cameras.get(row["camera"])
        rule = camera.rules.get(row["rule"]) if camera else None
        return rule is not None and row["replaces"] == _written(rule)

    def rules(self, camera: str) -> dict[str, Rule]:
        """The camera's rules, with drawn shapes in place of the site file's."""
        return {
            name: _with(rule, row["points"]) if (row := self._rows.get((camera, name))) else rule
            for name, rule in self._site.cameras[camera].rules.items()
        }

    def draw(self, camera: str, name: str, points: Any) -> None:
        """With None for `points`, the site file's shape holds again."""
        rule = self._site.cameras[camera].rules[name]
        with self._lock:
            rows = {key: row for key, row in self._rows.items() if key != (camera, name)}
            if points is not None:
                drawn = _with(rule, points)
                # Not checked on reading, as stored zones that cross themselves must still open.
                if len(drawn.shape) > 2 and _crosses_itself(drawn.shape):
                    raise VedetteError("The zone's sides cross. Give its corners in order round the edge.")
                rows[camera, name] = {
                    "camera": camera,
                    "rule": name,
                    "replaces": _written(rule),
                    "points": _written(drawn),
                }
            write_versioned(self._file, FORMAT, shapes=list(rows.values()))
            self._rows = rows
