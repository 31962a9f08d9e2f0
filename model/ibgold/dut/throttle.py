"""Random gaps and back-pressure on a stream."""

from abc import ABC, abstractmethod


class Throttled(ABC):
    """A source that can pause at random, or a sink that can stall."""

    @abstractmethod
    def throttle(self, probability: float) -> None:
        """Pause or stall on each clock with this probability."""

    @abstractmethod
    def seed(self, n: int) -> None:
        """Restart the generator of pauses or stalls. The same `n` gives the same sequence."""

    def hinder(self, chance: float) -> None:
        """Another name for `throttle`."""
        self.throttle(chance)
