"""Pascal VOC, as LabelImg saves it: an XML file per image. Numbers are taken as written."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
from lxml import etree

from vedette.core.letterbox import Size
from vedette.data.dataset import Dataset
from vedette.data.description import listed_stems
from vedette.data.folder import Box, Entry, Folder, Labels, class_name
from vedette.data.formats.copying import copy_images
from vedette.data.formats.cvat import is_cvat
from vedette.utils.documents import LARGEST_LABELS, read_bytes
from vedette.utils.text import legible

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
MODEL_LABELLED, DRAFT, CONFIRMED = "model-labelled", "draft", "operator"  # values of <source><annotation>


def find(folder: Folder) -> list[Path]:
    return [file for file in folder.ending(".xml") if not is_cvat(file)]


def _text(element: etree._Element, path: str) -> str:
    if not (text := (element.findtext(path) or "").strip()):
        raise KeyError(path)
    return text


def parse_boxes(content: bytes) -> tuple[etree._Element, list[Box]]:
    root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, no_network=True))
    if root.tag != "annotation":
        raise ValueError(f"its root is <{root.tag}>, not Pascal VOC's <annotation>")
    return root, [
        Box(class_name(_text(item, "name")), [float(_text(item, f"bndbox/{corner}")) for corner in _CORNERS])
        for item in root.findall("object")
    ]


def labelled_by(root: etree._Element) -> str:
    """The model whose labels these are, or nothing if they are a person's."""
    unconfirmed = root.findtext("source/annotation") in (MODEL_LABELLED, DRAFT)
    return class_name(root.findtext("source/model") or "a model") if unconfirmed else ""


def read(folder: Folder, label_files: list[Path]) -> Labels:
    splits = listed_stems(folder, "main")
    pairs = folder.pair(label_files)
    paired = set(pairs.values())
    entries = []
    for file, image in pairs.items():
        with folder.reading(file):
            root, boxes = parse_boxes(read_bytes(file, LARGEST_LABELS))
            # The stem comes first, because renaming files leaves the tag behind.
            if image is None:
                image = folder.image_named((root.findtext("filename") or "").strip(), file)
                if image is None or image in paired:
                    folder.report(file, "has no image")
                    continue
                paired.add(image)
            width, height = (round(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
            own = file.stem.strip(), image.stem
            given: list[str | None] = [split for split, stems in splits.items() if stems.intersection(own)]
            if not given and "train" in splits:
                folder.report(file, "is in none of the lists in ImageSets; left out")
                continue
            given = given or [folder.split_of(image)]
            by = labelled_by(root)
            entries += [
                Entry(image, file, boxes, one, stated_size=(width, height), labelled_by=by) for one in given
            ]
    folder.report_unlabelled(paired)
    return Labels(entries, folder.class_list()[1])


def _add(parent: etree._Element, **children: object) -> None:
    for tag, value in children.items():
        etree.SubElement(parent, tag).text = legible(value)


def annotation(
    name: str,
    size: Size,
    labels: Sequence[str],
    xyxy: np.ndarray,
    source: str = "",
    difficult: Sequence[bool] = (),
    **notes: object,
) -> bytes:
    """One picture's XML. `source` says where the labels came from, and `notes` are stored beside it."""
    root = etree.Element("annotation")
    _add(root, filename=name)
    if source:
        _add(etree.SubElement(root, "source"), annotation=source, **notes)
    _add(etree.SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    for label, box, hard in zip_longest(labels, xyxy.astype(float).round(3), difficult):
        item = etree.SubElement(root, "object")
        _add(item, name=label, difficult=int(bool(hard)))
        corners = {corner: f"{value:.10g}" for corner, value in zip(_CORNERS, box, strict=True)}
        _add(etree.SubElement(item, "bndbox"), **corners)
    return etree.tostring(root, encoding="utf-8", pretty_print=True)


def write(dataset: Dataset, out: Path) -> None:
    (out / "Annotations").mkdir()
    stems: dict[str, list[str]] = {split: [] for split in dataset.splits}
    for split, sample, image in copy_images(dataset, out / "JPEGImages", by_split=False):
        labels = [dataset.classes[index] for index in sample.class_ids]
        source = MODEL_LABELLED * sample.model_labelled
        xml = annotation(image.name, sample.size, labels, sample.xyxy, source, sample.crowd.tolist())
        (out / "Annotations" / f"{image.stem}.xml").write_bytes(xml)
        stems[split].append(image.stem)
    (out / "ImageSets" / "Main").mkdir(parents=True)
    lists = {f"ImageSets/Main/{split}.txt": names for split, names in stems.items()}
    for name, lines in {**lists, "classes.txt": list(dataset.classes)}.items():
        (out / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
