"""The counting-only install: this very package, as a wheel that asks only for the libraries that counting needs."""

from __future__ import annotations

import base64
import hashlib
import re
import zipfile
from importlib.metadata import distribution
from pathlib import Path

COUNTING_LIBRARIES = (
    "filelock",
    "msgspec",
    "numpy",
    "onnxruntime",
    "pillow",
    "pillow-heif",
    "platformdirs",
    "safetensors",
    "threadpoolctl",
    "tifffile",
    "tokenizers",
    "tqdm",
    "typer",
)
PACKAGE = Path(__file__).parents[1]


def write_counting_wheel(folder: Path) -> Path:
    """It keeps the package's name, so that installing one over the other is an ordinary upgrade."""
    installed = distribution("countpipe")
    version = f"{installed.version.partition('+')[0]}+counting"
    metadata = [
        "Metadata-Version: 2.1",
        "Name: countpipe",
        f"Version: {version}",
        *(f"{key}: {installed.metadata[key]}" for key in ("Summary", "Requires-Python")),
        *(f"Requires-Dist: {line}" for line in installed.requires or () if _library(line) in COUNTING_LIBRARIES),
    ]
    about = {
        "METADATA": metadata,
        "WHEEL": ["Wheel-Version: 1.0", "Generator: countpipe", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", *(f"{it.name} = {it.value}" for it in installed.entry_points)],
    }
    info = f"countpipe-{version}.dist-info"
    files = {
        file.relative_to(PACKAGE.parent).as_posix(): file.read_bytes()
        for file in sorted(PACKAGE.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    }
    files |= {f"{info}/{name}": "\n".join([*lines, ""]).encode() for name, lines in about.items()}
    if licence := installed.read_text("licenses/LICENSE"):
        files[f"{info}/licenses/LICENSE"] = licence.encode()
    record = [f"{name},sha256={_checksum(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(path := folder / f"countpipe-{version}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return path


def _library(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _checksum(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
