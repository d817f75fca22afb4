"""Site files, and their mistakes."""

import random
import re

import pytest
from conftest import ROOT, cli

from vedette import VedetteError
from vedette.watching.config.redaction import sections
from vedette.watching.config.site_file import SiteFile
from vedette.watching.service import template

MANUAL = (ROOT / "docs/watching.md").read_text()
SITE = """\
model: runs/plates
cameras:
  face-1:
    source: rtsp://viewer:${CAMERA_PASSWORD}@camera.example/stream
    rules:
      plates: {normal: [[hb90], [caimei], [caimei, hb00]], after: 0.5s, clear_after: 2s, latch: true}
  quay:
    source: quay.mp4
    model: runs/vessels
    rules:
      no-mooring: {present: [vessel], zone: [[0.1, 0.5], [0.9, 0.5], [0.9, 1], [0.1, 1]], after: 60s}
      traffic: {crossing: [[0.5, 0], [0.5, 1]]}
outputs:
  mqtt: {host: centre.example}
  modbus: {host: plc.example, coil: 0, heartbeat_coil: 1, rules: [plates]}
storage: {path: data, keep: 30d, max_size: 20GB}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "s3cret@/#: x")
    (tmp_path / "quay.mp4").touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "site.yaml").write_bytes(text.encode(encoding))
        return SiteFile(tmp_path / "site.yaml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_whole_site(read, encoding, tmp_path):
    file = read(SITE.replace("\n", "\r\n"), encoding)
    assert file.sources["face-1"].live == "rtsp://viewer:s3cret%40%2F%23%3A%20x@camera.example/stream"
    assert (file.sources["quay"].file, file.storage) == (tmp_path / "quay.mp4", tmp_path / "data")
    assert [file.model_of(name) for name in file.sources] == [
        tmp_path / "runs/plates",
        tmp_path / "runs/vessels",
    ]
    assert (file.site.storage.keep, file.site.storage.max_size) == (2_592_000, 20_000_000_000)
    assert file.site.cameras["face-1"].rules["plates"].latch and "s3cret" not in f"{file.site} {file.sources}"


def test_words_that_yaml_would_change_keep_their_spelling_and_rules_can_be_shared(read):
    file = read(
        "model: m\ncameras:\n  010: &usual\n    source: 0\n    rules: {no: {present: [on, 1.10]}}\n"
        "  b: {<<: *usual, source: 1}"
    )
    assert [camera.rules["no"].present for camera in file.site.cameras.values()] == [["on", "1.10"]] * 2
    assert {name: source.live for name, source in file.sources.items()} == {
        "010": "/dev/video0",
        "b": "/dev/video1",
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "clear_after",
            "clear_afer",
            r"line 6, at cameras.face-1.rules.plates.clear_afer: .* mean 'clear_after'",
        ),
        ("storage:", "storge:", "line 16, at storge: .* mean 'storage'"),
        ("  source: quay", "  sorce: quay", "line 8, .* mean 'source'"),
        ("60s", "60 years", "line 11, at cameras.quay.rules.no-mooring.after: Write it like"),
        ("20GB", "20", "max_size: Write it like 500MB"),
        ("[0.9, 1]", "[900, 1]", "fractions of the picture"),
        ("[0.9, 1], [0.1, 1]", "[0.5, 0.5]", "no area"),
        ("[0.5, 1]]}", "[0.5, 1]], after: 1s}", "`after` means nothing in a `crossing` rule"),
        ("present: [vessel], ", "", "exactly one of"),
        ("  quay:", "  face-1:", "line 7, .* given twice"),
        ("traffic", "offline", "Every camera has an alarm of this name"),
        ("[plates]", "[plate]", "line 15, at outputs.modbus.rules: .* mean 'plates'"),
        ("[plates]", "[traffic]", "Unknown alarm rule 'traffic'"),
        ("coil: 0", "coil: 1", "must differ"),
        ("quay.mp4", "key.mp4", "key.mp4 is not a video file"),
        ("rtsp://", "rtps://", "line 4, .* It is not a video file"),
        ("CAMERA_PASSWORD", "NOT_SET", "NOT_SET is not set"),
        ("${CAMERA_PASSWORD}", "s3cret: x", "line 4: this is not valid YAML"),
        ("centre.example", "centre.example, password: [s3cret]", "mqtt.password"),
        ("centre.example", "centre.example, ca: ca.pem", "ca.pem does not exist"),
        (
            "  mqtt: {host: centre.example}",
            "  command: {on: siren --s3cret, off: [x]}",
            "command.on: .* list",
        ),
        ("storage:", "web: {host: 0.0.0.0}\nstorage:", "needs a `token`"),
        ("storage:", "web: {token: s3cret}\nstorage:", "16 characters"),
        ("centre.example", "centre.example, password:s3cret", r"line 14, at outputs.mqtt.\*+: .* a space"),
        ("centre.example", "centre.example, password: my,s3cret", "quotes round a value that holds a comma"),
        ("centre.example", "centre.example, password: my,s3cret: x", "line 14, .* Unknown key. Choose from"),
        ("centre.example", "centre.example, colour: red", "mqtt.colour: Unknown key 'colour'"),
        ("centre.example", "mqtt://me:s3cret@centre.example", "mqtt.host: Give a host's name"),
        ("centre.example", "centre.example, certificate: quay.mp4, key: s3cret", "key: It does not exist"),
        ("  quay:", "  rtsp://me:s3cret@camera.example:\n  quay:", r"line 7, at cameras.\*+.source"),
        ("CAMERA_PASSWORD", "s3cret", "line 4, .* variable that it names is not set"),
        ("[plates]", "['${CAMERA_PASSWORD}']", r"Unknown alarm rule '\*+'"),
        ("model: runs/plates", "format: 2", "newer Vedette"),
        ("model: runs/plates", "", "at cameras.face-1: Give a `model`"),
        ("model: runs/plates", "model: &a [*a]", "nests over 20 deep"),
        (SITE, "", "cameras"),
        (SITE, "just words", "Keys and their values"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_without_any_password(read, old, new, message):
    with pytest.raises(VedetteError, match=message) as caught:
        read(SITE.replace(old, new))
    assert "s3cret" not in str(caught.value)


SECRETS = """\
model: runs/plates
cameras:
  a: {model: runs/a, source: rtsp://admin:<>@camera.example/a, rules: {r: {present: [ship]}}}
  b:
    rules:
      r:
        present: ship
    source: http://camera.example/b?key=<>
    options: {user_agent: me, headers: <>}
outputs:
  mqtt: {host: centre.example, username: me, ca: quay.mp4, password: <>, tls: true}
  webhook:
    ca: quay.mp4
    url: https://centre.example/<>
    headers:
      Authorization: Bearer <>
  command: {rules: [r], on: [siren, --key, <>], off: [siren]}
web:
  host: 0.0.0.0
  token: <>
"""


def test_no_typo_makes_an_error_show_a_secret(read):
    choose, messages = random.Random(0), set()
    read(SECRETS.replace("<>", "zqxjzqxjzqxjzqxj"))
    for _ in range(1000):
        text = SECRETS
        while "<>" in text:
            mark = choose.choice(
                [",", ", ", ": ", ",zqxj: ", "}", "]", " ", "@", "#", "/", "${zqxj}", *[""] * 90]
            )
            text = text.replace("<>", f"zqxjzqxj{mark}ZqxjZqxj", 1)
        for _ in range(choose.randint(1, 3)):
            spot = choose.choice(list(re.finditer(r": |, |\n *|[^\w<>]", text)))
            typo = choose.choice(["", " ", ":", ",", "=", "\n", "'", "{", spot[0].strip(), spot[0] + "  "])
            text = text[: spot.start()] + typo + text[spot.end() :]
        try:
            file = read(text)
            for name in file.sources:
                file.require_labels(name, ["ship"])
        except VedetteError as error:
            assert "zqxj" not in str(error).lower(), text
            messages.add(str(error))
    assert len(messages) > 30


def test_a_label_that_the_model_lacks_is_refused_before_anything_is_stored(trained, clip, tmp_path):
    text = f"model: {trained}\ncameras:\n  a:\n    source: {clip}\n    rules:\n"
    text += "      r: {present: [ship], near: [bouy]}"
    (tmp_path / "site.yaml").write_text(text)
    message = cli("watch", tmp_path / "site.yaml", status=2).stderr
    assert "line 6, at cameras.a.rules.r.near: Unknown label 'bouy'. Did you mean 'buoy'?" in message
    assert [file.name for file in tmp_path.iterdir()] == ["site.yaml"]


def test_the_templates_and_the_manuals_example_are_valid(read):
    assert (
        read(cli("watch", "--template", "guard-plates").stdout).site.cameras["face-1"].rules["plates"].latch
    )
    everything = re.sub(r"^( *)# (?=\w+:| )", r"\1", template("guard-plates"), flags=re.MULTILINE)
    assert read(everything).site.cameras["face-1"].rules["collision"].near == ["caimei"]
    assert list(read(template("port")).site.cameras["quay"].rules) == ["no-mooring", "traffic"]
    assert len(read(re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[0]).site.cameras) == 2


def test_the_manual_has_every_key():
    pages = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in ("watching", "outputs", "page"))
    assert [key for kind in sections() for key in kind.model_fields if f"`{key}`" not in pages] == []
