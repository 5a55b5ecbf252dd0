"""Each format's shapes, and what its tools write beside them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countpipe.data.catalog import boxes_as_shares
from countpipe.data.labels import CORNERS, count_table
from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError
from countpipe_tests.support import exports
from countpipe_tests.support.exports import HEIGHT, WIDTH, counts, cvat_file, labelme_file, under, voc_file, voc_object
from countpipe_tests.support.pictures import coco_json, write_files

PHOTOS = {"a.png": 1, "b.png": 2}


def shapes_read(folder):
    """Each photo's shapes, in its pixels."""
    labels = read_labels(folder)
    assert not labels.missing
    instances = boxes_as_shares(labels.instances, labels.photos.assign(width=WIDTH, height=HEIGHT, orientation=1))
    corners = np.round(instances[CORNERS].to_numpy(float) * (WIDTH, HEIGHT, WIDTH, HEIGHT), 2).tolist()
    shapes = {image.rpartition("/")[2]: [] for image in labels.photos["image"]}
    for image, name, box in zip(instances["image"], instances["object"], corners, strict=True):
        shapes[image.rpartition("/")[2]].append((name, *box))
    return {photo: sorted(found) for photo, found in shapes.items()}


names = st.sampled_from(["RBC", "0", "car_front", "красные яблоки", 'nut & "bolt", <M6>', "no"])
points = st.builds(lambda name, x, y: (name, x, y, x, y), names, st.integers(0, WIDTH), st.integers(0, HEIGHT))
boxes = st.builds(
    lambda name, x, y, width, height: (name, x, y, x + width, y + height),
    *(names, st.integers(0, 40), st.integers(0, 30), st.integers(1, 24), st.integers(1, 18)),
)
WRITERS = {
    **dict.fromkeys(("coco", "voc", "labelme", "cvat", "label_studio", "label_studio_minimal"), points | boxes),
    **dict.fromkeys(("yolo", "box_csv"), boxes),
    **dict.fromkeys(("point_csv", "point_workbook"), points),
}


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=8)
@given(data=st.data())
def test_any_labels_survive_being_exported_and_read(writer, tmp_path_factory, data):
    labels = {
        photo: sorted(data.draw(st.sets(WRITERS[writer], min_size=least, max_size=5)))
        for photo, least in zip(PHOTOS, (1, 0), strict=True)
    }
    files = under("images", dict.fromkeys(PHOTOS, b"")) | getattr(exports, writer)(labels)
    assert shapes_read(write_files(tmp_path_factory.mktemp(writer), files)) == labels


def one_coco(*annotations):
    return {"labels_project_2026.json": coco_json(["a.png"], [(1, 1, extra) for extra in annotations])}


def one_cvat(shapes):
    return {"annotations.xml": cvat_file([("a.png", "", shapes)])}


def one_labelme(*shapes):
    keys = ("shape_type", "points", "group_id", "label")
    return {
        "a.json": labelme_file("..\\x\\a.png", [{"label": "cat"} | dict(zip(keys, s, strict=False)) for s in shapes])
    }


def one_task(*annotations, **more):
    return {"tasks.json": [{"data": {"image": "s3://bucket/a.png?X-Amz=1"}, "annotations": annotations, **more}]}


def region(id="r", **value):
    return {"id": id, "original_width": WIDTH, "original_height": HEIGHT, "value": value}


def one_yolo(rows, yaml=""):
    return {"data.yaml": f"names: [cat]\n{yaml}", "a.txt": rows}


