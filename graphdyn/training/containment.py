"""A prior for short records: beyond the data, the latent state is led back and not away."""

import torch
from torch import Tensor

from graphdyn.models import Model
from graphdyn.training.objective import Encoded

_PROBES_PER_NODE = 4
_REACH = 3.0


def outward_flow(model: Model, encoded: Encoded) -> Tensor:
    """The mean rate of growth at random states one to three times as far out as any in the data.

    Distance is measured in the covariance of z, in which a stable linear system never grows.
    """
    states = encoded.timeline.states(0, _PROBES_PER_NODE)
    with torch.no_grad():
        seen = encoded.z[encoded.known[..., 0]].double()
        if len(seen) < 2:
            return encoded.z.new_zeros(())
        centre, covariance = seen.mean(dim=0), torch.atleast_2d(torch.cov(seen.T))
        floor = 1e-3 * covariance.diagonal().mean() + 1e-12
        shape, _ = torch.linalg.cholesky_ex(covariance + floor * torch.eye(len(centre)).to(seen))
        whiten = torch.linalg.inv_ex(shape).inverse.T
        direction = torch.nn.functional.normalize(
            seen.new_empty(len(states.batch), len(centre)).normal_()
        )
        edge = ((seen - centre) @ whiten).norm(dim=1).max().clamp(min=1)
        radius = edge * seen.new_empty(len(direction), 1).uniform_(1, _REACH)
        probes = (centre + radius * direction @ shape.T).to(encoded.z.dtype)
    # The difference takes out the push of the inputs, which may well point outward.
    middle = centre.to(probes).expand_as(probes)
    rate = model.parts(probes, states) - model.parts(middle, states)
    if model.options.time == "discrete":
        rate = (rate - probes + middle) / model.schema.scaled_step
    growth = (rate.double() @ whiten * direction).sum(dim=1, keepdim=True) / radius
    return growth.relu().mean().to(rate.dtype)
