"""Batches of windows cut from many runs, by indexing alone: nothing is collated per batch."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from graphdyn.data.trajectory import EDGE_FIELDS, NODE_SERIES, Trajectory, has_time_axis


class Windows:
    """Holds runs end to end, unpadded, and cuts windows that never leave their run.

    The runs are those that a model has prepared: each is a batch of one with an `observed` mask.
    """

    def __init__(self, runs: Sequence[Trajectory]) -> None:
        device = runs[0].x.device
        self.lengths = torch.tensor([run.num_samples for run in runs], device=device)
        self.nodes = torch.tensor([len(run.x) for run in runs], device=device)
        self.edges = torch.tensor([run.edge_index.shape[1] for run in runs], device=device)
        self.mean_nodes = float((self.nodes * self.lengths).sum() / self.lengths.sum())
        self.longest = int(self.lengths.max())
        self.t = torch.cat([run.t.flatten() for run in runs])
        self.edge_index = torch.cat([run.edge_index for run in runs], dim=1)
        self.series: dict[str, Tensor] = {}
        self.constants: dict[str, Tensor] = {}
        for key in (*NODE_SERIES, *EDGE_FIELDS, "node_attr", "params"):
            if key not in runs[0]:
                continue
            if has_time_axis(key, runs[0][key]):
                self.series[key] = torch.cat([run[key].flatten(0, 1) for run in runs])
            else:
                self.constants[key] = torch.cat([run[key] for run in runs])
        self._first_sample = _offsets(self.lengths)
        self._first_node, self._first_edge = _offsets(self.nodes), _offsets(self.edges)
        self._first_node_sample = _offsets(self.nodes * self.lengths)
        self._first_edge_sample = _offsets(self.edges * self.lengths)

    def count(self, length: int) -> int:
        """How many different windows of `length` samples there are."""
        return int(self._starts(length).sum())

    def draw(self, count: int, length: int, generator: torch.Generator | None = None) -> Trajectory:
        """`count` windows, spread at random over all runs."""
        jitter = torch.rand(count, generator=generator, dtype=torch.float64)
        return self._at((torch.arange(count) + jitter) / count, length)

    def spread(self, count: int, length: int) -> Trajectory:
        """At most `count` windows, spread evenly over all runs."""
        count = min(count, self.count(length))
        return self._at(torch.arange(count, dtype=torch.float64) / count, length)

    def sweep(self, length: int, stride: int, rows: int) -> Iterator[Trajectory]:
        """A window at every `stride`-th sample of each run, in batches of about `rows` states."""
        run, rank, _ = _members((self._starts(length) - 1) // stride + 1)
        count = max(int(rows / self.mean_nodes / length), 1)
        for runs, ranks in zip(run.split(count), rank.split(count), strict=True):
            yield self.cut(runs, ranks * stride, length)

    def _starts(self, length: int) -> Tensor:
        return (self.lengths - length).clamp(min=0) + 1

    def _at(self, fractions: Tensor, length: int) -> Trajectory:
        # A sample near an end of its run lies in few windows, and the start of a decaying run
        # holds its largest states. The first and last window count several times to make up.
        starts = self._starts(length)
        extra = (self.lengths.clamp(max=length) - 1) // 2
        weights = starts + 2 * extra
        ends = weights.cumsum(0)
        place = (fractions.to(ends.device) * ends[-1]).long().clamp(max=ends[-1] - 1)
        run = torch.searchsorted(ends, place, right=True)
        start = place - (ends - weights + extra)[run]
        return self.cut(run, start.clamp(min=0).minimum(starts[run] - 1), length)

    def cut(self, run: Tensor, start: Tensor, length: int) -> Trajectory:
        """The windows of `length` samples from `start [B]` in `run [B]`, as one batch.

        Past the end of its run a window repeats the last sample, unobserved.
        """
        lengths = self.lengths[run]
        wanted = start[:, None] + torch.arange(min(length, self.longest), device=run.device)
        sample = wanted.minimum(lengths[:, None] - 1)
        batch, node, first_node = _members(self.nodes[run])
        edge_batch, edge, _ = _members(self.edges[run])
        edge_row = self._first_edge[run[edge_batch]] + edge
        fields = {
            "t": self.t[self._first_sample[run, None] + sample],
            "batch": batch,
            "edge_index": self.edge_index[:, edge_row] + first_node[edge_batch],
        }
        for key, values in self.series.items():
            first, window, member = (
                (self._first_edge_sample, edge_batch, edge)
                if key in EDGE_FIELDS
                else (self._first_node_sample, batch, node)
            )
            rows = (first[run][window] + member * lengths[window])[:, None] + sample[window]
            fields[key] = values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        for key, values in self.constants.items():
            if key == "node_attr":
                fields[key] = values[self._first_node[run[batch]] + node]
            else:
                fields[key] = values[run if key == "params" else edge_row]
        fields["observed"] &= (wanted == sample)[batch, :, None]
        return Trajectory(**fields)


def delays(series: Tensor, length: int) -> Tensor:
    """[N, T − length + 1, length · F] each stretch of `series [N, T, F]`, oldest sample first."""
    return series.unfold(1, length, 1).transpose(2, 3).flatten(2)


def _offsets(counts: Tensor) -> Tensor:
    return counts.cumsum(0) - counts


def _members(counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For groups of these sizes: each member's group and rank in it, and each group's offset."""
    group, offsets = torch.repeat_interleave(counts), _offsets(counts)
    return group, torch.arange(len(group), device=counts.device) - offsets[group], offsets
