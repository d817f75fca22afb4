import json
from types import SimpleNamespace

import numpy as np
import pytest
import sets
from conftest import cli_json
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import vedette
from vedette import VedetteError
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.data.dataset import Sample
from vedette.metrics.detection import evaluate
from vedette.metrics.pixels import evaluate_pixels
from vedette.runtime.model import Model


def reference(truth, results):
    truth = COCO(truth)
    evaluator = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator


def random_case(root, seed):
    """Boxes of every size with crowds, empty images, tied scores, an unused class and over 100 detections."""
    random = np.random.default_rng(seed)
    images, annotations, results = [], [], []
    for number in range(10, 22):
        sets.put(root / f"val/{number}.jpg", sets.texture(number, (400, 400)))
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 400, "height": 400})
        for _ in range(70 if number == 10 else random.integers(6)):
            box = np.array([*random.uniform(0, 200, 2), *np.exp(random.uniform(2, 5.2, 2))])
            common = {"image_id": number, "category_id": int(random.choice([2, 5], p=[0.8, 0.2]))}
            extra = {
                "area": 0.8 * box[2] * box[3],
                "iscrowd": int(random.random() < 0.1),
                "id": len(annotations) + 1,
            }
            annotations.append({**common, **extra, "bbox": box.tolist()})
            for _ in range(random.integers(6)):
                guess = box + random.normal(0, 0.08, 4) * np.tile(box[2:], 2)
                wrong = {"category_id": 9} if random.random() < 0.05 else {}
                results.append(
                    {**common, **wrong, "bbox": guess.tolist(), "score": round(random.random(), 2)}
                )
    categories = [{"id": number, "name": f"class {number}"} for number in (2, 5, 9)]
    sets.put(
        root / "val.json",
        json.dumps({"info": {}, "images": images, "annotations": annotations, "categories": categories}),
    )
    sets.put(root / "results.json", json.dumps(results))


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_equals_pycocotools(seed, tmp_path):
    random_case(tmp_path, seed)
    ours = vedette.eval(data=tmp_path, predictions=tmp_path / "results.json")
    theirs = reference(tmp_path / "val.json", tmp_path / "results.json")
    sizes = [size["ap50_95"] or -1 for size in ours["sizes"].values()]
    assert [ours["map50_95"], ours["map50"], *sizes] == pytest.approx(theirs.stats[[0, 1, 3, 4, 5]], abs=1e-5)
    per_class = theirs.eval["precision"][..., 0, 2].mean(axis=(0, 1))
    assert [row["ap50_95"] or -1 for row in ours["classes"].values()] == pytest.approx(per_class, abs=1e-5)


def write_results(path, rows):
    keys = ("image_id", "category_id", "bbox", "score")
    sets.put(path, json.dumps([dict(zip(keys, row, strict=True)) for row in rows]))
    return path


def test_counts_threshold_and_confusion_on_worked_values(tmp_path):
    root = sets.yolo(tmp_path / "set")
    rows = [
        (1, 1, [10, 20, 40, 20], 0.9),  # a's ship
        ("a", 1, [60, 8, 10, 16], 0.8),  # a's buoy, called a ship
        ("b.jpg", 1, [30, 40, 60, 32], 0.6),  # b's ship; its buoy is missed
        (2, 2, [70, 0, 20, 20], 0.2),  # nothing
    ]
    scores = cli_json(
        "eval", root, "--split", "train", "--predictions", write_results(tmp_path / "r.json", rows)
    )
    assert scores["confidence"] == pytest.approx(0.4, abs=0.011)
    assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx(
        [2 / 3, 2 / 4, 4 / 7], abs=1e-5
    )
    assert scores["classes"]["ship"]["recall"] == 1 and scores["classes"]["buoy"]["f1"] == 0
    assert scores["confusion"]["matrix"] == [[2, 0, 0], [1, 0, 1], [0, 0, 0]]


def test_no_results_score_zero(tmp_path):
    scores = vedette.eval(
        data=sets.yolo(tmp_path / "set"), predictions=write_results(tmp_path / "r.json", [])
    )
    assert (scores["map50"], scores["f1"]) == (0, 0)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((5, 1, [0, 0, 1, 1], 1), "image 5"),
        ((1, 0, [0, 0, 1, 1], 1), "1 = ship"),
        ((1, 1, [0, 0], 1), "results list"),
    ],
)
def test_results_that_do_not_fit_the_set_are_refused(row, cause, tmp_path):
    with pytest.raises(VedetteError, match=cause):
        vedette.eval(data=sets.yolo(tmp_path / "set"), predictions=write_results(tmp_path / "r.json", [row]))


