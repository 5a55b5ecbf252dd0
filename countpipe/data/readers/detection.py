"""Finding the one source of labels in a folder, by what its files hold."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec

from countpipe.data.json_files import read_json
from countpipe.data.labels import Labels
from countpipe.data.readers import coco, cvat, easy_vqa, label_studio, labelme, sheets, tables, voc, yolo, yolo_config
from countpipe.data.readers.classes import class_key
from countpipe.data.readers.count_tables import object_columns
from countpipe.data.readers.folder import DatasetFolder, name_of
from countpipe.data.readers.headings import TableKind
from countpipe.data.readers.pairing import paired_photos
from countpipe.data.readers.table_rows import names_photos
from countpipe.data.readers.unsupported import unsupported_format
from countpipe.data.readers.xml_files import read_xml
from countpipe.data.readers.yolo_classes import class_list_files
from countpipe.errors import CountpipeError

COCO, YOLO, VOC, CVAT, LABELME = "COCO", "YOLO", "Pascal VOC", "CVAT XML", "LabelMe"
LABEL_STUDIO, TABLE, EASY_VQA = "Label Studio JSON", "a table", "Easy VQA"
FORMATS_READ = "COCO, YOLO, Pascal VOC, CVAT XML, LabelMe, Label Studio JSON, or a table as CSV or .xlsx"
_READERS: dict[str, Callable[[DatasetFolder, list[str]], Labels]] = {
    COCO: coco.read,
    YOLO: yolo.read,
    VOC: voc.read,
    CVAT: cvat.read,
    LABELME: labelme.read,
    LABEL_STUDIO: label_studio.read,
    EASY_VQA: easy_vqa.read,
}
_NAMES_A_PHOTO = re.compile(rb"\.(?:jpe?g|png|tiff?|webp|heic|bmp)\b", re.I)
_FILE_FOR_EACH_PHOTO = {VOC: ".xml", LABELME: ".json"}


class NoLabels(CountpipeError):
    pass


class Source(NamedTuple):
    format: str
    files: list[str]
    read: Callable[[DatasetFolder, list[str]], Labels]


def source_in_folder(folder: DatasetFolder, within: str = "") -> Source:
    """``within`` is the folder of labels that the user named, if any."""
    if files := easy_vqa.label_files(folder):
        return _source(EASY_VQA, files)
    found = _documents(folder, within)
    found[COCO] = coco.counting_files(found[COCO])
    found[YOLO] = [file for file in yolo.label_files(folder) if file.startswith(within)]
    plain, doubtful, faults = _tables(folder, within)
    sources = [_source(format, files) for format, files in found.items() if files] + _table_sources(plain)
    if len(sources) > 1:
        raise _two_sources(folder, *sources[:2])
    # Any table of photos and numbers looks like a wide table of counts, so it gives way to other labels.
    if sources and doubtful:
        return sources[0]._replace(read=partial(_read_unless_counted_twice, source=sources[0], doubtful=doubtful))
    for source in sources or _table_sources(doubtful):
        return source
    raise _no_labels(folder, within, faults)


def source_of_file(folder: DatasetFolder, file: str) -> Source:
    """A file that labels one photo, or lists classes, stands for all of the labels in its format."""
    name, is_text = file.lower(), file.lower().endswith(".txt")
    if name.endswith(yolo_config.SUFFIXES) or file in class_list_files(folder):
        return Source(YOLO, yolo.label_files(folder), partial(yolo.read, named=file))
    if is_text and file in (files := yolo.label_files(folder)):
        return _source(YOLO, files)
    format = _format_of(folder, file) if name.endswith((".json", ".xml")) else None
    if format:
        return _source(format, _documents(folder, "")[format] if format in _FILE_FOR_EACH_PHOTO else [file])
    if title := unsupported_format(folder, file):
        raise _not_read(folder, file, title)
    if is_text or name.endswith(sheets.SUFFIXES):
        if found := tables.label_sheets(folder, file):
            return _table_sources({file: found})[0]
        raise tables.no_header_error(folder, file)
    if name.endswith(".json"):
        return _source(COCO, [file])  # Whose reader says what it lacks.
    raise CountpipeError(f"{folder.root / file} is not a label file: give {FORMATS_READ}")


def _source(format: str, files: list[str]) -> Source:
    return Source(format, files, _READERS[format])


def _table_sources(found: dict[str, list[sheets.Sheet]]) -> list[Source]:
    return [Source(TABLE, list(found), partial(tables.read, sheets=found))] if found else []


def _documents(folder: DatasetFolder, within: str) -> dict[str, list[str]]:
    """JSON and XML files by format. A damaged one goes with those that it is named like, so that it is reported."""
    found: dict[str, list[str]] = defaultdict(list)
    unknown: list[str] = []
    for file in folder.with_suffix(".json", ".xml"):
        if file.startswith(within):
            detected = _format_of(folder, file)
            (found[detected] if detected else unknown).append(file)
    for format, suffix in (*_FILE_FOR_EACH_PHOTO.items(), (COCO, ".json")):
        suspects = [file for file in unknown if found[format] and file.lower().endswith(suffix)]
        pairs = paired_photos(folder, suspects)
        named_so = filter(_is_named_like_coco if format == COCO else pairs.get, suspects)
        found[format] += [file for file in named_so if _is_damaged(folder, file)]
    return found


def _is_named_like_coco(file: str) -> bool:
    return any(word in name_of(file).lower() for word in ("instances", "annotation", "coco"))


def _is_damaged(folder: DatasetFolder, file: str) -> bool:
    try:
        read_json(folder.root / file, msgspec.Raw) if file.lower().endswith(".json") else read_xml(folder, file)
    except CountpipeError:
        return True
    return False


def _format_of(folder: DatasetFolder, file: str) -> str | None:
    start = folder.start_of(file)
    if file.lower().endswith(".xml"):
        root = re.search(rb"<(\w+)", re.sub(rb"(?s)<!--.*?-->", b"", start))
        return {b"annotation": VOC, b"annotations": CVAT}.get(root[1].lower()) if root else None
    if start.startswith(b"{") and b'"shapes"' in start and (b'"imagePath"' in start or b'"shape_type"' in start):
        return LABELME
    if start.startswith(b"{") and name_of(file).startswith(("instances_", "_annotations.coco")):
        return COCO  # Without a search through a large file.
    content = folder.start_of(file, -1)
    if start.startswith(b"["):
        is_full = b'"data"' in content and (b'"annotations"' in content or b'"completions"' in content)
        return LABEL_STUDIO if is_full or (b'"annotation_id"' in content and b'"lead_time"' in content) else None
    if b'"file_name"' in content and b'"images"' in content:
        return COCO
    return LABELME if b'"shapes"' in content and (b'"imagePath"' in content or b'"points"' in content) else None


def _tables(folder: DatasetFolder, within: str) -> tuple[dict, dict, list[CountpipeError]]:
    """The sheets of files that plainly hold labels, those of files that may, and why each other table is neither."""
    plain: dict[str, list[sheets.Sheet]] = {}
    doubtful: dict[str, list[sheets.Sheet]] = {}
    faults = []
    for file in folder.with_suffix(*sheets.SUFFIXES):
        if not file.startswith(within) or unsupported_format(folder, file):
            continue
        try:
            found = tables.label_sheets(folder, file)
        except CountpipeError as error:
            # A table that names photos and cannot be read may be labels, and must not be passed over.
            if _NAMES_A_PHOTO.search(folder.start_of(file)):
                raise
            faults.append(error)
        else:
            if found:
                is_plain = found[0].header.kind is not TableKind.WIDE and any(names_photos(s, folder) for s in found)
                (plain if is_plain else doubtful)[file] = found
            else:
                faults.append(tables.no_header_error(folder, file))
    return plain, doubtful, faults


def _read_unless_counted_twice(
    folder: DatasetFolder, files: list[str], source: Source, doubtful: dict[str, list[sheets.Sheet]]
) -> Labels:
    labels = source.read(folder, files)
    classes = set(map(class_key, labels.objects))
    for file, found in doubtful.items():
        if any(class_key(name) in classes for sheet in found for name in object_columns(sheet, folder).values()):
            raise _two_sources(folder, source, *_table_sources({file: found}))
    return labels


def _two_sources(folder: DatasetFolder, *sources: Source) -> CountpipeError:
    def described(source: Source) -> str:
        files = yolo.config_files(folder)[:1] + source.files if source.format == YOLO else source.files
        return f"{source.format} ({', '.join(files[:2])}{', ...' if len(files) > 2 else ''})"

    return CountpipeError(
        f"{folder.root} holds two sources of labels, {' and '.join(map(described, sources))}: "
        "give a file of the one to use as the dataset, or move the other away"
    )


def _not_read(folder: DatasetFolder, file: str, title: str) -> CountpipeError:
    return CountpipeError(f"{folder.root / file} is {title}, which is not read: export it as {FORMATS_READ}")


def _no_labels(folder: DatasetFolder, within: str, faults: list[CountpipeError]) -> CountpipeError:
    """The most telling reason why nothing here can be read."""
    files = [file for file in folder.files if file.startswith(within)]
    for file in files:
        if title := unsupported_format(folder, file):
            return _not_read(folder, file, title)
    if faults:
        return faults[0]
    for file in files:
        # Each of these raises what is wrong with the file.
        if file.lower().endswith(".json"):
            coco.read(folder, [file]) if _is_named_like_coco(file) else read_json(folder.root / file, msgspec.Raw)
        elif file.lower().endswith(yolo_config.SUFFIXES):
            yolo_config.YoloConfig.load(folder.root / file, folder.options.encoding)
    return NoLabels(f"{folder.root} holds no labels: expected {FORMATS_READ}")
