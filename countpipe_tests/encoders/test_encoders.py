import os
import shutil
import subprocess
import sys

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import countpipe
from countpipe.data.photos import Photo
from countpipe.encoders import runtime
from countpipe.encoders.images import encode
from countpipe.encoders.spec import CLIP_B32, OWL_VIT, EncoderSpec, accelerator
from countpipe.encoders.store import pack
from countpipe.encoders.text import text_encoder, unit
from countpipe_tests.support.commands import succeed
from countpipe_tests.support.pictures import discs, patchwork

PICTURE = discs(["red", "green", "blue", "orange"])
PROMPTS = ["a photo of a hot dog", "crème brûlée, 3 of them!"]


def normalized(picture):
    pixels = (np.asarray(picture) / 255 - open_clip.OPENAI_DATASET_MEAN) / open_clip.OPENAI_DATASET_STD
    return torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]


@torch.no_grad()
def test_clip_equals_open_clip_on_the_whole_photo():
    model = open_clip.create_model_from_pretrained(*CLIP_B32.split("/"), return_transform=False).eval()
    wide = discs(["red", "green", "blue"], columns=3)
    expected = model.encode_image(normalized(wide.resize((224, 224))), normalize=True)[0].numpy()
    for precision, likeness in (("float32", 0.9999), ("int8", 0.98)):
        assert unit(encode(EncoderSpec(CLIP_B32, precision), Photo(wide))["vector"]) @ expected > likeness
    texts = model.encode_text(open_clip.tokenize(PROMPTS), normalize=True).numpy()
    assert np.allclose(text_encoder(EncoderSpec(CLIP_B32)).embed(PROMPTS), texts, atol=1e-4)


@torch.no_grad()
def test_owl_vit_equals_transformers():
    from transformers import AutoTokenizer, OwlViTForObjectDetection

    picture, tokens = (
        PICTURE.resize((768, 768)),
        AutoTokenizer.from_pretrained(OWL_VIT)(["a circle"], return_tensors="pt"),
    )
    expected = OwlViTForObjectDetection.from_pretrained(OWL_VIT)(pixel_values=normalized(picture), **tokens)
    ours = encode(EncoderSpec(OWL_VIT, "float32"), Photo(picture))
    shift, scale = ours["calibration"].astype(float).T
    scores = (unit(ours["meanings"]) @ text_encoder(EncoderSpec(OWL_VIT)).embed(["a circle"])[0] + shift) * scale
    assert np.abs(scores - expected.logits[0, :, 0].numpy()).max() < 0.2
    centres, sizes = np.split(expected.pred_boxes[0].numpy(), 2, axis=1)
    assert np.allclose(ours["boxes"], np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1), atol=1e-3)


@pytest.mark.skipif(not accelerator(), reason="needs a CUDA or Apple GPU")
@pytest.mark.parametrize(("weights", "field"), [(CLIP_B32, "vector"), (OWL_VIT, "meanings")])
def test_half_precision_on_the_gpu_agrees_with_int8(weights, field):
    assert EncoderSpec(weights).precision == "float16"
    half, small = (unit(encode(EncoderSpec(weights, p), Photo(PICTURE))[field]) for p in ("float16", "int8"))
    assert np.mean((half * small).sum(-1)) > 0.93


@pytest.fixture
def claimed_gpu(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.skipif(bool(accelerator()), reason="needs a machine on which torch can use no GPU")
def test_a_gpu_that_torch_cannot_use_is_passed_over(claimed_gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert accelerator.__wrapped__() is None


def test_a_machine_with_a_gpu_counts_from_bundled_encoders_without_torch_or_a_cache(claimed_gpu, tmp_path):
    model = shutil.copytree(countpipe.model_folder(None), tmp_path / "export")
    (model / runtime.BUNDLED).mkdir()
    for source in map(runtime.converted, countpipe.load().encoders):
        (model / runtime.BUNDLED / source.name).symlink_to(source)
    PICTURE.save(photo := tmp_path / "discs.png")
    program = "import sys, countpipe as c; print(c.load(sys.argv[1]).count(*sys.argv[2:]).count, *sys.modules)"
    settings = os.environ | {"COUNTPIPE_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    count, *modules = subprocess.check_output(
        [sys.executable, "-c", program, model, photo, "circles"], env=settings
    ).split()
    assert count == b"4"
    assert not {b"torch", b"huggingface_hub.file_download", b"pandas", b"scipy"} & set(modules)
    assert not (tmp_path / "cache").exists()


def test_one_pass_is_stored_in_under_200_kb():
    features = encode(EncoderSpec(OWL_VIT), Photo(Image.effect_noise((900, 900), 80)))
    assert len(features["boxes"]) == 576
    assert len(pack(features)) <= 200_000


@given(st.integers(1, 20_000), st.integers(1, 20_000), st.integers(16, 576))
def test_a_grid_never_exceeds_its_budget(width, height, patches):
    columns, rows = EncoderSpec(OWL_VIT, patches=patches).family.grid(width, height)
    assert 16 <= columns * rows <= patches
    assert max(columns, rows) <= 24


@pytest.mark.parametrize(
    ("size", "first", "newest"),
    [((640, 480), (24, 19), (24, 24)), ((260, 640), (14, 24), (18, 24)), ((128, 96), (10, 8), (12, 9))],
)
def test_each_preprocessing_keeps_its_own_grid_and_store(size, first, newest):
    specs = EncoderSpec(OWL_VIT, "int8", preprocessing=1), EncoderSpec(OWL_VIT, "int8")
    assert [spec.family.grid(*size) for spec in specs] == [first, newest]
    assert specs[0].key == "google-owlvit-base-patch32-int8-d7db703c" != specs[1].key


def test_int8_stays_close_to_float32():
    exact, small = (unit(encode(EncoderSpec(OWL_VIT, p), Photo(PICTURE))["meanings"]) for p in ("float32", "int8"))
    assert np.mean((exact * small).sum(-1)) > 0.93


def test_tiles_cover_the_whole_photo():
    boxes = encode(EncoderSpec(OWL_VIT, patches=36), Photo(patchwork(1, (900, 300))), detail=2)["boxes"]
    assert np.histogram2d(*((boxes[:, :2] + boxes[:, 2:]) / 2).T, bins=(4, 2), range=[(0, 1)] * 2)[0].all()


def test_the_end_of_a_long_name_is_not_cut_off():
    vector_of = text_encoder(EncoderSpec(OWL_VIT)).name_vector
    with_dog, with_bus = (vector_of("very " * 20 + noun) for noun in ("dog", "bus"))
    assert with_dog @ vector_of("dog") > with_bus @ vector_of("dog")


@pytest.mark.slow
def test_a_truncated_cached_encoder_is_converted_again(tmp_path):
    PICTURE.save(photo := tmp_path / "discs.png")
    expected = succeed("count", photo, "-o", "circles", "--format", "json")
    copy = shutil.copytree(source := runtime.converted(EncoderSpec(OWL_VIT)), tmp_path / "cache" / source.name)
    (copy / "image.onnx").write_bytes((copy / "image.onnx").read_bytes()[:1000])
    assert succeed("count", photo, "-o", "circles", "--format", "json", COUNTPIPE_CACHE=tmp_path / "cache") == expected