def test_eval_equals_pycocotools_on_what_predict_gives(trained, drawn, tmp_path):
    vedette.convert(drawn, to="coco", out=tmp_path / "coco")
    truth = json.loads((tmp_path / "coco/val.json").read_text())
    model = vedette.load(trained)
    rows = [
        (image["id"], int(index) + 1, [x1, y1, x2 - x1, y2 - y1], float(score))
        for image in truth["images"]
        for found in [model.predict(tmp_path / "coco" / image["file_name"], conf=0.001)]
        for (x1, y1, x2, y2), score, index in zip(
            found.xyxy.tolist(), found.scores, found.class_ids, strict=True
        )
    ]
    expected = reference(tmp_path / "coco/val.json", write_results(tmp_path / "r.json", rows)).stats[0]
    assert vedette.eval(trained, drawn)["map50_95"] == pytest.approx(expected, abs=0.001)
    assert model.card.scores["map50_95"] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("tile", [False, True])
def test_max_detections_may_exceed_what_predict_keeps(tile, tmp_path):
    """The network finds an object in each of its 400 finest cells."""
    card = Card("every-cell", {}, ("buoy",), (160, 160), (8,), decoder="anchored", anchors=((6, 6),) * 3)
    output = np.zeros((1200, 6), np.float32)
    output[:, 4:], output[::3, 4:] = -20, 9
    model = Model(SimpleNamespace(card=card, name="fixed", run=lambda *_, **__: output), tile)
    sets.put(tmp_path / "a.png", Image.new("L", card.size))
    places = [(x, y) for x in range(0, 160, 8) for y in range(0, 160, 8)]
    sets.put(
        tmp_path / "a.xml",
        sets.voc_xml([("buoy", x + 1, y + 1, x + 7, y + 7) for x, y in places], size=card.size),
    )
    assert vedette.eval(model, tmp_path, split="all", max_detections=1000)["map50"] > 0.99


def test_classes_are_matched_by_name(trained, drawn, tmp_path):
    vedette.convert(drawn, to="voc", out=tmp_path)
    (tmp_path / "classes.txt").write_text("buoy\nwhale\nsailboat\nship")
    assert vedette.eval(trained, tmp_path)["map50"] == pytest.approx(
        vedette.eval(trained, drawn)["map50"], abs=0.002
    )


def test_names_stay_text_in_the_report(tmp_path):
    root = sets.yolo(tmp_path / "set")
    sets.put(root / "data.yaml", "names: ['<script>$\\x$货', buoy]")
    results = write_results(tmp_path / "r.json", [(1, 1, [0, 0, 9, 9], 0.5)])
    vedette.eval(data=root, predictions=results, out=tmp_path / "out")
    page = (tmp_path / "out/eval.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;$\\x$货" in page


def test_a_class_with_no_labels_has_null_scores_and_a_card_keeps_each_recall(tmp_path):
    truth = np.array([[0, 1, 1, 1, 1]], np.uint8)
    sample = Sample(
        tmp_path, (5, 1), np.array([[1.0, 0, 5, 1]]), np.zeros(1, int), np.zeros(1, bool), np.ones(1), truth
    )
    classes = ("ship", "buoy")
    boxes = evaluate(
        [sample], [Detections(sample.xyxy.repeat(2, 0), np.ones(2), np.arange(2), classes)], classes
    )
    table = np.zeros((3, 3, 100), int)  # true value, found value, score
    table[0, 2, -1], table[1, 1, -1], table[1, 1, 0] = 1, 3, 1
    pixels = evaluate_pixels([sample], [table], None, classes, 0.5)
    for scores, labels, recall in ((boxes, 1, 1), (pixels, 4, 0.75)):
        assert {scores.summary["classes"]["buoy"][key] for key in ("precision", "recall", "f1")} == {None}
        assert scores.headline["classes"] == {
            "ship": {"labels": labels, "recall": recall},
            "buoy": {"labels": 0, "recall": None},
        }
