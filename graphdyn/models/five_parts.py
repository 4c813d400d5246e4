"""The formula that every family shares.

    z = encoder(x[, u])    s = feature(z, u)    r = processor(s, u)
    z' = composer(z, r)    x = decoder(z)

The stepping rule alone decides whether z' is a rate or the next state. Each part gets rows
`[N, C]` and the `state` around them: a `Data` with inputs, parameters and edges. All values
here are scaled.
"""

from torch import Tensor, nn
from torch_geometric.data import Data


class FiveParts(nn.Module):
    """With `projected`, the dynamics sees encoder(decoder(z), u) in place of z."""

    def __init__(
        self,
        encoder: nn.Module,
        feature: nn.Module,
        processor: nn.Module,
        composer: nn.Module,
        decoder: nn.Module,
        projected: bool = False,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.feature = feature
        self.processor = processor
        self.composer = composer
        self.decoder = decoder
        self.projected = projected

    def forward(self, z: Tensor, state: Data) -> Tensor:
        """z' from z."""
        if self.projected:
            z = self.encoder(self.decoder(z, state), state)
        s = self.feature(z, state)
        r = self.processor(s, state)
        return self.composer(z, r, state)
