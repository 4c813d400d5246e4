"""Time as further copies of the graph, since a layer only ever sees rows `[N, F]`."""

import torch
from torch import Tensor
from torch_geometric.data import Data


def fold(series: Tensor) -> Tensor:
    """[N, T, ...] as [T·N, ...]: each sample becomes a copy of the graph."""
    return series.transpose(0, 1).flatten(0, 1)


def unfold(rows: Tensor, nodes: int) -> Tensor:
    """The inverse of `fold`."""
    return rows.unflatten(0, (-1, nodes)).transpose(0, 1)


def repeated(state: Data, count: int) -> Data:
    """The disjoint union of `count` copies of a state's surroundings, in the order of `fold`."""
    if count == 1:
        return state
    copy = torch.arange(count, device=state.batch.device)[:, None]
    rows = {key: value for key, value in state if key not in ("edge_index", "batch")}
    return Data(
        edge_index=(state.edge_index[:, None] + copy * len(state.batch)).flatten(1),
        batch=(state.batch + copy * (state.batch.max() + 1)).flatten(),
        **{key: value.repeat(count, 1) for key, value in rows.items()},
    )
