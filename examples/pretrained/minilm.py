"""Sentence embeddings with sentence-transformers/all-MiniLM-L6-v2, a BERT of six layers.

pip install huggingface_hub tokenizers
python examples/pretrained/minilm.py "A cat sleeps." "A kitten naps." "Prices rose."
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import tapeflow as tf

NAME = "sentence-transformers/all-MiniLM-L6-v2"
FILES = ("config.json", "model.safetensors", "tokenizer.json")
MAX_TOKENS = 256
Weights = Mapping[str, tf.Tensor]


class Dense(tf.Module):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        self.kernel = tf.Variable(tf.transpose(weights[f"{name}.weight"]))
        self.bias = tf.Variable(weights[f"{name}.bias"])

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return x @ self.kernel + self.bias


class LayerNorm(tf.Module):
    def __init__(self, weights: Weights, name: str, epsilon: float) -> None:
        super().__init__()
        self.scale = tf.Variable(weights[f"{name}.LayerNorm.weight"])
        self.offset = tf.Variable(weights[f"{name}.LayerNorm.bias"])
        self.epsilon = epsilon

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self.epsilon) * self.scale + self.offset


class Layer(tf.Module):
    def __init__(self, weights: Weights, name: str, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.heads, self.width = config["num_attention_heads"], config["hidden_size"]
        self.query = Dense(weights, f"{name}.attention.self.query")
        self.key = Dense(weights, f"{name}.attention.self.key")
        self.value = Dense(weights, f"{name}.attention.self.value")
        self.merge = Dense(weights, f"{name}.attention.output.dense")
        self.first_norm = LayerNorm(weights, f"{name}.attention.output", config["layer_norm_eps"])
        self.widen = Dense(weights, f"{name}.intermediate.dense")
        self.narrow = Dense(weights, f"{name}.output.dense")
        self.second_norm = LayerNorm(weights, f"{name}.output", config["layer_norm_eps"])

    def __call__(self, x: tf.Tensor, padding: tf.Tensor) -> tf.Tensor:
        x = self.first_norm(x + self.merge(self.attend(x, padding)))
        return self.second_norm(x + self.narrow(tf.nn.gelu(self.widen(x))))

    def attend(self, x: tf.Tensor, padding: tf.Tensor) -> tf.Tensor:
        batch, depth = tf.shape(x)[0], self.width // self.heads
        query, key, value = (
            tf.transpose(tf.reshape(dense(x), [batch, -1, self.heads, depth]), [0, 2, 1, 3])
            for dense in (self.query, self.key, self.value)
        )
        scores = tf.matmul(query, key, transpose_b=True) * depth**-0.5 + padding
        attended = tf.transpose(tf.nn.softmax(scores) @ value, [0, 2, 1, 3])
        return tf.reshape(attended, [batch, -1, self.width])


class Encoder(tf.Module):
    """Maps rows of token ids, and a mask that is 0 for padding, to vectors of unit length."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        weights = tf.io.load_safetensors(folder / "model.safetensors")
        self.words = tf.Variable(weights["embeddings.word_embeddings.weight"])
        # A lone sentence has the first token type throughout.
        self.places = tf.Variable(
            weights["embeddings.position_embeddings.weight"]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        self.norm = LayerNorm(weights, "embeddings", config["layer_norm_eps"])
        self.layers = [
            Layer(weights, f"encoder.layer.{number}", config)
            for number in range(config["num_hidden_layers"])
        ]

    @tf.function(
        input_signature=[
            tf.TensorSpec([None, None], tf.int32, "ids"),
            tf.TensorSpec([None, None], tf.float32, "mask"),
        ]
    )
    def __call__(self, ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        x = self.norm(tf.gather(self.words, ids) + self.places[: tf.shape(ids)[1]])
        padding = (mask[:, None, None, :] - 1) * 1e9
        for layer in self.layers:
            x = layer(x, padding)
        return tf.math.l2_normalize(tf.reduce_sum(x * mask[:, :, None], 1), -1)


def download() -> Path:
    from huggingface_hub import hf_hub_download

    paths = [Path(hf_hub_download(NAME, file)) for file in FILES]
    return paths[0].parent


def tokenize(folder: Path, sentences: Sequence[str]) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    rows = tokenizer.encode_batch(list(sentences))
    ids = np.array([row.ids for row in rows], np.int32)
    return ids, np.array([row.attention_mask for row in rows], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print how alike sentences are to the first.")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--folder", type=Path, help="a copy of the model, instead of the hub's")
    parser.add_argument("--onnx", help="also export the model to this file")
    arguments = parser.parse_args()
    folder = arguments.folder or download()
    encoder = Encoder(folder)
    vectors = encoder(*tokenize(folder, arguments.sentences)).numpy()
    for sentence, likeness in zip(arguments.sentences, vectors @ vectors[0], strict=True):
        print(f"{likeness:6.3f}  {sentence}")
    if arguments.onnx:
        tf.onnx.export(encoder.__call__, arguments.onnx)


if __name__ == "__main__":
    main()
