"""A small model for each layer and application of Keras. As a script, it exports them to a folder.

Only the script imports TensorFlow, and it makes only what the folder lacks.
"""

import importlib
import json
import sys
import traceback
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

NOT_EXPORTED = {
    "FlaxLayer": "it needs JAX, and exports as one XLA program",
    "JaxLayer": "it needs JAX, and exports as one XLA program",
    "TorchModuleWrapper": "it works only on the PyTorch backend",
    "TFSMLayer": "it wraps a saved model, and has no ops of its own",
    "InputLayer": "it has no ops",
    "Layer": "it is abstract",
    "Wrapper": "it is abstract",
}


class Export(NamedTuple):
    make: object  # Takes keras, and gives a layer or a model.
    inputs: object  # Takes a generator and a batch size, and gives a list of arrays.
    call: object


EXPORTS = {}  # By the name of the layer or the application's module, and a number.


def floats(*shapes, low=-2, high=2):
    return lambda rng, n: [rng.uniform(low, high, (n, *each)).astype("float32") for each in shapes]


def ids(*shapes):
    return lambda rng, n: [rng.integers(0, 6, (n, *each), "int32") for each in shapes]


def texts(*choices):
    return lambda rng, n: [rng.choice(np.array([each.encode() for each in choices], object), n)]


def plainly(layer, *xs):
    return layer(*xs)


def on_list(layer, *xs):
    return layer(list(xs))


def training(layer, *xs):
    return layer(*xs, training=True)


def built(name, inputs, make, call=plainly):
    number = sum(key.rpartition("-")[0] == name for key in EXPORTS)
    EXPORTS[f"{name}-{number}"] = Export(make, inputs, call)


def layer(names, inputs, *args, call=plainly, **kwargs):
    for name in names.split():
        built(name, inputs, lambda k, name=name: getattr(k.layers, name)(*args, **kwargs), call)


def application(module, member, size=64):
    def make(keras):
        model = getattr(keras.applications, member)
        return model(weights=None, include_top=False, input_shape=(size, size, 3))

    built(module, floats((size, size, 3), low=0, high=255), make)


ROW, SERIES, IMAGE = floats((6,)), floats((7, 4)), floats((7, 8, 4))
PIXELS, PAIR = floats((12, 16, 3), low=0, high=255), floats((5, 4), (5, 4))
SPATIAL = {"1D": SERIES, "2D": IMAGE, "3D": floats((5, 6, 7, 4))}
FIRST = {"data_format": "channels_first"}

layer("ELU LeakyReLU PReLU Softmax Identity ActivityRegularization", ROW)
layer("ReLU", ROW, max_value=1.5, negative_slope=0.1, threshold=0.2)
_ACTIVATIONS = """celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh
    leaky_relu log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softplus
    softsign sparse_plus sparse_sigmoid sparsemax squareplus tanh tanh_shrink"""
built(
    "Activation",
    ROW,
    lambda k: k.layers.Lambda(lambda x: [k.layers.Activation(f)(x) for f in _ACTIVATIONS.split()]),
)
layer("Dense TernaryDense", SERIES, 3, activation="tanh")
layer("EinsumDense", SERIES, "abc,cde->abde", (7, 2, 3), bias_axes="de")
layer("Embedding ReversibleEmbedding", ids((5,)), 6, 3)
layer("Lambda", ROW, lambda x: x**2)
layer("Masking", ids((5, 1)), 2)
layer("Add Average Concatenate Maximum Minimum Multiply Subtract", PAIR, call=on_list)
layer("Dot", PAIR, axes=2, normalize=True, call=on_list)
layer("Attention AdditiveAttention", PAIR, call=lambda f, *xs: f(list(xs), use_causal_mask=True))
layer("MultiHeadAttention", PAIR, 2, 3, call=lambda f, *xs: f(*xs, use_causal_mask=True))
layer("GroupedQueryAttention", PAIR, 3, 4, 2)
layer("BatchNormalization LayerNormalization RMSNormalization UnitNormalization", IMAGE)
layer("BatchNormalization", IMAGE, call=training)
layer("GroupNormalization", IMAGE, 2)
built("SpectralNormalization", ROW, lambda k: k.layers.SpectralNormalization(k.layers.Dense(3)))

