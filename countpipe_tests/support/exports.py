"""One set of labels, written as each labelling tool exports it."""

import io
from xml.sax.saxutils import escape, quoteattr

import openpyxl

from countpipe.data.labels import count_table
from countpipe.data.readers import ReadOptions, read_labels
from countpipe.data.spreadsheets import write_csv

WIDTH, HEIGHT = 64, 48
# Labels map each photo to its shapes, and a shape is (name, x0, y0, x1, y1). A point has no size.


def counts(path, **options):
    labels = read_labels(path, ReadOptions(**options))
    assert not labels.missing
    return {(image.rpartition("/")[2], name): count for image, name, count, _ in count_table(labels).to_numpy()}


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def csv_text(header, rows):
    write_csv(text := io.StringIO(), header, rows)
    return text.getvalue()


def workbook(sheets, merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()


def _names(labels):
    return sorted({shape[0] for shapes in labels.values() for shape in shapes})


def coco(labels):
    names = _names(labels)
    annotations = [
        {"image_id": image, "category_id": names.index(name), "bbox": [x0, y0, x1 - x0, y1 - y0]}
        | ({"keypoints": [x0, y0, 2]} if x0 == x1 else {})
        for image, shapes in enumerate(labels.values())
        for name, x0, y0, x1, y1 in shapes
    ]
    images = [{"id": n, "file_name": photo, "width": WIDTH, "height": HEIGHT} for n, photo in enumerate(labels)]
    categories = [{"id": n, "name": name} for n, name in enumerate(names)]
    return {"export.json": {"images": images, "annotations": annotations, "categories": categories}}


def yolo(labels):
    names = _names(labels)
    return {"classes.txt": "\n".join(names)} | {
        f"labels/{photo[:-4]}.txt": "".join(
            f"{names.index(name)} {(x0 + x1) / 2 / WIDTH} {(y0 + y1) / 2 / HEIGHT} "
            f"{(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}\n"
            for name, x0, y0, x1, y1 in shapes
        )
        for photo, shapes in labels.items()
    }


def voc_object(name, x0, y0, x1, y1, more=""):
    box = f"<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox>"
    place = f"<point><x>{x0}</x><y>{y0}</y></point>" if (x0, y0) == (x1, y1) else box
    return f"<object><name>{escape(name)}</name>{more}{place}</object>"


def voc_file(photo, objects):
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation><filename>{photo}</filename>{size}{''.join(objects)}</annotation>"


def voc(labels):
    return {
        f"Annotations/{photo[:-4]}.xml": voc_file(photo, [voc_object(*shape) for shape in shapes])
        for photo, shapes in labels.items()
    }


def labelme_file(photo, shapes):
    return {"version": "5.5.0", "shapes": shapes, "imagePath": photo, "imageWidth": WIDTH, "imageHeight": HEIGHT}


def labelme(labels):
    def shape(name, x0, y0, x1, y1):
        if x0 == x1:
            return {"label": name, "points": [[x0, y0]], "shape_type": "point", "group_id": None}
        return {"label": name, "points": [[x1, y0], [x0, y1]], "shape_type": "rectangle", "group_id": None}

    return {
        f"{photo[:-4]}.json": labelme_file(photo, [shape(*one) for one in shapes]) for photo, shapes in labels.items()
    }


def cvat_file(images, meta=""):
    """``images`` are each a name, more attributes, and shapes."""
    body = "".join(
        f'<image id="{n}" name="{name}" {more} width="{WIDTH}" height="{HEIGHT}">{shapes}</image>'
        for n, (name, more, shapes) in enumerate(images)
    )
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations><meta>{meta}</meta>{body}</annotations>'


def cvat(labels):
    def shape(name, x0, y0, x1, y1):
        if x0 == x1:
            return f'<points label={quoteattr(name)} points="{x0},{y0}"/>'
        return f'<box label={quoteattr(name)} xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}"/>'

    images = [(photo, "", "".join(shape(*one) for one in shapes)) for photo, shapes in labels.items()]
    return {"annotations.xml": cvat_file(images)}


def _percent_value(name, x0, y0, x1, y1):
    corner = {"x": x0 / WIDTH * 100, "y": y0 / HEIGHT * 100}
    if x0 == x1:
        return corner | {"width": 0.4, "keypointlabels": [name]}
    return corner | {"width": (x1 - x0) / WIDTH * 100, "height": (y1 - y0) / HEIGHT * 100, "rectanglelabels": [name]}


def label_studio(labels):
    tasks = [
        {
            "annotations": [{"result": [{"id": f"r{n}", "value": _percent_value(*s)} for n, s in enumerate(shapes)]}],
            "data": {"image": f"/data/upload/3/0a1b2c3d-{photo}"},
        }
        for photo, shapes in labels.items()
    ]
    return {"project-3-at-2026-05-01.json": tasks}


def label_studio_minimal(labels):
    rows = [
        {"img": f"/data/local-files/?d=shots%5C{photo}", "annotation_id": 1, "lead_time": 2.5}
        | ({"label": [_percent_value(*shape) for shape in shapes]} if shapes else {})
        for photo, shapes in labels.items()
    ]
    return {"project-3-at-2026-05-01.json": rows}


def _rows(labels, length):
    return [[photo, *shape[:length]] for photo, shapes in labels.items() for shape in shapes or [[""] * 5]]


def box_csv(labels):
    return {"boxes.csv": csv_text(["filename", "class", "xmin", "ymin", "xmax", "ymax"], _rows(labels, 5))}


def point_csv(labels):
    return {"points.csv": csv_text(["image", "object", "x", "y"], _rows(labels, 3))}


def point_workbook(labels):
    return {"points.xlsx": workbook({"Sheet": [["image", "object", "x", "y"], *_rows(labels, 3)]})}
