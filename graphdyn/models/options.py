"""The options that model families share, and which of them go together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphdyn.errors import OptionError
from graphdyn.integrate import INTERPOLATIONS, Discrete, Solver, as_solver
from graphdyn.nn import LayerFactory
from graphdyn.nn.stock import LayerChoice, as_factory
from graphdyn.options import check_choice, check_count

LAYER_ROLES = ("encoder", "processor", "decoder")


@dataclass(frozen=True, kw_only=True)
class Options:
    """None leaves a choice to the data.

    Attributes:
        time: "continuous" or "discrete".
        autoencoder: "full" encodes x and u, "state" encodes x, and "none" means z = x.
        latent: the width of z on each node.
        history: how many leading samples the encoder reads. More than one recovers states that
            are not measured.
        hidden: the widths of the hidden layers in each default network.
        solver: "euler", "midpoint", "rk4" (the default), "dopri5", or a `Solver`.
        interpolation: what inputs do between samples: "hold", "linear" or "cubic".
        prediction: "free" steps in z. "projected" shows the dynamics encode(decode(z), u).
        encoder, processor, decoder: a callable `(in_channels, out_channels) -> Module`, or the
            name of a stock PyG layer.
    """

    time: str = "continuous"
    autoencoder: str | None = None
    latent: int | None = None
    history: int | None = None
    hidden: Sequence[int] = (64, 64)
    solver: str | Mapping[str, Any] | Solver | None = None
    interpolation: str = "hold"
    prediction: str | None = None
    encoder: LayerChoice | None = None
    processor: LayerChoice | None = None
    decoder: LayerChoice | None = None

    def __post_init__(self) -> None:
        check_choice("kind of time", self.time, ("continuous", "discrete"))
        check_choice("interpolation", self.interpolation, INTERPOLATIONS)
        if self.autoencoder is not None:
            check_choice("autoencoder", self.autoencoder, ("full", "state", "none"))
        if self.prediction is not None:
            check_choice("prediction", self.prediction, ("free", "projected"))
        for name in ("latent", "history"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        if isinstance(self.hidden, str) or not isinstance(self.hidden, Sequence):
            raise OptionError(f"hidden lists layer widths, such as [64, 64]; got {self.hidden!r}.")
        for width in self.hidden:
            check_count("Each width in hidden", width)
        for role in LAYER_ROLES:
            self.factory(role)
        self.stepping_rule()
        self._check_combination()

    def _check_combination(self) -> None:
        if self.time == "discrete" and (
            self.solver not in (None, "rk4") or self.interpolation != "hold"
        ):
            raise OptionError(
                "A discrete model jumps from sample to sample, so it has no solver and no "
                "interpolation. Drop those options, or use time='continuous'."
            )
        if self.autoencoder == "none" and (self.remembers or self.encoder or self.decoder):
            raise OptionError(
                "autoencoder='none' means z = x, which leaves no room for a history, an encoder "
                "or a decoder."
            )
        if self.prediction == "projected" and self.remembers:
            raise OptionError(
                "Projection would erase what the history put into z. Use prediction='free'."
            )

    @property
    def remembers(self) -> bool:
        return (self.history or 1) > 1

    @property
    def leaves_state_open(self) -> bool:
        """Whether the user has said nothing about what the state is."""
        chosen = ("autoencoder", "latent", "history", "prediction", *LAYER_ROLES)
        return all(getattr(self, name) is None for name in chosen)

    def factory(self, role: str) -> LayerFactory | None:
        choice = getattr(self, role)
        return None if choice is None else as_factory(role, choice)

    def stepping_rule(self) -> Solver:
        return Discrete() if self.time == "discrete" else as_solver(self.solver or "rk4")