BOX, POINT = ("cat", 16, 12, 32, 24), ("cat", 16, 12, 16, 12)
YOLO_BOX = "0 0.375 0.375 0.25 0.25"
QUARTER = {"x": 25, "y": 25, "width": 25, "height": 25}
SHAPES = {
    "coco slip": (one_coco({"bbox": [16, 12, 16, 12]}, {"bbox": [0, 0, 0, 0]}, {"bbox": [5, 5, 0, 0]}), [BOX]),
    "coco points as boxes with no size": (one_coco({"bbox": [16, 12, 0, 0]}), [POINT]),
    "coco keypoint with no box": (one_coco({"bbox": [], "keypoints": [16, 12, 2]}), [POINT]),
    "coco polygon with no box": (one_coco({"bbox": [0] * 4, "segmentation": [[16, 12, 32, 12, 20, 24]]}), [BOX]),
    "coco box drawn backwards": (one_coco({"bbox": [32, 24, -16, -12]}), [BOX]),
    "yolo repeated row": (one_yolo(f"{YOLO_BOX}\n{YOLO_BOX}"), [BOX]),
    "yolo confidence": (one_yolo(f"{YOLO_BOX} 0.91"), [BOX]),
    "yolo confidence and track": (one_yolo(f"{YOLO_BOX} 0.91 1"), [BOX]),
    "yolo track ids from 0": (one_yolo(f"{YOLO_BOX} 0.91 0\n{YOLO_BOX} 0.8 1"), [BOX]),
    "yolo pose": (one_yolo(f"{YOLO_BOX} 0.3 0.3 2 0 0 0"), [BOX]),
    "yolo declared flat pose": (one_yolo(f"{YOLO_BOX} 0.3 0.3 0.4 0.4", "kpt_shape: [2, 2]"), [BOX]),
    "yolo triangle": (one_yolo("0 0.25 0.25 0.5 0.25 0.5 0.5"), [BOX]),
    "yolo tracked polygon": (one_yolo("0 0.25 0.25 0.5 0.25 0.5 0.5 0.25 0.5 0.9 17"), [BOX]),
    "yolo decimal commas": (one_yolo(YOLO_BOX.replace(".", ",")), [BOX]),
    "voc part and difficult": (
        {
            "a.xml": voc_file(
                "old name.png", [voc_object(*BOX, "<difficult>1</difficult><part><name>ear</name></part>")]
            )
        },
        [BOX],
    ),
    "voc under another name": ({"7.xml": "\ufeff\n" + voc_file("a.png", [voc_object(*BOX)])}, [BOX]),
    "voc in latin-1": (
        {
            "a.xml": ('<?xml version="1.0" encoding="ISO-8859-1"?>' + voc_file("é", [voc_object(*BOX)])).encode(
                "latin-1"
            )
        },
        [BOX],
    ),
    "labelme website": (
        {
            "a.xml": "<annotation><object><name>cat</name><polygon><pt><x>16</x><y>12</y></pt><pt><x>32</x><y>24</y>"
            "</pt></polygon></object><object><name>cat</name><deleted>1</deleted></object></annotation>"
        },
        [BOX],
    ),
    "labelme circle": (one_labelme(("circle", [[20, 20], [23, 24]])), [("cat", 15, 15, 25, 25)]),
    "labelme pieces of one object": (
        one_labelme(("polygon", [[16, 12], [20, 12], [20, 20]], 1), (None, [[30, 20], [32, 20], [32, 24]], 1)),
        [BOX],
    ),
    "labelme pose": (one_labelme(("rectangle", [[16, 12], [32, 24]], 0), ("point", [[20, 20]], 0, "nose")), [BOX]),
    "cvat several points": (one_cvat('<points label="cat" points="16,12;20,5"/>'), [POINT, ("cat", 20, 5, 20, 5)]),
    "cvat ellipse and tag": (one_cvat('<ellipse label="cat" cx="24" cy="18" rx="8" ry="6"/><tag label="x"/>'), [BOX]),
    "cvat mask": (one_cvat('<mask label="cat" rle="1, 2" left="16" top="12" width="16" height="12"/>'), [BOX]),
    "cvat turned box": (one_cvat('<box label="cat" xtl="18" ytl="10" xbr="30" ybr="26" rotation="90"/>'), [BOX]),
    "cvat skeleton": (
        one_cvat(
            '<skeleton label="cat"><points label="1" points="16,12"/><points label="2" points="32,24"/></skeleton>'
        ),
        [BOX],
    ),
    "label studio polygon": (
        one_task({"result": [region(points=[[25, 25], [50, 25], [50, 50]], polygonlabels=["cat"])]}),
        [BOX],
    ),
    "label studio class apart from its box": (
        one_task({"result": [region(**QUARTER), region(**QUARTER, labels=["cat"]), region("c", choices=["day"])]}),
        [BOX],
    ),
    "label studio turned box": (
        one_task({"result": [region(x=50, y=25, width=18.75, height=100 / 3, rotation=90, rectanglelabels=["cat"])]}),
        [BOX],
    ),
    "label studio second opinions": (
        one_task(
            {"result": [region(**QUARTER, rectanglelabels=["cat"])], "updated_at": "2026-02"},
            {"result": [], "updated_at": "2026-01"},
            {"result": [], "updated_at": "2026-03", "was_cancelled": True},
            predictions=[{"result": [region(**QUARTER, rectanglelabels=["dog"])]}],
        ),
        [BOX],
    ),
    "csv of corners": ({"t.csv": "Image;Label;X1;Y1;X2;Y2\na.png;cat;16,0;12,0;32,0;24,0"}, [BOX]),
    "csv of corners from zero": ({"t.csv": "image,label,x0,y0,x1,y1\na.png,cat,16,12,32,24"}, [BOX]),
    "csv with the size of a larger original": (
        {"t.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,128,96,cat,32,24,64,48"},
        [BOX],
    ),
    "csv of shares": ({"t.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.25,0.5,0.25,0.5"}, [BOX]),
    "csv of centres": ({"t.csv": "image,class,x_center,y_center,w,h\na.png,cat,24,18,16,12"}, [BOX]),
    "csv of sizes": ({"t.csv": "image,class,x,y,width,height\na.png,cat,16,12,16,12"}, [BOX]),
    "csv of points and the photo's size": ({"t.csv": "image,class,x,y,width,height\na.png,cat,16,12,64,48"}, [POINT]),
    "csv of unnamed points": ({"t.csv": "image,x,y\na.png,16,12"}, [("object", *POINT[1:])]),
    "makesense boxes": (
        {
            "t.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
            "cat,16,12,16,12,a.png,64,48"
        },
        [BOX],
    ),
    "makesense points": ({"t.csv": "cat,16,12,a.png,64,48"}, [POINT]),
    "retinanet": ({"t.csv": "/data/a.png,16,12,32,24,cat"}, [BOX]),
}


