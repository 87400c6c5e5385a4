import numpy as np

from op_cases import case, floats, ints, uniform

X, VOLUME = floats(2, 7, 6, 4), floats(2, 4, 5, 4, 2)
ONES, TWOS, TWOS_3D = [1, 1, 1, 1], [1, 2, 2, 1], [1, 2, 2, 2, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 1, 1, 0, 0]}


def convolution(op, x, filters, result, version="", **settings):
    g, sizes = floats(*result), np.int32(x.shape)
    case(op, input=x, filter=filters, **settings)
    case(
        f"{op}BackpropInput{version}", input_sizes=sizes, filter=filters, out_backprop=g, **settings
    )
    sizes = np.int32(filters.shape)
    case(f"{op}BackpropFilter{version}", input=x, filter_sizes=sizes, out_backprop=g, **settings)


for op, depth in (("Conv2D", 2), ("DepthwiseConv2dNative", 8)):
    convolution(op, X, floats(3, 2, 4, 2), (2, 4, 3, depth), strides=TWOS, padding="SAME")
    convolution(op, X, floats(3, 2, 4, 2), (2, 6, 7, depth), strides=ONES, **EXPLICIT)
convolution(
    "Conv3D", VOLUME, floats(2, 3, 2, 2, 3), (2, 2, 2, 2, 3), "V2", strides=TWOS_3D, padding="VALID"
)
case("Conv2D", input=X, filter=floats(2, 2, 2, 6), strides=ONES, padding="SAME", dilations=TWOS)

_DILATION = {"input": X, "filter": floats(2, 3, 4), "strides": ONES, "rates": TWOS}
case("Dilation2D", padding="VALID", **_DILATION)
case("Dilation2D", padding="SAME", **_DILATION)
case(
    "Dilation2DBackpropInput Dilation2DBackpropFilter",
    out_backprop=floats(*X.shape),
    padding="SAME",
    **_DILATION,
)

for x, suffix, pooled, strides in (
    (X, "", (2, 4, 3, 4), TWOS),
    (VOLUME, "3D", (2, 2, 3, 2, 2), TWOS_3D),
):
    window, g = {"ksize": strides, "strides": strides, "padding": "SAME"}, floats(*pooled)
    case(f"MaxPool{suffix}", input=x, **window)
    case(f"AvgPool{suffix}", **{"input" if suffix else "value": x}, **window)
    case(f"AvgPool{suffix}Grad", orig_input_shape=np.int32(x.shape), grad=g, **window)
    for name, upstream in (("Grad", g), ("GradGrad", floats(*x.shape))):
        for op in [f"MaxPool3D{name}"] if suffix else [f"MaxPool{name}", f"MaxPool{name}V2"]:
            case(
                op,
                lambda tf, op, x=x, g=upstream, window=window: op(
                    orig_input=x, orig_output=tf.nn.max_pool(x, 2, 2, "SAME"), grad=g, **window
                ),
            )
WINDOW = {"ksize": [1, 3, 2, 1], "strides": TWOS}
case("MaxPool", input=X, **WINDOW, **EXPLICIT)
case("MaxPoolV2 MaxPoolWithArgmax", input=X, padding="VALID", **WINDOW)
case("MaxPoolWithArgmax", input=X, padding="SAME", include_batch_in_index=True, **WINDOW)
case(
    "MaxPoolGradWithArgmax",
    input=X,
    grad=floats(2, 3, 3, 4),
    argmax=ints(2, 3, 3, 4, high=7 * 6 * 4, dtype=np.int64),
    padding="VALID",
    **WINDOW,
)

for data_format, channels in (("NHWC", 4), ("NCHW", 7)):
    scale, offset, mean, variance = (uniform(channels) for _ in range(4))
    for is_training, factor in ((False, 1.0), (True, 1.0), (True, 0.25)):
        mode = {"x": X, "scale": scale, "data_format": data_format, "is_training": is_training}
        given = {"offset": offset, "mean": mean, "variance": variance, **mode}
        # TensorFlow leaves the reserved results of inference unset.
        case(
            "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
            lambda tf, op, given=given, factor=factor: op(**given, exponential_avg_factor=factor)[
                : 5 if given["is_training"] else 3
            ],
        )
        if data_format == "NHWC" and factor == 1:
            saved = {"y_backprop": X[::-1], "reserve_space_1": mean, "reserve_space_2": variance}
            case("FusedBatchNormGrad FusedBatchNormGradV2", **saved, **mode)
            case("FusedBatchNormGradV3", reserve_space_3=floats(), **saved, **mode)
case("FusedBatchNorm", x=X, scale=floats(4), offset=floats(4), mean=floats(0), variance=floats(0))

_LRN = {"depth_radius": 1, "bias": 2.0, "alpha": 0.3, "beta": 0.75}
case("LRN", input=X)
case("LRN", input=X, **_LRN)
case(
    "LRNGrad",
    lambda tf, op: op(
        input_grads=X[::-1], input_image=X, output_image=tf.nn.lrn(X, **_LRN), **_LRN
    ),
)

case("SpaceToDepth DepthToSpace", input=floats(2, 4, 6, 8), block_size=2)
case("SpaceToBatchND", input=X, block_shape=np.int32([3, 2]), paddings=np.int32([[2, 0], [1, 1]]))
case("SpaceToBatchND", input=X, block_shape=[2], paddings=[[0, 1]])
case("BatchToSpaceND", input=floats(12, 2, 3), block_shape=[3, 2], crops=np.int32([[2, 0], [1, 1]]))
case("SpaceToBatch", input=X, paddings=[[1, 0], [0, 0]], block_size=2)
case("BatchToSpace", input=floats(4, 2, 3, 2), crops=[[1, 0], [0, 2]], block_size=2)
for padding in ("SAME", "VALID"):
    case(
        "ExtractImagePatches",
        images=X,
        ksizes=[1, 3, 2, 1],
        strides=TWOS,
        rates=TWOS,
        padding=padding,
    )
    case("ExtractVolumePatches", input=VOLUME, ksizes=TWOS_3D, strides=TWOS_3D, padding=padding)
