"""DETR-R50 through ONNX Runtime, with no torch to import: ``detr_onnx.py GRAPH PHOTO...`` counts people."""

import sys

import numpy as np
import onnxruntime
from PIL import Image

PERSON, THRESHOLD = 1, 0.9
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def people_in(session, path):
    photo = Image.open(path).convert("RGB")
    scale = min(800 / min(photo.size), 1333 / max(photo.size))
    photo = photo.resize([round(side * scale) for side in photo.size], Image.Resampling.BILINEAR)
    pixels = (np.asarray(photo, np.float32) / 255 - MEAN) / STD
    odds = np.exp(session.run(None, {"pixel_values": pixels.transpose(2, 0, 1)[None]})[0][0])
    return int((odds[:, PERSON] / odds.sum(1) > THRESHOLD).sum())


if __name__ == "__main__":
    graph, *paths = sys.argv[1:]
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    for path in paths:
        print(path, people_in(session, path))