for d, inputs in SPATIAL.items():
    layer(f"Conv{d} Conv{d}Transpose", inputs, 3, 3, strides=2, padding="same")
    layer(f"Conv{d}", inputs, 4, 2, dilation_rate=2, groups=2)
    layer(f"MaxPooling{d} AveragePooling{d}", inputs, 3, 2, "same")
    layer(f"AdaptiveMaxPooling{d} AdaptiveAveragePooling{d}", inputs, 3)
    layer(f"GlobalMaxPooling{d} GlobalAveragePooling{d}", inputs)
    layer(f"Cropping{d} ZeroPadding{d} UpSampling{d}", inputs)
    layer(f"SpatialDropout{d}", inputs, 0.4, seed=1, call=training)
    layer(f"ConvLSTM{d}", floats((3, *[4] * int(d[0]), 2)), 2, 2, padding="same")
for d in ("1D", "2D"):
    layer(f"DepthwiseConv{d}", SPATIAL[d], 2, depth_multiplier=2, dilation_rate=2, padding="same")
    layer(f"SeparableConv{d}", SPATIAL[d], 3, 2, strides=2)
layer("Conv1D", SERIES, 3, 2, padding="causal", dilation_rate=2)
layer("Conv2D", IMAGE, 3, 2, **FIRST)
layer("MaxPooling2D AveragePooling2D", IMAGE, 2, **FIRST)
for method in ("bilinear", "bicubic", "lanczos3"):
    layer("UpSampling2D", IMAGE, interpolation=method)
layer("Flatten", IMAGE, **FIRST)
layer("Permute", SERIES, (2, 1))
layer("RepeatVector", ROW, 2)
layer("Reshape", SERIES, (-1, 2))
layer("Dropout AlphaDropout GaussianDropout GaussianNoise", ROW, 0.3, seed=1, call=training)

layer("SimpleRNN GRU LSTM", SERIES, 3, return_sequences=True, return_state=True)
layer("GRU", SERIES, 3, reset_after=False, go_backwards=True)
for cell in ("SimpleRNNCell", "GRUCell", "LSTMCell"):
    built(cell, SERIES, lambda k, cell=cell: k.layers.RNN(getattr(k.layers, cell)(3)))
built("RNN", SERIES, lambda k: k.layers.RNN(k.layers.GRUCell(3), unroll=True))
built("StackedRNNCells", SERIES, lambda k: k.layers.RNN([k.layers.GRUCell(n) for n in (3, 2)]))
built("Bidirectional", SERIES, lambda k: k.layers.Bidirectional(k.layers.GRU(3)))
built("TimeDistributed", IMAGE, lambda k: k.layers.TimeDistributed(k.layers.Conv1D(2, 3)))

WORDS, SENTENCES = texts("a", "b", "caf\u00e9", ""), texts("A wheel, a tape!", "the tape", "")
for mode in ("multi_hot", "one_hot", "count"):
    layer("CategoryEncoding", ids((4,)), 6, mode)
layer("Discretization", ROW, [-1.0, 0.0, 0.5])
layer("HashedCrossing", ids((), ()), 7, call=on_list)
layer("Hashing", WORDS, 7)
layer("Hashing", ids((3,)), 7, salt=[1, 2])
layer("IntegerLookup", ids((4,)), vocabulary=[4, 1], num_oov_indices=2)
layer("StringLookup", WORDS, vocabulary=["b", "a"], output_mode="one_hot")
layer("TextVectorization", SENTENCES, vocabulary=["a", "tape"], output_sequence_length=5)
layer("TextVectorization", SENTENCES, vocabulary=["a", "a tape"], ngrams=2, output_mode="count")
layer("Normalization", ROW, mean=0.5, variance=2.0)
layer("Rescaling", ROW, 0.5, 1)
layer("MelSpectrogram", floats((200,)), 64, 32, num_mel_bins=6)
layer("STFTSpectrogram", floats((100, 1)), "magnitude", 32)
built(
    "Pipeline",
    PIXELS,
    lambda k: k.layers.Pipeline([k.layers.Rescaling(2), k.layers.Resizing(5, 6)]),
)

for method in ("nearest", "bilinear", "bicubic", "lanczos5"):
    layer("Resizing", PIXELS, 7, 20, method, antialias=method == "bicubic")