@pytest.mark.parametrize("form", SHAPES)
def test_shapes_as_tools_write_them(form, tmp_path):
    files, expected = SHAPES[form]
    assert shapes_read(write_files(tmp_path, {"a.png": 1} | files)) == {"a.png": expected}


MASK = {"iscrowd": 1, "segmentation": {"counts": [5, 3], "size": [48, 64]}}


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ([MASK, MASK, {}], [3, False]),
        ([MASK | {"attributes": {"occluded": False}}, {}], [2, False]),
        ([MASK, {}], [1, True]),
        ([{"iscrowd": 1}, {"iscrowd": 1}, {}], [1, True]),
        ([{"bbox": None, "count": 5}, {"bbox": None, "count": "2"}], [7, False]),
        ([{"bbox": None, "count": "11-50"}], [11, True]),
    ],
)
def test_masks_crowds_and_stated_counts_in_coco(annotations, expected, tmp_path):
    table = count_table(read_labels(write_files(tmp_path, {"a.png": 1} | one_coco(*annotations))))
    assert table[["count", "lower_bound"]].to_numpy().tolist() == [expected]


def test_masks_that_are_alone_in_their_photos_are_not_crowds(tmp_path):
    content = coco_json(PHOTOS, [(1, 1, MASK), (2, 1, MASK), (2, 2)])
    assert set(counts(write_files(tmp_path, PHOTOS | {"instances.json": content})).values()) == {1}


def test_a_camera_traps_empty_is_no_object_but_a_boxed_one_is(tmp_path):
    def read(box):
        content = coco_json(PHOTOS, [(1, 1, {"bbox": None, "count": 4}), (2, 2, {"bbox": box})], ("zebra", "empty"))
        return counts(write_files(tmp_path, PHOTOS | {"traps.json": content})), read_labels(tmp_path).objects

    assert read(None) == ({("a.png", "zebra"): 4, ("b.png", ""): 0}, ["zebra"])
    assert read([1, 1, 5, 5])[0]["b.png", "empty"] == 1


