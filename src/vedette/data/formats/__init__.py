"""A reader, and where it makes sense a writer, per label format."""

from vedette.data.formats import box_table, coco, craters, cvat, label_studio, labelme, masks, voc, yolo

# A reader has `find(folder)`, which lists its label files, and `read(folder, those files)`. Where a
# folder is labelled equally in several formats, the first of them here is read.
BOX_READERS = {
    "coco": coco,
    "voc": voc,
    "labelme": labelme,
    "yolo": yolo,
    "cvat": cvat,
    "label-studio": label_studio,
    "craters": craters,
    "csv": box_table,
}
MASK_READERS = {"masks": masks, "labelme": labelme, "craters": craters, "coco": coco, "yolo": yolo}
WRITERS = {"coco": coco.write, "yolo": yolo.write, "voc": voc.write, "masks": masks.write}
