"""Where torch-scatter's sum over sorted edges beats the native one on a CPU."""

import torch
from torch.utils.benchmark import Timer
from torch_scatter import segment_coo

NATIVE = "rows.new_zeros(size, rows.shape[1]).index_add(0, index, rows)"
SORTED = "bool((index[1:] >= index[:-1]).all()) and segment_coo(rows, index, dim_size=size)"

if __name__ == "__main__":
    print("edges  channels  native time over torch-scatter's, its test for order included")
    for edges in (2_000, 20_000, 1_000_000):
        index = torch.randint(edges // 4, (edges,)).sort().values
        for channels in (2, 4, 8, 16, 64):
            scope = {"rows": torch.randn(edges, channels), "index": index, "size": edges // 4}
            native, theirs = (
                Timer(code, globals=scope | {"segment_coo": segment_coo}).blocked_autorange().median
                for code in (NATIVE, SORTED)
            )
            print(f"{edges:>7} {channels:>3} {native / theirs:6.2f}")
