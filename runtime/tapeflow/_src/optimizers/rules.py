"""The update rules."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import error
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.optimizers.base import Gradient, LearningRate, Optimizer
from tapeflow._src.values.indexed_slices import IndexedSlices, with_values
from tapeflow._src.values.variable import Variable


@export("optimizers.SGD")
class SGD(Optimizer):
    """Gradient descent. Without momentum or decay, a sparse gradient touches only its rows."""

    def __init__(
        self,
        learning_rate: LearningRate = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
    ) -> None:
        if not 0 <= momentum <= 1:
            raise error(ValueError, f"momentum must be in [0, 1], not {momentum}")
        super().__init__(
            learning_rate,
            weight_decay,
            clipnorm,
            clipvalue,
            global_clipnorm,
            use_ema,
            ema_momentum,
            ema_overwrite_frequency,
            loss_scale_factor,
            gradient_accumulation_steps,
            name,
        )
        self.momentum, self.nesterov = momentum, nesterov

    def _slot_names(self) -> list[str]:
        return ["momentum"] if self.momentum else []

    def _update(
        self, variable: Variable, weights: Variable, gradient: Gradient, rate: Tensor
    ) -> None:
        if self.momentum:
            descent, velocity = rate * gradient, self._slots.get(variable, "momentum")
            velocity.assign(velocity * self.momentum - descent)
            weights.assign_add(velocity * self.momentum - descent if self.nesterov else velocity)
        elif isinstance(gradient, IndexedSlices):
            weights.scatter_sub(with_values(gradient, gradient.values * rate))
        else:
            weights.assign_sub(gradient * rate)


@export("optimizers.Adam")
class Adam(Optimizer):
    """Adam. Its moments decay in every row, so a sparse gradient costs as much as a dense one."""

    def __init__(
        self,
        learning_rate: LearningRate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
    ) -> None:
        if not (0 <= beta_1 < 1 and 0 <= beta_2 < 1):
            raise error(
                ValueError, f"beta_1 and beta_2 must be in [0, 1), not {beta_1} and {beta_2}"
            )
        super().__init__(
            learning_rate,
            weight_decay,
            clipnorm,
            clipvalue,
            global_clipnorm,
            use_ema,
            ema_momentum,
            ema_overwrite_frequency,
            loss_scale_factor,
            gradient_accumulation_steps,
            name,
        )
        self.beta_1, self.beta_2, self.epsilon, self.amsgrad = beta_1, beta_2, epsilon, amsgrad

    def _slot_names(self) -> list[str]:
        return ["momentum", "velocity", *(["velocity_peak"] if self.amsgrad else [])]

    def _correction(self, step: Tensor) -> Tensor:
        """Undoes the bias of moments that start at zero."""
        steps = p.cast(step, dtypes.float64)
        return p.sqrt(1 - p.pow(self.beta_2, steps)) / (1 - p.pow(self.beta_1, steps))

    def _update(
        self, variable: Variable, weights: Variable, gradient: Gradient, rate: Tensor
    ) -> None:
        dense = to_tensor(gradient)
        mean, power = self._slots.get(variable, "momentum"), self._slots.get(variable, "velocity")
        mean.assign_add((dense - mean) * (1 - self.beta_1))
        energy = dense * conjugate(dense) if dense.dtype.is_complex else p.square(dense)
        power.assign_add((energy - power) * (1 - self.beta_2))
        if self.amsgrad:
            peak = self._slots.get(variable, "velocity_peak")
            power = peak.assign(p.maximum(peak, power))
        weights.assign_sub(mean * rate / (p.sqrt(power) + self.epsilon))


@export("optimizers.AdamW")
class AdamW(Adam):
    """Adam with weight decay that is apart from the gradient."""

    def __init__(
        self,
        learning_rate: LearningRate = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
    ) -> None:
        if weight_decay is None:
            raise error(ValueError, "AdamW needs a weight_decay; use Adam for none")
        super().__init__(
            learning_rate,
            beta_1,
            beta_2,
            epsilon,
            amsgrad,
            weight_decay,
            clipnorm,
            clipvalue,
            global_clipnorm,
            use_ema,
            ema_momentum,
            ema_overwrite_frequency,
            loss_scale_factor,
            gradient_accumulation_steps,
            name,
        )
