import numpy as np

from op_cases import case, floats, uniform

X, G = floats(6, 3), floats(6, 3)
for levels in ({}, {"num_bits": 3, "narrow_range": True}):
    case("FakeQuantWithMinMaxArgs", inputs=X, min=-0.7, max=1.1, **levels)
    case("FakeQuantWithMinMaxArgsGradient", gradients=G, inputs=X, min=0.2, max=1.1, **levels)
    for op, shape in (("FakeQuantWithMinMaxVars", ()), ("FakeQuantWithMinMaxVarsPerChannel", (3,))):
        limits = {"min": np.asarray(-uniform(*shape)), "max": uniform(*shape)}
        case(op, inputs=X, **limits, **levels)
        case(f"{op}Gradient", gradients=G, inputs=X, **limits, **levels)
case("FakeQuantWithMinMaxVars", inputs=X, min=0.0, max=0.0)
