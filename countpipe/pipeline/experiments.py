"""The shapes laboratory's experiments. Each is a list of trials, and a trial is one model on one dataset."""

from dataclasses import dataclass, field, replace
from typing import Any

from countpipe.errors import CountpipeError
from countpipe.generating.shapes import ShapeSettings
from countpipe.pipeline.settings import COCO, Settings

EXPERIMENTS = {
    "baseline": "The whole-picture baseline, small and big, against box-count.",
    "fusions": "How fast each way of fusing a box with the question converges.",
    "noise": "box-count on up to 5, 7 and 10 shapes, with exact and with noisy boxes.",
    "duplicates": "Two boxes over one shape: plain score-and-sum against comparing the candidates.",
    "seeds": "box-count from ten seeds.",
}
FUSIONS = ("gated_tanh", "concat", "add_n", "mul_n", "gated_concat", "gated_add_n")
# Most shapes -> picture size, and the write-up's accuracy and epochs without and with noise.
NOISE_TABLE = {
    5: (64, "1.0 in 10", "0.97 in 36"),
    7: (72, "1.0 in 11", "0.96 in 40"),
    10: (80, "1.0 in 12", "0.93 in 45"),
}


@dataclass(frozen=True)
class Trial:
    label: str
    kind: str
    shapes: ShapeSettings
    variant: str = ""
    """Added to the dataset's name where the experiment generates other pictures than the settings'."""
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    published: str | None = None
    trains_on: ShapeSettings | None = None
    """Where that differs from what it is scored on."""


def trials(settings: Settings) -> list[Trial]:
    lab = settings.lab
    if settings.dataset == COCO or (settings.local_path and lab.experiment in ("noise", "duplicates")):
        raise CountpipeError(f"this needs the dataset shapes, not {settings.dataset}")
    options = {name: getattr(lab, name) for name in ("fusion", "width", "reads", "compare", "big")}
    plain = Trial("box-count", "box-count", ShapeSettings(**lab.model_dump()["shapes"]), "", options, settings.seed)

    def varied(label: str, kind: str = "box-count", **changes: Any) -> Trial:
        return replace(plain, label=label, kind=kind, options=options | changes)

    match lab.experiment:
        case "baseline":
            return [varied("easy-vqa", "easy-vqa", big=False), varied("easy-vqa-big", "easy-vqa", big=True), plain]
        case "fusions":
            return [varied(fusion, fusion=fusion) for fusion in FUSIONS]
        case "seeds":
            return [replace(plain, label=f"seed-{seed}", seed=seed) for seed in range(10)]
        case "duplicates":
            twice = replace(plain, shapes=replace(plain.shapes, duplicate_boxes=0.3), variant="duplicates")
            return [
                replace(twice, label="score-and-sum", trains_on=plain.shapes),
                replace(twice, label="score-and-sum-retrained"),
                replace(twice, label="compare", options=options | {"compare": True}),
            ]
        case "noise":
            return [
                replace(
                    plain,
                    label=(label := f"{most}-{'noisy' if noisy else 'exact'}"),
                    variant=label,
                    shapes=replace(plain.shapes, max_shapes=most, image_size=size, noisy_boxes=noisy),
                    published=published[noisy],
                )
                for most, (size, *published) in NOISE_TABLE.items()
                for noisy in (False, True)
            ]
    return [varied(kind, kind) for kind in settings.shape_kinds] or [plain]
