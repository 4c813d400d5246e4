"""Builds the learned parts that families share: default networks, users' layers, autoencoders."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

from graphdyn.data import Schema
from graphdyn.errors import OptionError
from graphdyn.models.options import Options
from graphdyn.models.parts import Identity
from graphdyn.nn import GraphBlock, Layer, build_layer

CONSTANTS = ("node_attr", "params")


@dataclass(frozen=True)
class Autoencoder:
    encoder: nn.Module
    decoder: nn.Module
    latent: int
    projected: bool


def network(
    options: Options,
    schema: Schema,
    role: str,
    channels: tuple[int, int],
    appended: Sequence[str] = (),
    coupled: bool = True,
) -> Layer:
    """The user's layer for this role, or a `GraphBlock`, reading the `appended` fields too."""
    in_channels, out_channels = channels[0] + schema.channels(*appended), channels[1]
    edge_channels = schema.channels("edge_attr")
    factory = options.factory(role)
    if factory is None:
        edge_dim = edge_channels if coupled and schema.has_edges else None
        module: nn.Module = GraphBlock(in_channels, out_channels, options.hidden, edge_dim)
    else:
        module = build_layer(factory, in_channels, out_channels, edge_channels)
    present = [key for key in appended if schema.channels(key)]
    return Layer(module, out_channels, present, edge_channels)


def autoencoder(options: Options, schema: Schema) -> Autoencoder:
    """The encoder and decoder that the options ask for; none unless something calls for one."""
    states, inputs = schema.channels("x"), schema.channels("u")
    kind = options.autoencoder or _implied_kind(options, states)
    if kind == "none":
        if options.latent not in (None, states):
            raise OptionError(
                f"autoencoder='none' means z = x, which has {states} channel(s), "
                f"not latent={options.latent}."
            )
        return Autoencoder(Identity(), Identity(), states, projected=False)
    reads_inputs = kind == "full" and inputs > 0
    latent = options.latent or 2 * states + 2
    history = options.history or 1
    # The order is that of `Model.histories`: x over the history, the steps between, then u.
    width = history * states + (history - 1) * (not schema.evenly_sampled)
    width += (history - 1) * inputs * reads_inputs
    appended = ("u", *CONSTANTS) if reads_inputs else CONSTANTS
    encoder = network(options, schema, "encoder", (width, latent), appended, options.remembers)
    decoder = network(options, schema, "decoder", (latent, states), coupled=False)
    if options.encoder is None and options.decoder is None and not options.remembers:
        # Training starts from an autoencoder that already gives x back.
        embedding = nn.init.orthogonal_(torch.empty(latent, states))
        gain = max(latent / states, 1.0) ** 0.5
        encoder.start_as(embedding * gain)
        decoder.start_as(embedding.T / gain)
    needs_projection = reads_inputs and not options.remembers
    if needs_projection and options.prediction == "free":
        raise OptionError(
            "An encoder that reads u needs prediction='projected', or new inputs never reach z. "
            "Drop the option, or use autoencoder='state'."
        )
    return Autoencoder(
        encoder, decoder, latent, needs_projection or options.prediction == "projected"
    )


def _implied_kind(options: Options, states: int) -> str:
    if options.remembers:
        return "full"
    asked = options.encoder or options.decoder or options.latent not in (None, states)
    return "state" if asked else "none"
