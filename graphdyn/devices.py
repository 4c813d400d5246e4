"""Checks a device's name before any work is done."""

import torch

from graphdyn.errors import OptionError


def available_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    # Time stamps are float64, which other accelerators lack.
    if device is None or device.type not in ("cpu", "cuda"):
        raise OptionError(f"The device is 'cpu', 'cuda' or 'cuda:N', not {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise OptionError(f"There is no {device}: torch sees {torch.cuda.device_count()} GPU(s).")
    return device
