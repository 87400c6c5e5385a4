from op_cases import case, floats, uniform

_START = floats(3, 2)


def optimizing(*slots, **arguments):
    def program(tf, op):
        variables = {name: tf.Variable(abs(_START)) for name in ("var", *slots)}
        op(**{name: each.handle for name, each in variables.items()}, **arguments)
        return [each.read_value() for each in variables.values()]

    return program


case("ResourceApplyGradientDescent", optimizing(alpha=0.1, delta=floats(3, 2)))
for _nesterov in (False, True):
    _step = {"lr": 0.1, "grad": floats(3, 2), "use_nesterov": _nesterov}
    case(
        "ResourceApplyMomentum ResourceApplyKerasMomentum",
        optimizing("accum", momentum=0.9, **_step),
    )
    _betas = {"beta1": 0.9, "beta2": 0.99, "beta1_power": uniform(), "beta2_power": uniform()}
    case("ResourceApplyAdam", optimizing("m", "v", epsilon=1e-7, **_betas, **_step))
_ROWS = {"grad": floats(2, 2), "indices": [2, 0]}
for _kind, _gradient in (("", {"grad": floats(3, 2)}), ("Sparse", _ROWS)):
    _step = {"lr": 0.1, "epsilon": 0.1, **_gradient}
    case(f"Resource{_kind}ApplyAdagradV2", optimizing("accum", **_step))
    case(f"Resource{_kind}ApplyRMSProp", optimizing("ms", "mom", rho=0.9, momentum=0.5, **_step))
case(
    "ResourceSparseApplyMomentum ResourceSparseApplyKerasMomentum",
    optimizing("accum", lr=0.1, momentum=0.9, **_ROWS),
)
