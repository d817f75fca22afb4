"""CVAT's own XML for images: one file for a whole set."""

from pathlib import Path

from lxml import etree

from vedette.data.folder import Box, Entry, Folder, Labels, bounds, class_name, turned
from vedette.utils.documents import LARGEST_TABLE, opening, read_bytes
from vedette.utils.errors import VedetteError


def is_cvat(file: Path) -> bool:
    return "<annotations>" in opening(file)


def find(folder: Folder) -> list[Path]:
    return list(filter(is_cvat, folder.ending(".xml")))


def _corners(shape: etree._Element) -> list[float] | None:
    """None for a shape that encloses nothing."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation") or 0)
    if shape.tag == "box":
        return turned(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return turned([x - across, y - down, x + across, y + down], degrees, ellipse=True)
    if shape.tag == "polygon":
        return bounds([float(value) for value in str(shape.attrib["points"]).replace(";", ",").split(",")])
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return [left, top, left + width, top + height]
    return None


def read(folder: Folder, label_files: list[Path]) -> Labels:
    labels, parser = Labels([], []), etree.XMLParser(resolve_entities=False, no_network=True)
    for file in label_files:
        with folder.reading(file, "its images are left out"):
            root = etree.fromstring(read_bytes(file, LARGEST_TABLE), parser)
            if root.find("track") is not None:
                raise VedetteError(f'{file} is "CVAT for video". Export it as "CVAT for images" or as COCO.')
            labels.classes += [class_name(name.text) for name in root.iterfind("meta/*/labels/label/name")]
            for record in root.iterfind("image"):
                if (image := folder.image_named(name := record.get("name", ""), file)) is None:
                    folder.report(file, f"names {name}, which is not here or is here twice")
                    continue
                with folder.reading(file, f"{image.name} is left out"):
                    boxes = []
                    for shape in record.iterfind("*"):
                        if corners := _corners(shape):
                            boxes.append(Box(class_name(shape.attrib["label"]), corners))
                        else:
                            folder.report(
                                file, f"a {shape.tag!s} in {name} is no box; that shape is left out"
                            )
                    size = int(record.get("width") or 0), int(record.get("height") or 0)
                    labels.entries.append(Entry(image, file, boxes, folder.split_of(image), stated_size=size))
    folder.report_unlabelled(entry.image for entry in labels.entries)
    return labels
