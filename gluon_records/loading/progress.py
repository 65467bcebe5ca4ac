"""Which epoch a loader is in, when several loops over it may be open at once."""

from __future__ import annotations

from typing import NamedTuple

from ..base.types import whole_number
from .order import Order, SamplerOrder
from .replay import Draws


class Loop:
    """Stands for one iterator."""

    batches = 0  # that it has delivered
    draws: Draws | None = None  # how the user's sampler began its epoch

    def __init__(self, epoch: int, move: int) -> None:
        self.epoch, self.move = epoch, move
        self.open = True  # until it ends or is dropped


class _Preview(NamedTuple):
    """The first loop after a state was loaded, and what `Progress` held when that began."""

    loop: Loop
    position: int | None
    finished: tuple[int, int] | None


class Progress:
    """Follows the loop that last delivered a batch, so that a preview spoils no checkpoint.

    A position counts an epoch's samples over all ranks, and is None at its start.
    """

    is_told_epochs = False  # by a trainer, or by set_epoch
    overruled: Loop | None = None  # started before it was told its epoch, and has to start again
    _finished: tuple[int, int] | None = None  # the epoch before, if a state was taken at its end
    _awaits_preview = False  # no loop has started since a state was loaded
    _preview: _Preview | None = None  # until that loop proves to be more than a preview

    def __init__(self) -> None:
        self.epoch = 0
        self.position: int | None = None
        self.checkpoint: tuple[int, int | None] = (0, None)
        self.loop: Loop | None = None  # None between epochs
        self._delivering: Loop | None = None
        self._highest = -1  # of the epochs that were started
        self._moves = 0

    @property
    def next_epoch(self) -> int:
        """A loop that starts inside another gets a shuffle that no loop has had."""
        if self._preview:
            return self._preview.loop.epoch
        return self.epoch if self.loop is None else self._highest + 1

    @property
    def checkpoint_draws(self) -> Draws | None:
        """Those of the loop that the checkpoint follows."""
        loop = self._delivering
        return loop.draws if loop and loop.epoch == self.checkpoint[0] else None

    @property
    def may_be_preview(self) -> bool:
        return self._preview is not None

    @property
    def is_inside_epoch(self) -> bool:
        """Whether a loop is open, or the next one goes on with an epoch that has begun."""
        return bool(self.loop.open if self.loop and not self._preview else self.position)

    @property
    def stamp(self) -> tuple[int, int]:
        """Differs once an epoch has ended or been chosen."""
        return self._moves, self.epoch

    def move_to(self, epoch: int, position: int | None = None) -> None:
        """A loop that is already open stops advancing the position."""
        self._moves, self._highest = self._moves + 1, -1
        self.overruled = self._finished = self._preview = None
        self._follow(None, epoch, position)

    def resume(self, epoch: int, position: int, *, is_finished: bool) -> None:
        """Go to a loaded place. The next loop uses it up only if it ends or takes a second batch.

        After a finished epoch that is the next one, unless a trainer says that it is still in it.
        """
        loop = self.loop or self.overruled
        if is_finished:
            self.move_to(epoch + 1)
            self._finished = epoch, position
        else:
            self.move_to(epoch, position)
        self._awaits_preview = True
        self.overruled = None if loop is None or loop.batches else loop

    def undo_preview(self) -> None:
        """Go back to the loaded place, if all that has happened since is a preview."""
        if self._preview:
            loop, position, self._finished = self._preview
            self._preview = None
            self._follow(None, loop.epoch, position)

    def set_epoch(self, epoch: int) -> None:
        """Keeps a loaded place in that epoch. Lightning starts a loop first, and then tells it."""
        loop = self.loop or self.overruled
        if self._preview and self._preview.loop.batches:
            self.undo_preview()
            loop = None
        elif self._preview:  # it starts again, and is still the first
            self._awaits_preview = True
        position, finished = None, self._finished
        if loop and loop.batches:
            loop = None
        elif finished and finished[0] == epoch:
            position = finished[1]
        elif epoch == self.epoch:
            position = self.position
        self.move_to(epoch, position)
        self.is_told_epochs, self.overruled = True, loop

    def start(self) -> Loop:
        self.overruled = None
        if self.loop is not None:
            self.epoch, self.position = self.next_epoch, None
        self._highest = max(self._highest, self.epoch)
        self.loop = Loop(self.epoch, self._moves)
        if self._awaits_preview:
            self._preview = _Preview(self.loop, self.position, self._finished)
            self._awaits_preview = False
        if not (self._delivering and self._delivering.open):
            self.checkpoint = self.epoch, self.position
        return self.loop

    def delivered(self, loop: Loop, position: int | None) -> None:
        loop.batches += 1
        if self._preview and loop.batches > 1:
            self._rule_out_preview(loop)
        if loop.move == self._moves:
            self._finished = None
            self._follow(loop, loop.epoch, position)

    def finish(self, loop: Loop) -> bool:
        """Whether that ends the loader's epoch. It does not while a later batch's loop goes on."""
        overtaken = self.loop is not None and self.loop is not loop and self.loop.open
        ends = loop.open and loop.move == self._moves and not overtaken
        loop.open = False
        self._rule_out_preview(loop)
        if ends:
            self._finished = None
            self._follow(None, loop.epoch + 1, None)
        return ends

    def _rule_out_preview(self, loop: Loop) -> None:
        if self._preview and self._preview.loop is loop:
            self._preview = None

    def _follow(self, loop: Loop | None, epoch: int, position: int | None) -> None:
        self.loop = self._delivering = loop
        self.epoch, self.position = self.checkpoint = epoch, position


def tell_epoch(progress: Progress, order: Order, epoch: int, sampler_epoch: int) -> None:
    progress.set_epoch(whole_number("epoch", epoch, 0))
    if isinstance(order, SamplerOrder):
        order.set_epoch(int(sampler_epoch))
