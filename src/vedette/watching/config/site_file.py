"""Reading a site file, and saying where it is wrong. No message quotes a value that could be a password."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from pydantic import ValidationError

from vedette.core.run import READY
from vedette.utils.documents import read_yaml
from vedette.utils.errors import VedetteError, unknown
from vedette.watching.config.fields import beside
from vedette.watching.config.redaction import HIDDEN, Redactor, is_bare, is_key, is_secret
from vedette.watching.config.site import FAULTS, Camera, Filtered, Light, Site
from vedette.watching.rules import RULES

Place = tuple[str | int, ...]
_SCHEMES = ("rtsp", "rtsps", "http", "https")
_NO_VALUE = "A key has no value. Put a space after each colon, and quotes round a value that holds a comma."


@dataclass(frozen=True)
class Source:
    """Where a camera's pictures come from. A live one's address may hold a password, so it is never shown."""

    file: Path | None = None
    live: str = ""
    device: bool = False

    def __repr__(self) -> str:
        return f"Source({self.file or 'live'})"


def live_source(written: str) -> Source | None:
    """The device or stream that a text names, or None if it is a file's name."""
    if written.isdecimal() or written.startswith("/dev/"):
        return Source(live=f"/dev/video{written}" if written.isdecimal() else written, device=True)
    scheme, marked, rest = written.partition("://")
    return Source(live=f"{scheme.lower()}://{rest}") if marked and scheme.lower() in _SCHEMES else None


def _named(file: Path) -> str:
    """For a message. What does not end like a file's name may be a key or an address with a token in it."""
    return str(file) if re.fullmatch(r"\.[A-Za-z]\w{1,3}", file.suffix) else "It"


