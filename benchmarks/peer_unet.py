"""Exports segmentation_models.pytorch's U-Nets, untrained. `common.peer` runs it in its environment."""

import sys
from pathlib import Path

import cv2
import nncf
import numpy as np
import openvino
import segmentation_models_pytorch as smp
import torch


def main(folder, width, height, classes, images):
    size = int(width), int(height)
    pictures = [
        cv2.resize(cv2.imread(str(file)), size).transpose(2, 0, 1)[None] / np.float32(255)
        for file in sorted(Path(images).iterdir())[:8]
    ]
    for encoder in ("mobilenet_v2", "resnet18"):
        name, net = f"unet-{encoder}", smp.Unet(encoder, encoder_weights=None, classes=int(classes)).eval()
        file = Path(folder) / f"{name}.onnx"
        torch.onnx.export(
            net, (torch.from_numpy(pictures[0]),), file, input_names=["images"], external_data=False
        )
        plain = openvino.convert_model(file)
        for kind, model in (("", plain), ("_int8", nncf.quantize(plain, nncf.Dataset(pictures)))):
            openvino.save_model(
                model, Path(folder) / f"{name}{kind}_openvino_model/{name}.xml", compress_to_fp16=False
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
