"""Input signals, drawn anew for each channel of each node. Frequencies are cycles per unit of t."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from graphdyn.options import check_choice, check_count, check_positive

Signal = Callable[[Generator, np.ndarray, tuple[int, ...]], np.ndarray]
"""`(generator, t [T], shape) -> u [T, *shape]`, with t counted from the start of the run."""


@dataclass(frozen=True)
class Steps:
    """A new level, uniform within ± `amplitude`, after every `hold` units of time."""

    amplitude: float = 1.0
    hold: float = 1.0

    def __post_init__(self) -> None:
        check_positive("hold", self.hold)

    def __call__(self, generator: Generator, t: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        # The nudge keeps a stamp such as 0.3 / 0.1 = 2.9999… from switching one sample late.
        levels, level = np.unique(np.floor(t / self.hold + 1e-9), return_inverse=True)
        return self.amplitude * generator.uniform(-1, 1, (len(levels), *shape))[level]


@dataclass(frozen=True)
class Chirp:
    """A sine of random phase whose frequency moves linearly from `low` to `high` over the run."""

    amplitude: float = 1.0
    low: float = 0.05
    high: float = 1.0

    def __call__(self, generator: Generator, t: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        cycles = t * (self.low + (self.high - self.low) * t / (2 * (t[-1] or 1.0)))
        return self.amplitude * np.sin(2 * np.pi * np.add.outer(cycles, generator.random(shape)))


@dataclass(frozen=True)
class Multisine:
    """Evenly spaced tones from `low` to `high` with random phases, as strong as one full sine."""

    amplitude: float = 1.0
    low: float = 0.05
    high: float = 1.0
    tones: int = 8

    def __post_init__(self) -> None:
        check_count("tones", self.tones)

    def __call__(self, generator: Generator, t: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        total = np.zeros((len(t), *shape))
        for frequency in np.linspace(self.low, self.high, self.tones):
            total += np.sin(2 * np.pi * np.add.outer(frequency * t, generator.random(shape)))
        return self.amplitude * total / np.sqrt(self.tones)


@dataclass(frozen=True)
class Random:
    """An independent value at every sample, uniform within ± `amplitude`."""

    amplitude: float = 1.0

    def __call__(self, generator: Generator, t: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return self.amplitude * generator.uniform(-1, 1, (len(t), *shape))


SIGNALS: dict[str, Callable[[], Signal]] = {
    "steps": Steps,
    "chirp": Chirp,
    "multisine": Multisine,
    "random": Random,
}


def as_signal(choice: str | Signal) -> Signal:
    if callable(choice):
        return choice
    check_choice("input signal", choice, SIGNALS)
    return SIGNALS[choice]()
