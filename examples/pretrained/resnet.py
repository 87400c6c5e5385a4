"""Classify pictures into the 1,000 classes of ImageNet with timm/resnet18.a1_in1k.

pip install huggingface_hub pillow
python examples/pretrained/resnet.py picture.jpg
"""

import argparse
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import tapeflow as tf

NAME = "timm/resnet18.a1_in1k"
FILES = ("config.json", "model.safetensors")
Weights = Mapping[str, tf.Tensor]


class Convolution(tf.Module):
    """With the batch normalization that follows it, whose statistics are fixed, folded in."""

    def __init__(self, weights: Weights, name: str, norm: str, stride: int = 1) -> None:
        super().__init__()
        gain = weights[f"{norm}.weight"] * tf.math.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
        self.filters = tf.Variable(tf.transpose(weights[f"{name}.weight"], [2, 3, 1, 0]) * gain)
        self.bias = tf.Variable(weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain)
        self.stride, self.margin = stride, weights[f"{name}.weight"].shape[-1] // 2

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.conv2d(x, self.filters, self.stride, around(self.margin)) + self.bias


def around(margin: int) -> list[list[int]]:
    """PyTorch pads both sides alike, which "SAME" does not do when it strides."""
    return [[0, 0], [margin, margin], [margin, margin], [0, 0]]


class Block(tf.Module):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        self.shortcut = None
        if f"{name}.downsample.0.weight" in weights:
            self.shortcut = Convolution(weights, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        self.first = Convolution(weights, f"{name}.conv1", f"{name}.bn1", 2 if self.shortcut else 1)
        self.second = Convolution(weights, f"{name}.conv2", f"{name}.bn2")

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        change = self.second(tf.nn.relu(self.first(x)))
        return tf.nn.relu(change + (self.shortcut(x) if self.shortcut else x))


class ResNet(tf.Module):
    """Maps normalized pictures of shape [batch, height, width, 3] to logits."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        weights = tf.io.load_safetensors(folder / "model.safetensors")
        self.stem = Convolution(weights, "conv1", "bn1", 2)
        self.blocks = [
            Block(weights, f"layer{stage}.{number}")
            for stage, number in itertools.product((1, 2, 3, 4), (0, 1))
        ]
        self.kernel = tf.Variable(tf.transpose(weights["fc.weight"]))
        self.bias = tf.Variable(weights["fc.bias"])

    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 3], tf.float32, "pictures")])
    def __call__(self, pictures: tf.Tensor) -> tf.Tensor:
        x = tf.nn.max_pool2d(tf.nn.relu(self.stem(pictures)), 3, 2, around(1))
        for block in self.blocks:
            x = block(x)
        return tf.reduce_mean(x, [1, 2]) @ self.kernel + self.bias


def download() -> Path:
    from huggingface_hub import hf_hub_download

    paths = [Path(hf_hub_download(NAME, file)) for file in FILES]
    return paths[0].parent


def read_picture(folder: Path, path: Path) -> Any:
    """Its central square, scaled and normalized as the model's settings ask."""
    from PIL import Image, ImageOps

    settings = json.loads((folder / "config.json").read_bytes())["pretrained_cfg"]
    side = settings["input_size"][-1]
    scaled_side = int(side / settings["crop_pct"])
    with Image.open(path) as opened:
        upright = ImageOps.exif_transpose(opened).convert("RGB")
    scaled = np.asarray(ImageOps.fit(upright, (scaled_side, scaled_side), Image.Resampling.BICUBIC))
    first = (scaled_side - side) // 2
    square = scaled[first : first + side, first : first + side]
    return ((square / 255 - settings["mean"]) / settings["std"]).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the likeliest ImageNet classes by number.")
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--folder", type=Path, help="a copy of the model, instead of the hub's")
    parser.add_argument("--onnx", help="also export the model to this file")
    arguments = parser.parse_args()
    folder = arguments.folder or download()
    model = ResNet(folder)
    logits = model(np.stack([read_picture(folder, path) for path in arguments.pictures]))
    for path, row in zip(arguments.pictures, tf.nn.softmax(logits).numpy(), strict=True):
        print(f"{path}:", ", ".join(f"class {n} ({row[n]:.0%})" for n in np.argsort(-row)[:3]))
    if arguments.onnx:
        tf.onnx.export(model.__call__, arguments.onnx)


if __name__ == "__main__":
    main()