def test_a_label_studio_task_that_was_skipped_or_not_done_is_not_empty(tmp_path):
    files = exports.label_studio({"a.png": [BOX], "b.png": [], "c.png": []})
    tasks = next(iter(files.values()))
    tasks[1]["annotations"][0]["was_cancelled"], tasks[2]["annotations"] = True, []
    assert counts(write_files(tmp_path, PHOTOS | {"c.png": 3} | files)) == {("a.png", "cat"): 1}


def test_a_cvat_project_keeps_its_subsets_and_leaves_out_one_that_was_never_labelled(tmp_path):
    point = '<points label="cat" points="1,1"/>'
    images = [("a.png", f'subset="{name}"', point * (name != "Test")) for name in ("Train", "Validation", "Test")]
    files = {f"images/{name}/a.png": 1 for name in ("Train", "Validation", "Test")}
    declared = "<label><name>dog</name></label><label><name>day</name><type>tag</type></label>"
    meta = f"<project><labels>{declared}</labels></project>"
    labels = read_labels(write_files(tmp_path, files | {"annotations.xml": cvat_file(images, meta)}))
    expected = [["Train/a.png", "train"], ["Validation/a.png", "val"]]
    assert labels.photos[["image", "given_split"]].to_numpy().tolist() == expected
    assert labels.objects == ["dog", "cat"]


def test_voc_takes_its_splits_from_its_lists_and_does_not_mistake_masks_for_photos(tmp_path):
    files = exports.voc({"a.png": [BOX], "b.png": [BOX]}) | under("SegmentationClass", PHOTOS)
    files |= under("JPEGImages", PHOTOS | {"c.png": 3, "new.png": 4})
    files |= under(
        "ImageSets/Main", {"trainval.txt": "a\nb\nc", "train.txt": "a\nc", "val.txt": "b", "cat_val.txt": "b 1"}
    )
    photos = read_labels(write_files(tmp_path, files)).photos
    expected = {"JPEGImages/a.png": "train", "JPEGImages/b.png": "val", "JPEGImages/c.png": "train"}
    assert dict(zip(photos["image"], photos["given_split"], strict=True)) == expected


GOOD_VOC, GOOD_LABELME = exports.voc({"a.png": [BOX]}), exports.labelme({"a.png": [BOX]})
REFUSED = [
    (GOOD_VOC | {"Annotations/b.xml": ""}, r"b\.xml is not valid XML"),
    (GOOD_LABELME | {"b.json": '{"version": "5'}, r"b\.json is not a valid"),
    ({"a.xml": voc_file("a.png", [voc_object("cat", 1, 1, "wide", 9)])}, r"a\.xml, object 1: .*'wide'"),
    ({"a.xml": '<!DOCTYPE a [<!ENTITY e "e">]>' + voc_file("&e;", [])}, "XML entities"),
    ({"a.xml": voc_file("a.png", [voc_object("苹果", 1, 1, 9, 9)]).encode("gbk")}, "--encoding"),
    ({"annotations.xml": '<annotations><track id="0"/></annotations>'}, "CVAT for video"),
    (one_task({"result": [region(choices=["day"])]}), "no boxes, polygons or points"),
    ({"via.json": {"a.png1": {"regions": [{"shape_attributes": {}}]}}}, "VGG Image Annotator"),
    ({"_annotations.createml.json": [{"image": "a.png", "annotations": [{"coordinates": {}}]}]}, "Create ML"),
    ({"a.txt": "Car 0.0 0 1.5 10 10 20 20 1 1 1 0 0 0 0"}, "KITTI"),
    ({"a.mat": b"MATLAB"}, "MATLAB"),
    ({"counts.xlsx": b"PK cut short"}, r"counts\.xlsx is not a workbook"),
    ({"instances.json": '{"images": [], "info": ' + "[" * 101 + "]" * 101 + "}"}, "more than 100 levels"),
    ({"labels.json": "[" * 100_000}, "more than 100 levels"),
    (one_yolo(YOLO_BOX, "notes: " + "[" * 5000), "more than 100 levels"),
]


@pytest.mark.parametrize(("files", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_cannot_be_read_is_named(files, message, tmp_path):
    with pytest.raises(CountpipeError, match=message):
        read_labels(write_files(tmp_path, PHOTOS | files))
