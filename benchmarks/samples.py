"""Realistic inputs: some for a quantizer to calibrate with, and others to try its model on."""

from collections.abc import Callable, Sequence
from pydoc_data.topics import topics

import numpy as np

from benchmarks.catalog import CATALOG
from pycomp.dialects.core import Array

CALIBRATION, TRIAL = 32, 16
Stacks = list[Array]
"""An array for each input, in order, with one more axis in front over the samples."""

_CALIBRATION_PHOTOS = ("astronaut", "coffee", "rocket", "immunohistochemistry", "coins", "grass")
_TRIAL_PHOTOS = ("chelsea", "camera", "hubble_deep_field", "brick")
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def paragraphs() -> tuple[Stacks, Stacks]:
    """Prose from the language reference that Python's `help` shows."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    model = CATALOG["minilm"]
    tokenizer = Tokenizer.from_file(hf_hub_download(model.repository, "tokenizer.json"))
    tokenizer.enable_truncation(model.tokens)
    tokenizer.enable_padding(length=model.tokens)
    blocks = {block for topic in topics.values() for block in topic.split("\n\n")}
    prose = sorted(block for block in blocks if len(block) > 200 and block[0].isupper())
    chosen = np.random.default_rng(0).choice(prose, CALIBRATION + TRIAL, replace=False)
    encoded = tokenizer.encode_batch(chosen.tolist())
    rows = np.array([(e.ids, e.attention_mask, e.type_ids) for e in encoded], np.int64)
    stacks = rows.swapaxes(0, 1)[:, :, None]
    return list(stacks[:, :CALIBRATION]), list(stacks[:, CALIBRATION:])


def photographs() -> tuple[Stacks, Stacks]:
    """From scikit-image. No photograph is in both sets."""
    return [_crops(_CALIBRATION_PHOTOS, CALIBRATION)], [_crops(_TRIAL_PHOTOS, TRIAL)]


def _crops(names: Sequence[str], count: int) -> Array:
    from skimage import data, transform

    photos = [np.atleast_3d(getattr(data, name)()) for name in names]
    draw, crops = np.random.default_rng(0), []
    for index in range(count):
        photo = photos[index % len(photos)]
        side = round(min(photo.shape[:2]) * draw.uniform(0.5, 1))
        top, left = (draw.integers(size - side + 1) for size in photo.shape[:2])
        crop = transform.resize(photo[top : top + side, left : left + side], (224, 224))
        crops.append((crop - _IMAGENET_MEAN) / _IMAGENET_DEVIATION)
    return np.array(crops, np.float32).transpose(0, 3, 1, 2)[:, None]


SAMPLES: dict[str, Callable[[], tuple[Stacks, Stacks]]] = {
    "minilm": paragraphs,
    "resnet50": photographs,
}
