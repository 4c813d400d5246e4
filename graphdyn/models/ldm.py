"""The latent dynamics model."""

from graphdyn.data import Schema
from graphdyn.models.autoencoders import autoencoder
from graphdyn.models.five_parts import FiveParts
from graphdyn.models.model import Model
from graphdyn.models.networks import CONSTANTS, network
from graphdyn.models.parts import Direct, Identity, Skip


class LDM(Model):
    """A network gives the rate of the latent state, or its change over one step.

    It takes the keyword arguments of `Options`. With none, it learns the dynamics of x itself
    where x is the whole state, and `fit` gives it a history encoder where it is not.
    """

    def choose_parts(self, schema: Schema) -> FiveParts:
        options = self.options
        coder = autoencoder(options, schema, self.chain)
        channels = (coder.latent, coder.latent)
        return FiveParts(
            encoder=coder.encoder,
            feature=Identity(),
            processor=network(options, schema, "processor", channels, ("u", *CONSTANTS)),
            composer=Skip(schema.scaled_step) if options.time == "discrete" else Direct(),
            decoder=coder.decoder,
            projected=coder.projected,
        )
