"""Zones and lines drawn on the page. They are kept in storage, as the site file is never changed."""

import threading
from pathlib import Path
from typing import Any

from vedette.core.stored import store, stored
from vedette.watching.site import Rule, Site

FORMAT = 1


def _key(rule: Rule) -> str:
    return "crossing" if rule.crossing else "zone"


def _written(rule: Rule) -> list[list[float]]:
    return [list(point) for point in rule.zone or rule.crossing or ()]


def _with(rule: Rule, points: Any) -> Rule:
    return Rule.model_validate(rule.model_dump(exclude_unset=True) | {_key(rule): points})


class Shapes:
    def __init__(self, file: Path, site: Site) -> None:
        self._file, self._site, self._lock = file, site, threading.Lock()
        with stored(file, FORMAT, "Delete it, and draw the zones and lines again.") as fields:
            rows = fields["shapes"] if file.exists() else ()
            self._rows = {(row["camera"], row["rule"]): row for row in rows}
            for camera in site.cameras:
                self.rules(camera)

    def rules(self, camera: str) -> dict[str, Rule]:
        """A drawing holds until the site file's own shape for that rule changes."""
        rules = dict(self._site.cameras[camera].rules)
        for name, rule in rules.items():
            if (row := self._rows.get((camera, name))) and row["replaces"] == _written(rule):
                rules[name] = _with(rule, row["points"])
        return rules

    def draw(self, camera: str, name: str, points: Any) -> None:
        """With None for `points`, the site file's shape holds again."""
        rule = self._site.cameras[camera].rules[name]
        with self._lock:
            rows = {key: row for key, row in self._rows.items() if key != (camera, name)}
            if points is not None:
                drawn = _written(_with(rule, points))
                rows[camera, name] = {
                    "camera": camera,
                    "rule": name,
                    "replaces": _written(rule),
                    "points": drawn,
                }
            store(self._file, FORMAT, shapes=list(rows.values()))
            self._rows = rows
