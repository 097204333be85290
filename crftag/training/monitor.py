"""How training tells of its progress."""

from collections.abc import Callable
from typing import Any


class Monitor:
    """This one is silent; override what should be shown or kept."""

    def note(self, message: str) -> None:
        pass

    def progress(self, share: float) -> None:
        """This much of the current epoch is done."""

    def epoch(self, record: dict[str, Any]) -> None:
        """An epoch has ended: its number, objective, weights, seconds since the start, and any dev score."""

    def checkpoint(self, best_so_far: Callable[[], bytes]) -> None:
        """Offered after each epoch. Packing a model takes time, so it is made only if asked for."""

    def interrupted(self, best_so_far: Callable[[], bytes]) -> None:
        """Training is ending with a KeyboardInterrupt."""
