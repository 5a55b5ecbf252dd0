"""The folder format of "Easy VQA Counting": questions with answers in words, and boxes by shape."""

from __future__ import annotations

from countpipe.data.json_files import read_json
from countpipe.data.labels import LabelledPhoto, Labels
from countpipe.data.names import number_word
from countpipe.data.readers.folder import DatasetFolder, PhotoNotFound, refuse_if_any, tidy
from countpipe.errors import CountpipeError


def label_files(folder: DatasetFolder) -> list[str]:
    questions = [file for file in folder.with_suffix("_questions.json") if file.startswith("questions/")]
    if not (questions and "answers.txt" in folder.files):
        return []
    return [*questions, "answers.txt", *folder.with_suffix("/_annotations.txt", "/_classes.txt")]


def read(folder: DatasetFolder, _files: list[str]) -> Labels:
    second = next((name for name in ("test", "valid") if (folder.root / name).is_dir()), "test")
    return Labels.joined([_read_split(folder, "train", "train"), _read_split(folder, second, "test")])


def _read_split(folder: DatasetFolder, name: str, split: str) -> Labels:
    files = [folder.root / "questions" / f"{stem}_questions.json" for stem in (name, split)]
    file = next((file for file in files if file.is_file()), None)
    if file is None:
        raise CountpipeError(f"{files[-1]} does not exist")
    # The answers' meaning comes from the words, not from their order in answers.txt.
    numbers = {word: number for number in range(101) for word in (number_word(number), str(number))}
    counts: dict[tuple[str, str], int] = {}
    rows_of: dict[str, str] = {}
    problems = []
    for row, (question, answer, picture) in enumerate(read_json(file, list[tuple[str, str | int, str]])):
        rows_of.setdefault(image := f"{name}/{picture}", f"{file.name}, row {row}")
        if (count := numbers.get(str(answer).strip().lower())) is None:
            problems.append(f"row {row}: the answer {answer!r} is not a number")
        elif counts.setdefault((image, tidy(question)), count) != count:
            problems.append(f"row {row}: {question!r} about {picture} has another answer earlier")
    refuse_if_any(file, problems)

    instances = _boxes(folder, name)
    photos, missing = [], []
    for image, row_name in (dict.fromkeys((box[0] for box in instances), f"{name}/_annotations.txt") | rows_of).items():
        path = None
        try:
            path = folder.path_of(folder.find_photo(image, folder.relative(file)))
        except PhotoNotFound as error:
            missing.append(f"{row_name}: {error}")
        photos.append(LabelledPhoto(image, path, split, exhaustive=False))
    return Labels.of(photos, instances, [(*pair, count) for pair, count in counts.items()], missing=missing)


def _boxes(folder: DatasetFolder, name: str) -> list[tuple]:
    file = folder.root / name / "_annotations.txt"
    if not file.is_file():
        return []
    classes = dict(enumerate(folder.text(f"{name}/_classes.txt").split()))
    instances, problems = [], []
    for number, line in enumerate(folder.text(f"{name}/{file.name}").splitlines(), start=1):
        picture, *boxes = line.split() or [""]
        for box in boxes:
            try:
                x0, y0, x1, y1, shape = map(int, box.split(","))
                instances.append((f"{name}/{picture}", classes[shape], x0, y0, x1 + 1, y1 + 1, False))  # Inclusive.
            except (ValueError, KeyError):
                problems.append(f"line {number}: {box!r} is not x0,y0,x1,y1,class")
    refuse_if_any(file, problems)
    return instances
