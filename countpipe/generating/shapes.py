"""The generator of "Easy VQA Counting": coloured shapes on black, with boxes and counting questions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw

from countpipe.errors import CountpipeError

KINDS = ("circle", "triangle", "rectangle")
INKS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
ANY = "any"
NOISE_CHANCE, NOISE_PIXELS = 0.33, (-5, 14)
MOST_SHAPES, LARGEST_IMAGE = 100, 2048
Corners = tuple[int, int, int, int]
"""x0, y0, x1, y1, all inclusive."""


@dataclass(frozen=True)
class ShapeSettings:
    max_shapes: int = 5
    colour_questions: bool = True
    shape_questions: bool = True
    train_images: int = 8000
    test_images: int = 1000
    image_size: int = 64
    min_shape_size: int = 15
    overlap: bool = False
    balance_factor: float | None = None
    """The most that one answer may outnumber another. By default, half of ``max_shapes``, rounded up."""
    boxes: bool = True
    noisy_boxes: bool = False
    duplicate_boxes: float = 0.0
    """The chance that a shape gets a second box, as it can from a detector."""
    seed: int = 0

    def __post_init__(self) -> None:
        room = ((self.image_size + 1) // (max(self.min_shape_size, 0) + 1)) ** 2
        faults = {
            f"the most shapes must be from 1 to {MOST_SHAPES}": not 1 <= self.max_shapes <= MOST_SHAPES,
            "there must be at least one train and one test image": min(self.train_images, self.test_images) < 1,
            f"the image size must be at most {LARGEST_IMAGE}": self.image_size > LARGEST_IMAGE,
            "the least shape size must be from 5 to the image size": not 5 <= self.min_shape_size <= self.image_size,
            f"only {room} shapes of {self.min_shape_size} px fit in {self.image_size} px without overlap, "
            f"not {self.max_shapes}": not self.overlap and room < self.max_shapes,
            "there must be colour questions, shape questions or both": not (
                self.colour_questions or self.shape_questions
            ),
            "the balance factor must be at least 1": self.balance_factor is not None and not self.balance_factor >= 1,
            "the chance of a duplicate box must be from 0 to 1": not 0 <= self.duplicate_boxes <= 1,
            "noisy or duplicate boxes need boxes": not self.boxes and (self.noisy_boxes or self.duplicate_boxes > 0),
        }
        if fault := next((message for message, is_so in faults.items() if is_so), None):
            raise CountpipeError(f"impossible shape settings: {fault}")

    @property
    def questions(self) -> list[str]:
        both = [f"{colour} {kind}" for colour in INKS for kind in KINDS] + [ANY]
        colours, kinds = list(INKS) * self.colour_questions, list(KINDS) * self.shape_questions
        return colours + kinds + (both if colours and kinds else [])


class Shape(NamedTuple):
    kind: str
    colour: str
    outline: list[tuple[float, float]]
    box: Corners

    def answers_to(self, question: str) -> bool:
        return set(question.split()) <= {self.kind, self.colour, ANY}


def pictures(settings: ShapeSettings, split: str) -> Iterator[list[Shape]]:
    """The shapes of each picture of ``train`` or ``test``. More pictures leave the first ones as they were."""
    for number in range(settings.train_images if split == "train" else settings.test_images):
        random = Random(f"{settings.seed}-{split}-{number}")
        wanted = random.randint(1, settings.max_shapes)
        largest = max(settings.min_shape_size, settings.image_size * 0.75 / math.sqrt(wanted))
        shapes: list[Shape] = []
        for _ in range(wanted):
            # The kind is drawn once, or the kinds that fit more easily would be commoner.
            kind, colour = random.choice(KINDS), random.choice(list(INKS))
            for attempt in range(200):
                most = max(settings.min_shape_size, round(largest - attempt / 4))
                shape = _random_shape(kind, colour, settings, most, random)
                if settings.overlap or not any(_touch(shape.box, other.box) for other in shapes):
                    shapes.append(shape)
                    break
        yield shapes


def _random_shape(kind: str, colour: str, settings: ShapeSettings, largest: int, random: Random) -> Shape:
    width, height = (random.randint(settings.min_shape_size, largest) for _ in range(2))
    height = height if kind == "rectangle" else width
    left, top = random.randint(0, settings.image_size - width), random.randint(0, settings.image_size - height)
    corners = {"circle": 48, "triangle": 3, "rectangle": 4}[kind]
    turn = random.uniform(0, math.tau) if kind == "triangle" else math.tau / 8
    xs, ys = ([wave(turn + math.tau * n / corners) for n in range(corners)] for wave in (math.cos, math.sin))

    def spread(values: list[float], start: int, length: int) -> list[float]:
        low, high = min(values), max(values)
        return [round(start + (value - low) / (high - low) * (length - 1), 2) for value in values]

    outline = list(zip(spread(xs, left, width), spread(ys, top, height), strict=True))
    return Shape(kind, colour, outline, (left, top, left + width - 1, top + height - 1))


def _touch(first: Corners, second: Corners) -> bool:
    return all(first[axis] <= second[axis + 2] + 1 and second[axis] <= first[axis + 2] + 1 for axis in (0, 1))


def painted(shapes: list[Shape], size: int) -> Image.Image:
    picture = Image.new("RGB", (size, size))
    canvas = ImageDraw.Draw(picture)
    for shape in shapes:
        if shape.kind == "circle":
            canvas.ellipse(shape.box, INKS[shape.colour])
        else:
            canvas.polygon(shape.outline, INKS[shape.colour])
    return picture


def detected_boxes(shapes: list[Shape], settings: ShapeSettings, random: Random) -> list[tuple[Corners, str]]:
    """The boxes as an imperfect detector would give them, each with its shape's kind."""
    boxes = [(shape.box, shape.kind) for shape in shapes]
    if settings.duplicate_boxes:
        boxes += [box for box in boxes if random.random() < settings.duplicate_boxes]
        # Every box shifts a little, or a model could tell the second one by its looks alone.
        boxes = [(_moved(box, 1, (-1, 2), settings, random), kind) for box, kind in boxes]
    if settings.noisy_boxes:
        boxes = [(_moved(box, NOISE_CHANCE, NOISE_PIXELS, settings, random), kind) for box, kind in boxes]
    return boxes


def _moved(box: Corners, chance: float, outward: tuple[int, int], settings: ShapeSettings, random: Random) -> Corners:
    x0, y0, x1, y1 = (
        min(max(edge + sign * random.randint(*outward) * (random.random() < chance), 0), settings.image_size - 1)
        for edge, sign in zip(box, (-1, -1, 1, 1), strict=True)
    )
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def balanced_questions(
    all_shapes: list[list[Shape]], settings: ShapeSettings, random: Random
) -> list[tuple[str, int, int]]:
    """Question, answer and picture number: every question, less those of answers that are too common."""
    asked = [
        (question, sum(shape.answers_to(question) for shape in shapes), number)
        for number, shapes in enumerate(all_shapes)
        for question in settings.questions
    ]
    random.shuffle(asked)
    factor = settings.balance_factor or math.ceil(settings.max_shapes / 2)
    allowed = int(factor * min(Counter(answer for _, answer, _ in asked).values()))
    seen: Counter[int] = Counter()
    kept = []
    for row in asked:
        seen[row[1]] += 1
        if seen[row[1]] <= allowed:
            kept.append(row)
    return kept