layer("Resizing", PIXELS, 7, 7, crop_to_aspect_ratio=True)
layer("Resizing", PIXELS, 7, 7, pad_to_aspect_ratio=True)
layer("CenterCrop RandomCrop", PIXELS, 5, 6, call=training)
layer("AutoContrast Equalization", PIXELS, call=training)
layer("ContrastLimitedAdaptiveHistogramEqualization", PIXELS, tile_grid_size=(2, 2), call=training)
layer("MaxNumBoundingBoxes", PIXELS, 3)
_RANDOM = {"seed": 1, "call": training}
layer("RandomFlip RandomPerspective RandomErasing RandomGaussianBlur", PIXELS, **_RANDOM)
layer("RandomBrightness RandomContrast RandomHue RandomSaturation", PIXELS, 0.4, **_RANDOM)
layer("RandomColorDegeneration RandomSharpness RandomGrayscale", PIXELS, 0.6, **_RANDOM)
layer("RandomRotation RandomInvert", PIXELS, 0.6, **_RANDOM)
layer("RandomShear RandomTranslation RandomZoom Solarization", PIXELS, 0.2, 0.3, **_RANDOM)
layer("RandomColorJitter", PIXELS, (0, 255), 0.2, 0.2, 0.2, 0.2, **_RANDOM)
layer("RandomPosterization", PIXELS, 3, **_RANDOM)
layer("CutMix MixUp Mosaic RandomElasticTransform RandAugment", PIXELS, **_RANDOM)
layer("AugMix", PIXELS, num_chains=1, chain_depth=1, **_RANDOM)

application("mobilenet", "MobileNet")
application("mobilenet_v2", "MobileNetV2")
application("mobilenet_v3", "MobileNetV3Small")
application("vgg16", "VGG16", 32)
application("vgg19", "VGG19", 32)
application("convnext", "ConvNeXtTiny", 32)
application("efficientnet", "EfficientNetB0")
application("efficientnet_v2", "EfficientNetV2B0")
application("resnet", "ResNet50")
application("resnet_v2", "ResNet50V2")
application("xception", "Xception", 71)
application("inception_v3", "InceptionV3", 107)
application("densenet", "DenseNet121")
application("nasnet", "NASNetMobile")
application("inception_resnet_v2", "InceptionResNetV2", 107)


def built_ins(keras):
    """All the public names of each layer, and the modules of applications."""
    names = {}
    for name, member in vars(keras.layers).items():
        if isinstance(member, type) and issubclass(member, keras.Layer):
            names.setdefault(member, []).append(name)
    makers = filter(callable, vars(keras.applications).values())
    modules = {maker.__module__.rpartition(".")[2] for maker in makers}
    return [*names.values(), *([module] for module in sorted(modules))]


def export(tf, keras, key, folder):
    make, inputs, call = EXPORTS[key]
    rng = np.random.default_rng(zlib.crc32(key.encode()))
    keras.utils.set_random_seed(0)
    model, arrays = make(keras), inputs(rng, 4)
    tensors = [tf.constant(each) for each in arrays]
    if isinstance(model, keras.Model):
        # Fitting the normalization keeps values in the range of a trained model's.
        for each in model.layers:
            if isinstance(each, keras.layers.BatchNormalization):
                each.momentum = 0.0
        model(*tensors, training=True)
    else:
        call(model, *tensors)
        for weight in model.trainable_weights:  # Zeros and ones would hide mistakes.
            weight.assign_add(rng.uniform(-0.3, 0.3, weight.shape))

    def serve(*xs):
        return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(call(model, *xs)))}

    archive = keras.export.ExportArchive()
    archive.track(model)
    specs = [tf.TensorSpec((None, *x.shape[1:]), x.dtype, f"x{i}") for i, x in enumerate(tensors)]
    endpoint = archive.add_endpoint("serve", serve, specs)
    archive.write_out(str(folder / "model"), verbose=False)
    # This call comes after saving, so that it draws what a loaded model draws first.
    answers = {name: y.numpy() for name, y in endpoint(*tensors).items()}
    given = {f"x{i}": x.astype(bytes) if x.dtype == object else x for i, x in enumerate(arrays)}
    np.savez(folder / "call.npz", **given, **answers)


def missing(root):
    endings = "call.npz", "failure.txt"
    return [key for key in EXPORTS if not any((root / key / end).exists() for end in endings)]


def main(root):
    tf, keras = map(importlib.import_module, ("tensorflow", "keras"))
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    root.mkdir(parents=True, exist_ok=True)
    (root / "built_ins.json").write_text(json.dumps(built_ins(keras)))
    for key in missing(root):
        (root / key).mkdir(exist_ok=True)
        try:
            export(tf, keras, key, root / key)
        except Exception:  # noqa: BLE001 - this model's test shows it, and the others go on
            (root / key / "failure.txt").write_text(traceback.format_exc(), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
