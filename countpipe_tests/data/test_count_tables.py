import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError
from countpipe_tests.support.exports import counts, csv_text, workbook
from countpipe_tests.support.pictures import write_files

PHOTOS = dict.fromkeys(["a.png", "7.png"], b"")
EXPECTED = {("a.png", "adult"): 4, ("a.png", "chick"): 2, ("7.png", "adult"): 0}
HEADER, ROWS = ["image", "object", "count"], [["a.png", "adult", 4], ["a.png", "chick", 2], ["7.png", "adult", 0]]
LONG = csv_text(HEADER, ROWS)
FORMS = {
    "other headings": LONG.replace("image,object,count", "File Name,Species,Qty"),
    "totals": LONG + "a.png,Total,6\nTotal,,6\n,Grand total,6\n,,6\n",
    "blank counts": LONG + "7.png,chick,\n7.png,egg,NA\n",
    "a remark below": LONG + "\nCounted on the east shore\n",
    "a plural": LONG + "a.png,Chicks,2\n",
    "where each photo was taken": "image,object,count,x,y\na.png,adult,4,5,5\na.png,chick,2,5,5\n7.png,adult,0,9,9",
    "wide": "image,adult,chick\na.png,4,2\n7.png,0,\n",
    "wide with other columns": ",Photo,Site,Date,Depth (m),adult_count,n chick,Total,Notes\n"
    "0,a.png,3,2026-05-01,1.5,4,2,6,fog\n1,7.png,3,2026-05-02,2.25,0,-,0,\n,Total,,,,4,2,6,",
    "workbook": workbook({"Notes": [["Colony survey"]], "May": [["Photo", "by Ana"], [], HEADER, *ROWS]}),
    "workbook with merged names and no suffixes": workbook(
        {"May": [HEADER, ["a", "adult", 4], [None, "chick", 2.0], [7, "adult", 0], ["Sum", None, "=SUM(C2:C4)"]]},
        merged=["A2:A3"],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_people_keep_them(form, tmp_path):
    name = "counts.xlsx" if form.startswith("workbook") else "counts.csv"
    assert counts(write_files(tmp_path, PHOTOS | {name: FORMS[form]})) == counts(tmp_path / name) == EXPECTED


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@settings(max_examples=10)
@given(st.lists(st.none() | st.integers(0, 99_999), min_size=3, max_size=3))
def test_any_wide_table_survives_being_written_and_read(suffix, tmp_path_factory, cells):
    header, rows = ["file", "RBC", "0"], [["a.png", 1, cells[0]], ["7.png", *cells[1:]]]
    content = csv_text(header, rows) if suffix == "csv" else workbook({"Sheet": [header, *rows]})
    folder = write_files(tmp_path_factory.mktemp("wide"), PHOTOS | {f"counts.{suffix}": content})
    pairs = {(row[0], header[column]): row[column] for row in rows for column in (1, 2)}
    assert counts(folder) == {pair: count for pair, count in pairs.items() if count is not None}


def test_empty_is_an_object_only_where_it_is_counted(tmp_path):
    assert counts(write_files(tmp_path, PHOTOS | {"t.csv": "file,species,count\na.png,Empty,"})) == {("a.png", ""): 0}
    assert counts(write_files(tmp_path, {"t.csv": "file,species,count\na.png,empty,9"})) == {("a.png", "empty"): 9}


def test_a_column_called_animals_may_hold_counts(tmp_path):
    write_files(tmp_path, PHOTOS | {"t.csv": "name,people,animals,total\na.png,1,2,3"})
    assert counts(tmp_path) == {("a.png", "people"): 1, ("a.png", "animals"): 2}


def test_a_workbooks_sheets_may_be_splits(tmp_path):
    content = workbook({"Training": [HEADER, *ROWS[:2]], "Test": [HEADER, ROWS[2]]})
    labels = read_labels(write_files(tmp_path, PHOTOS | {"counts.xlsx": content}))
    assert labels.photos["given_split"].tolist() == ["train", "test"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", LONG + "a.png,chicks,5", "line 5: a.png has 5 of chicks, but line 3 says 2 of chick"),
        ("t.csv", "image,adult\na.png,4\n7.png,many", "line 3: the count 'many'"),
        ("t.csv", "image,bird,count\na.png,adult,4", "no header row"),
        ("t.csv", "image,bird,x,y\na.png,adult,4,4", "rename 'bird'"),
        ("t.csv", "image,object,x,y\na.png,adult,4,", "line 2: a coordinate is missing"),
        ("t.xlsx", workbook({"May": [HEADER, ["a.png", "adult", 1.125]]}), "sheet May, row 2: .* not a whole number"),
        ("t.xlsx", workbook({"May": [HEADER, *[[]] * 2000, {"XFD": 1}]}), "over the limit of 20,000,000 cells"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_faults_are_named(name, content, message, tmp_path):
    with pytest.raises(CountpipeError, match=message):
        read_labels(write_files(tmp_path, PHOTOS | {name: content}))
