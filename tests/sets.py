"""One small data set, written in each label format by code that shares nothing with the product."""

import json

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 100, 80
CLASSES = ["ship", "buoy"]
BOXES = {
    "a": [("ship", 10, 20, 50, 40), ("buoy", 60, 8, 70, 24)],
    "b": [("buoy", 5, 4, 25, 32), ("ship", 30, 40, 90, 72)],
    "c": [("ship", 20, 16, 80, 56)],
}
SPLITS = {"a": "train", "b": "train", "c": "val"}


def texture(seed, size=(WIDTH, HEIGHT)):
    coarse = np.random.default_rng(seed).integers(0, 256, (10, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def yolo(root):
    put(root / "data.yaml", "train: images/train\nval: images/val\nnames: [ship, buoy]\n")
    for stem, boxes in BOXES.items():
        put(root / "images" / SPLITS[stem] / f"{stem}.jpg", texture(ord(stem)))
        rows = [
            f"{CLASSES.index(name)} {(x1 + x2) / 200} {(y1 + y2) / 160} {(x2 - x1) / 100} {(y2 - y1) / 80}\n"
            for name, x1, y1, x2, y2 in boxes
        ]
        put(root / "labels" / SPLITS[stem] / f"{stem}.txt", "".join(rows))
    return root


def voc_xml(boxes, size=(WIDTH, HEIGHT)):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for name, x1, y1, x2, y2 in boxes
    )
    return (
        f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{objects}</annotation>"
    )


def voc(root):
    for stem, boxes in BOXES.items():
        put(root / "JPEGImages" / f"{stem}.jpg", texture(ord(stem)))
        put(root / "Annotations" / f"{stem}.xml", voc_xml(boxes))
    put(root / "ImageSets/Main/train.txt", "a\nb\n")
    put(root / "ImageSets/Main/val.txt", "c\n")
    return root


def coco(root):
    for split, ids in {"train": {"ship": 3, "buoy": 90}, "val": {"buoy": 1, "ship": 7}}.items():
        content = {
            "images": [],
            "annotations": [],
            "categories": [{"id": i, "name": n} for n, i in ids.items()],
        }
        for stem in (stem for stem in BOXES if SPLITS[stem] == split):
            put(root / f"{split}2017" / f"{stem}.jpg", texture(ord(stem)))
            content["images"].append(
                {"id": ord(stem), "file_name": f"{stem}.jpg", "width": WIDTH, "height": HEIGHT}
            )
            content["annotations"] += [
                {"image_id": ord(stem), "category_id": ids[name], "bbox": [x1, y1, x2 - x1, y2 - y1]}
                for name, x1, y1, x2, y2 in BOXES[stem]
            ]
        put(root / "annotations" / f"instances_{split}2017.json", json.dumps(content))
    return root


def labelme(root):
    for stem, boxes in BOXES.items():
        put(root / SPLITS[stem] / f"{stem}.jpg", texture(ord(stem)))
        shapes = [
            {"label": n, "shape_type": "rectangle", "points": [[x2, y1], [x1, y2]]}
            for n, x1, y1, x2, y2 in boxes
        ]
        put(root / SPLITS[stem] / f"{stem}.json", json.dumps({"shapes": shapes, "imagePath": f"{stem}.jpg"}))
    return root


def blobs(root, count, size=(128, 96)):
    """A red disc and a green bar on a dim texture, with their masks."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[: size[1], : size[0]] / size[1]
    for index in range(count):
        (a, b), (c, d) = (
            random.uniform(0.25, 0.75, (2, 2)) + np.array([[0, 0], [size[0] / size[1] - 0.9, 0]])
        )[:: (-1) ** index]
        mask = (np.hypot(x - a, y - b) < random.uniform(0.15, 0.22)).astype(np.uint8)
        mask[(abs(x - c) < 0.2) & (abs(y - d) < 0.1) & (mask == 0)] = 2
        picture = (
            np.array(texture(index, size)) // 3
            + np.array([[0, 0, 0], [150, 30, 0], [20, 150, 40]], np.uint8)[mask]
        )
        put(root / f"images/{index}.png", Image.fromarray(picture))
        put(root / f"masks/{index}.png", Image.fromarray(mask))
    put(root / "classes.txt", "background\ndisc\nbar\n")
    return root


FORMATS = {"yolo": yolo, "voc": voc, "coco": coco, "labelme": labelme}


def boxes_of(dataset):
    return {
        sample.path.stem: [
            (dataset.classes[index], *box)
            for index, box in zip(sample.class_ids, sample.xyxy.round(2).tolist(), strict=True)
        ]
        for sample in dataset.samples
    }


def splits_of(dataset):
    return {sample.path.stem: split for split, samples in dataset.splits.items() for sample in samples}