class SiteFile:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.absolute().parent
        self._lines: dict[Place, int] = {}
        self._redactor = Redactor()
        try:
            self.site = Site.model_validate(self._plain(read_yaml(path), ()), context={"folder": self.folder})
        except ValidationError as error:
            raise self._explained(error.errors()[0]) from None
        self.sources = {name: self._source(name, camera) for name, camera in self.site.cameras.items()}
        self.storage = self.site.storage.path or self.folder / f"{path.stem}-data"
        self._check_references()

    def error(self, place: Sequence[str | int], message: object) -> VedetteError:
        lines = (self._lines.get(tuple(place[:length])) for length in range(len(place), 0, -1))
        where = f"{self.path}, line {next(filter(None, lines), 1)}"
        keys, text = ".".join(map(self._redactor.key, place)), self._redactor.message(str(message))
        return VedetteError(f"{where}{', at ' * bool(place)}{keys}: {text}")

    def _explained(self, fault: Any) -> VedetteError:
        place, message = fault["loc"], fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "unknown":
            if self._redactor.key(key := fault["ctx"]["key"]) == HIDDEN:
                message = message.replace(f" {key.lower()!r}.", ".", 1)
            return self.error((*place, key), message)
        if fault["type"] == "model_type":
            message = "keys and their values are needed here"
        return self.error(place, f"{message[0].upper()}{message[1:]}.")

    def _expanded(self, text: str, place: Place) -> str:
        def value(match: re.Match[str]) -> str:
            if (found := os.environ.get(match[1])) is None:
                # In a secret, other text between ${ and } may be the secret itself.
                is_name = re.fullmatch(r"[A-Z][A-Z_]*(_[A-Z\d_]*)?\d?", match[1]) or not is_secret(place)
                name = match[1] if is_name else "that it names"
                raise self.error(place, f"The environment variable {name} is not set.")
            self._redactor.note_variable(match[1], found)
            # Between :// and @, a password's own @, / or # would end it early.
            credential = re.search(r"://[^/]*$", text[: match.start()]) and re.match(
                r"[^/]*@", text[match.end() :]
            )
            return quote(found, safe="") if credential else found

        return re.sub(r"\$\{(\w+)\}", value, text)

    def _plain(self, node: yaml.Node | None, place: Place) -> Any:
        if node is None:
            return {}
        self._lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            text = self._expanded(node.value, place)
            self._redactor.note_value(text, over_lines=node.end_mark.line > node.start_mark.line)
            return text
        self._redactor.note_keys(node, place)
        inherited, own = dict[str, Any](), {}
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            self._lines[(*place, name)] = self._lines[(*place, name.lower())] = key.start_mark.line + 1
            if name in own:
                raise self.error((*place, name), "This key is given twice.")
            if node.flow_style and is_bare(value) and not is_key(name):
                raise self.error((*place, name), _NO_VALUE)
            if name == "<<" and isinstance(value, yaml.MappingNode):
                inherited |= self._plain(value, (*place, name))
            else:
                own[name] = self._plain(value, (*place, name))
        return inherited | own

    def _source(self, name: str, camera: Camera) -> Source:
        written, place = camera.source.get_secret_value().strip(), ("cameras", name, "source")
        if live := live_source(written):
            return live
        file = beside(self.folder, written)
        if camera.main_stream:
            raise self.error(
                (*place[:2], "main_stream"), "It goes with a live `source`, the camera's substream."
            )
        if not file.exists() or file.is_dir():
            shown = "It" if re.search(r"[:@=]", written) else _named(file)
            raise self.error(
                place, f"{shown} is not a video file, a device or an rtsp:// or http:// address."
            )
        return Source(live=f"file:{file}") if file.is_fifo() else Source(file)

    def model_of(self, name: str) -> Path:
        if model := self.site.cameras[name].model or self.site.model:
            return (
                Path(model.name)
                if model.parent == self.folder and model.name in READY and not model.exists()
                else model
            )
        raise self.error(("cameras", name), "Give a `model`, here or at the top of the file.")

    def require_labels(self, name: str, classes: Iterable[str]) -> None:
        """Refuses a camera's rules if they mention a label that its model lacks."""
        for title, rule in self.site.cameras[name].rules.items():
            for key, label in rule.named_labels():
                if label not in classes:
                    raise self.error(("cameras", name, "rules", title, key), unknown("label", label, classes))

    def _check_filter(self, place: Place, section: Filtered) -> None:
        """A misspelt name would silence the output."""
        rules = {title: rule for camera in self.site.cameras.values() for title, rule in camera.rules.items()}
        kinds = [kind for rule in RULES.values() for kind in rule.alarms or [rule.kind]]
        for key, known in (
            ("cameras", self.site.cameras),
            ("rules", [*rules, *FAULTS]),
            ("kinds", [*kinds, *FAULTS]),
        ):
            for name in (name for name in getattr(section, key) or () if name not in known):
                raise self.error((*place, key), unknown(key.removesuffix("s"), name, known))

    def _check_references(self) -> None:
        outputs, alarms = self.site.used_outputs, list(FAULTS)
        for name, camera in self.site.cameras.items():
            self.model_of(name)
            alarms += [title for title, rule in camera.rules.items() if rule.alarms]
            if taken := set(FAULTS) & set(camera.rules):
                raise self.error(
                    ("cameras", name, "rules", min(taken)), "Every camera has an alarm of this name."
                )
            if camera.position and (kind := "mqtt" if camera.position.mqtt else "modbus") not in outputs:
                raise self.error(
                    ("cameras", name, "position"), f"It is read through `outputs.{kind}`, so give that."
                )
        sections: dict[Place, Any] = {
            ("outputs", *name.split(".", 1)): section for name, section in outputs.items()
        }
        for place, section in [*sections.items(), (("web",), self.site.web)]:
            for title in (isinstance(section, Light) and section.rules) or ():
                if title not in alarms:
                    raise self.error((*place, "rules"), unknown("alarm rule", title, dict.fromkeys(alarms)))
            if isinstance(section, Filtered):
                self._check_filter(place, section)
            if re.search(r"[\s@/]", getattr(section, "host", "").strip()):  # warnings name the host
                raise self.error((*place, "host"), "Give a host's name or IP address alone.")
            for key, file in section:
                if isinstance(file, Path) and not file.is_file():
                    raise self.error((*place, key), f"{_named(file)} does not exist.")
