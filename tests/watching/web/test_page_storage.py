"""What the page keeps in storage: drawn shapes and signed-in browsers."""

import json

import pytest

from vedette.utils.errors import VedetteError
from vedette.watching.config.site import Site
from vedette.watching.storage.shapes import Shapes
from vedette.web.sessions import Sessions

WRITTEN, DRAWN = [(0, 0), (1, 0), (1, 1)], [(0, 0), (0.5, 0), (0.5, 0.5)]
BOW_TIE = [(0, 0), (1, 0), (0, 1), (1, 1)]


def site(camera="quay", rule="berth", zone=WRITTEN):
    rules = {rule: {"present": "ship", "zone": zone}}
    other = {"source": "b.mp4", "rules": {"berth": {"present": "ship"}}}
    return Site.model_validate({"cameras": {camera: {"source": "a.mp4", "rules": rules}, "other": other}})


def full_disk(*_):
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize(
    "edit", [{"zone": [(0, 0), (1, 1), (0, 1)]}, {"zone": None}, {"rule": "x"}, {"camera": "x"}]
)
def test_undoing_an_edit_of_the_site_file_does_not_bring_a_drawing_back(edit, tmp_path):
    shapes = Shapes(file := tmp_path / "shapes.json", site())
    for camera in ("quay", "other"):
        shapes.draw(camera, "berth", DRAWN)
    assert Shapes(file, site()).rules("quay")["berth"].zone == DRAWN
    Shapes(file, site(**edit))
    shapes = Shapes(file, site())
    assert [shapes.rules(camera)["berth"].zone for camera in ("quay", "other")] == [WRITTEN, DRAWN]


def test_a_drawing_is_discarded_on_a_full_disk_too(tmp_path, monkeypatch):
    Shapes(file := tmp_path / "shapes.json", site()).draw("quay", "berth", DRAWN)
    monkeypatch.setattr("vedette.utils.files.write", full_disk)
    assert Shapes(file, site(zone=None)).rules("quay")["berth"].zone is None


def test_a_zone_that_crosses_itself_cannot_be_drawn_but_a_stored_one_opens(tmp_path):
    row = {"camera": "other", "rule": "berth", "replaces": [], "points": BOW_TIE}
    (file := tmp_path / "shapes.json").write_text(json.dumps({"format": 1, "shapes": [row]}))
    shapes = Shapes(file, site(zone=BOW_TIE))
    assert [shapes.rules(camera)["berth"].zone for camera in ("quay", "other")] == [BOW_TIE, BOW_TIE]
    with pytest.raises(VedetteError, match="sides cross"):
        shapes.draw("quay", "berth", BOW_TIE[::-1])
    shapes.draw("quay", "berth", concave := [(0, 0), (1, 0), (0.2, 0.2), (0, 1), (0, 0)])
    assert shapes.rules("quay")["berth"].zone == concave


def test_a_session_outlasts_a_restart_but_not_signing_out_or_a_new_token(tmp_path):
    sessions, token = Sessions(file := tmp_path / "sessions.json"), b"token"
    kept, ended = sessions.begin(token), sessions.begin(token)
    sessions.end(ended, token)
    assert [Sessions(file).has(cookie, token) for cookie in (kept, ended, "")] == [True, False, False]
    assert not Sessions(file).has(kept, b"another") and kept not in file.read_text()
    file.write_text("{")
    assert not Sessions(file).has(kept, token)


def test_signing_in_and_out_work_on_a_full_disk(tmp_path, monkeypatch):
    sessions, token = Sessions(file := tmp_path / "sessions.json"), b"token"
    ended = sessions.begin(token)
    monkeypatch.setattr("vedette.utils.files.write", full_disk)
    sessions.end(ended, token)
    assert sessions.has(sessions.begin(token), token) and not Sessions(file).has(ended, token)
