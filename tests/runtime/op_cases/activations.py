import numpy as np

from op_cases import case, floats, ints, uniform

_KINKS = np.float32([-2, -0.5, 0, 0.5, 6, 7])
case("Relu Relu6 Softplus Softsign LeakyRelu Elu Selu", features=_KINKS)
case(
    "ReluGrad Relu6Grad SoftplusGrad SoftsignGrad LeakyReluGrad",
    gradients=floats(6),
    features=_KINKS,
)
case("EluGrad SeluGrad", gradients=floats(6), outputs=_KINKS)
case("Softmax LogSoftmax", logits=floats(2, 3))
case("L2Loss", t=floats(2, 3))
case("BiasAdd BiasAddV1", value=floats(2, 3), bias=floats(3))
case("BiasAdd", value=floats(2, 3, 1, 4), bias=floats(3), data_format="NCHW")
case("BiasAddGrad", out_backprop=floats(2, 3, 4))
case("BiasAddGrad", out_backprop=floats(2, 3, 4, 2), data_format="NCHW")
case("SoftmaxCrossEntropyWithLogits", features=floats(2, 3), labels=uniform(2, 3))
case("SparseSoftmaxCrossEntropyWithLogits", features=floats(2, 3), labels=ints(2, high=3))
