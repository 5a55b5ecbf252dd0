"""Formats that are not read, so that an error can name what the user has."""

from __future__ import annotations

import re

from countpipe.data.readers.folder import DatasetFolder, name_of

_BY_CONTENT = {
    (".json", ".csv"): {
        "VGG Image Annotator (VIA)": rb"_via_|shape_attributes",
    },
    (".json", ".ndjson", ".jsonl", ".manifest"): {
        "Create ML JSON": rb'(?s)^\[.*"annotations?".*"coordinates"',
        "Supervisely": rb'"geometryType"|"exterior"|"classTitle"',
        "Labelbox": rb'"data_row"|"Labeled Data"',
        "V7 Darwin": rb"darwin-json|v7labs",
        "Datumaro": rb'"dm_format_version"|(?s:"categories".*"items".*"label_id")',
        "VoTT": rb'(?s)"asset".*"regions"',
        "GeoJSON": rb'"FeatureCollection"|(?s:"Feature".*"geometry")',
        "MegaDetector's output": rb'(?s)"file".*"detections"|"detection_categories"',
        "a detector's predictions, with no list of photos": rb'(?s)^\[\s*\{[^{}]*"image_id"[^{}]*"score"',
        "SageMaker Ground Truth": rb'"source-ref"',
        "Scalabel (BDD100K)": rb'"box2d"',
    },
    (".csv", ".tsv"): {"Label Studio's CSV": rb"^[^\n]*annotation_id[^\n]*lead_time"},
    (".xml",): {"ImageJ Cell Counter": rb"<CellCounter_Marker_File", "dlib XML": rb"(?s)<dataset>.*<images>"},
    (".txt",): {
        "KITTI": rb"^[A-Za-z]\S*(?: -?[\d.]+){14}",
        "DOTA": rb"^imagesource:|^(?:-?[\d.]+ ){8}[A-Za-z]",
        "Keras YOLO's list of boxes": rb"(?i)^\S+\.(?:jpe?g|png) \d+,\d+,\d+,\d+,\d+",
    },
}
_BY_SUFFIX = {
    "TFRecord": (".tfrecord", ".record"),
    "MATLAB": (".mat",),
    "HDF5 or NumPy arrays": (".h5", ".npy"),
    "GeoJSON": (".geojson",),
    "ImageJ ROI": (".roi",),
    "DotDotGoose": (".pnt",),
    "Parquet": (".parquet",),
    "a spreadsheet other than .xlsx": (".xls", ".ods", ".numbers"),
    "an archive other than .zip": (".tar", ".tar.gz", ".tgz", ".7z", ".rar"),
}
SUFFIXES = tuple(suffix for suffixes in (*_BY_CONTENT, *_BY_SUFFIX.values()) for suffix in suffixes)


def unsupported_format(folder: DatasetFolder, file: str) -> str | None:
    name = name_of(file).lower()
    for suffixes, marks in _BY_CONTENT.items():
        if name.endswith(suffixes):
            start = folder.start_of(file)
            if found := next((title for title, mark in marks.items() if re.search(mark, start)), None):
                return found
    return next((title for title, suffixes in _BY_SUFFIX.items() if name.endswith(suffixes)), None)
