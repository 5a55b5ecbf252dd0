"""The programs that countpipe is measured against, written as their libraries' users would write them.

Run as a script, this imports nothing of countpipe:
``peers.py detr|owl|clip float32|bfloat16 OBJECT BATCH PHOTO...``.
"""

import sys

import torch
from PIL import Image

OWL_PROMPTS = ("{}", "a {}", "a photo of a {}", "a photo of the {}")


def opened(path):
    return Image.open(path).convert("RGB")


class Detr:
    def __init__(self, bfloat16=False):
        from transformers import AutoImageProcessor, DetrForObjectDetection

        self.precision = torch.autocast("cpu", enabled=bfloat16)
        self.processor = AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
        self.model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
        if bfloat16:
            self.model.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def scores(self, path, names):
        """For each name, the scores of its detections."""
        with self.precision:
            logits = self.model(**self.processor(images=opened(path), return_tensors="pt")).logits[0].float()
        scores, labels = logits.softmax(-1)[:, :-1].max(-1)
        return [scores[labels == self.model.config.label2id[name]].tolist() for name in names]

    def save_onnx(self, file):
        pixels, any_size = torch.zeros(1, 3, 320, 448), {"pixel_values": {2: "height", 3: "width"}}
        torch.onnx.export(
            self.model, (pixels,), file, input_names=["pixel_values"], dynamic_axes=any_size, dynamo=False
        )


class GroundingDino:
    """CountGD's network, with Swin-B, at 800 px. Its weights are random, so it is only for timing.

    CountGD adds a little work for the examples, which is left out.
    """

    def __init__(self, bfloat16=False):
        from transformers import GroundingDinoConfig, GroundingDinoForObjectDetection, SwinConfig
        from transformers import GroundingDinoImageProcessor as Processor

        swin_b = SwinConfig(
            embed_dim=128, depths=[2, 2, 18, 2], num_heads=[4, 8, 16, 32], window_size=12, out_indices=[2, 3, 4]
        )
        self.precision, self.processor = torch.autocast("cpu", enabled=bfloat16), Processor()
        self.model = GroundingDinoForObjectDetection(GroundingDinoConfig(backbone_config=swin_b)).eval()

    @torch.inference_mode()
    def scores(self, path):
        one_word = torch.tensor([[101, 4874, 1012, 102]])  # "object." in BERT's vocabulary.
        with self.precision:
            logits = self.model(input_ids=one_word, **self.processor(images=opened(path), return_tensors="pt")).logits
        return logits[0, :, 1].sigmoid().tolist()


class OwlVit:
    def __init__(self, bfloat16=False):
        from transformers import OwlViTForObjectDetection, OwlViTProcessor

        self.precision = torch.autocast("cpu", enabled=bfloat16)
        self.processor = OwlViTProcessor.from_pretrained("google/owlvit-base-patch32")
        self.model = OwlViTForObjectDetection.from_pretrained("google/owlvit-base-patch32").eval()
        self.queries = {}

    def query(self, name):
        if name not in self.queries:
            tokens = self.processor(
                text=[prompt.format(name) for prompt in OWL_PROMPTS], return_tensors="pt", truncation=True
            )
            vectors = self.model.owlvit.text_projection(self.model.owlvit.text_model(**tokens)[1])
            self.queries[name] = torch.nn.functional.normalize(vectors, dim=-1).mean(0)
        return self.queries[name]

    @torch.inference_mode()
    def scores(self, path, names):
        from torchvision.ops import box_convert, nms

        with self.precision:
            grid = self.model.image_embedder(**self.processor(images=opened(path), return_tensors="pt"))[0].float()
        tokens = grid.flatten(1, 2)
        logits = self.model.class_predictor(tokens, torch.stack([self.query(name) for name in names])[None])[0][0]
        boxes = box_convert(self.model.box_predictor(tokens, grid)[0], "cxcywh", "xyxy")
        kept = [(scores[scores > 0.002], boxes[scores > 0.002]) for scores in logits.sigmoid().T]
        return [scores[nms(own, scores, 0.3)].tolist() for scores, own in kept]


class Photos(torch.utils.data.Dataset):
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(opened(self.paths[index]))


class OpenClip:
    def __init__(self, bfloat16=False):
        import open_clip

        self.precision = torch.autocast("cpu", enabled=bfloat16)
        model, self.transform = open_clip.create_model_from_pretrained("ViT-B-32-quickgelu", "openai")
        self.model, self.tokenize = model.eval(), open_clip.tokenize

    @torch.inference_mode()
    def embed(self, paths, batch_size, workers=1):
        loader = torch.utils.data.DataLoader(Photos(paths, self.transform), batch_size, num_workers=workers)
        with self.precision:
            return torch.cat([self.model.encode_image(batch, normalize=True) for batch in loader]).float()

    @torch.inference_mode()
    def counts(self, paths, name, batch_size):
        prompts = self.model.encode_text(self.tokenize([f"A photo of {n} {name}" for n in range(10)]), normalize=True)
        return (self.embed(paths, batch_size) @ prompts.T).argmax(1).tolist()


if __name__ == "__main__":
    peer, precision, name, batch_size, *paths = sys.argv[1:]
    bfloat16 = precision == "bfloat16"
    if peer == "clip":
        counts = OpenClip(bfloat16).counts(paths, name, int(batch_size))
    else:
        detector, threshold = (Detr(bfloat16), 0.9) if peer == "detr" else (OwlVit(bfloat16), 0.1)
        counts = [sum(score > threshold for score in detector.scores(path, [name])[0]) for path in paths]
    for path, count in zip(paths, counts, strict=True):
        print(path, count)
