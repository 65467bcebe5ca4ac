"""The DataLoader."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Callable, ClassVar, TypeVar

from ..base.cores import default_workers
from ..base.frameworks import NUMPY, Framework
from ..base.resources import out_of_memory
from ..base.types import whole_number
from ..datasets.dataset import Dataset, pipeline_of, revision_of
from ..engine.batch import Batch
from ..engine.pipeline import Pipeline
from ..engine.route import Route
from ..errors import RecordError
from ..transforms.mixup import Mixup
from . import state
from .batch_transform import transformed
from .delivery import decoded_at, deliver
from .marks import with_lasting_marks
from .order import SamplerOrder, choose_order
from .prefetcher import Prefetcher
from .progress import Loop, Progress, tell_epoch
from .settings import Settings
from .skips import Skips
from .stats import Meter, Stats

_Self = TypeVar("_Self", bound="DataLoader")


class DataLoader(Settings):
    """Load a dataset in batches. Each `iter()` starts the next epoch.

    A batch is a list such as `[data, label]`. Its `.indices` are the dataset positions in it, and
    the last `.pad` of them are filler. It is yours for as long as you keep it or any view of it.

    One `seed` gives the same batches at any number of workers, and new ones in each epoch. The
    global generators that your own code draws from are seeded too, except with `thread_pool=True`.

    Each argument is an attribute too. Assigning to one takes effect with the next epoch, except
    for those from `dataset` to `batch_sampler` and for `shard`, where it is an error.

    Args:
        dataset: One of ours, or any object with `__len__` and `__getitem__`.
        batch_size: The number of samples in a batch, for one rank.
        shuffle: Take the samples in a new random order in each epoch.
        sampler: One of `gluon_records.samplers`, or any iterable of dataset positions. It decides
            the order in place of `shuffle`.
        last_batch: What becomes of a short last batch. "keep", the default, delivers it, "discard"
            drops it, "rollover" moves it to the next epoch, and "pad" fills it up.
        batch_sampler: An iterable of lists of positions, in place of the four arguments above.
        batchify_fn: Makes a batch from a list of samples. By default they are stacked.
        num_workers: The number of threads or processes; 0 loads in the calling thread. By default
            it is the usable cores for our datasets, and 0 for any other.
        pin_memory: Copy each batch to the framework's pinned memory, for faster transfers.
        pin_device_id: The GPU that MXNet pins the memory for.
        prefetch: How many batches to make ahead. By default 1 to 8 on threads, and on processes
            2 more than `num_workers`.
        thread_pool: Use threads if true, and processes if false. By default, threads if all steps
            are built in, and processes if any of your own Python runs.
        timeout: The seconds to wait for a batch from the workers, or None for no limit.
        auto_reload: Start on the first batches now, and on each epoch's as the one before ends.
        seed: Decides the order and the random steps. By default it is 0 with `shard`. Otherwise it
            is drawn from PyTorch's generator in PyTorch, and from `numpy.random` elsewhere.
        on_error: "raise", or "skip" to put a good sample in the place of each bad record.
        max_skipped: More bad records than this end the run. By default 1% of all, and at least 10.
        shard: (rank, world_size) to load one rank's share, or "auto" to ask the launcher.
        device: A PyTorch device or an MXNet context that each batch is copied to.
        persistent_workers: By default, worker processes are restarted for each epoch, so they see
            every change. True keeps them, and so does `auto_reload`.
        mix: A `transforms.Mixup`, which mixes each batch and makes its labels dense.
        ragged: For images of several sizes. "list" gives a list of them. "pad" pads them at the
            right and the bottom, and gives the batch their (width, height) as `.sizes`.
        pad_multiple: With `ragged="pad"`, the padded width and height are multiples of this.
        batch_transform: A function of each finished batch, such as one that calls a tokenizer. The
            loop gets what it returns. It runs on one thread beside the workers, before `pin_memory`
            and `device` take effect.
    """

    _framework: ClassVar[Framework] = NUMPY
    _revision: object = None  # of the dataset, when it was last taken apart
    _needs_lasting_marks = False  # since a trainer will make each batch anew

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[Any] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Sequence[Any]] | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int | None = None,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool | None = None,
        timeout: float | None = 120,
        auto_reload: bool = False,
        *,
        seed: int | None = None,
        on_error: str = "raise",
        max_skipped: int | None = None,
        shard: tuple[int, int] | str | None = None,
        device: Any = None,
        persistent_workers: bool | None = None,
        mix: Mixup | None = None,
        ragged: str | None = None,
        pad_multiple: int = 1,
        batch_transform: Callable[[Any], Any] | None = None,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name != "self"}
        self._dataset, self._batch_size = dataset, batch_size
        self._revision = self._dataset_revision()
        pipeline, is_ours = self._take_apart()
        self._route = Route(pipeline, self._framework)
        self._order = choose_order(
            *(pipeline, batch_size, shuffle, sampler, last_batch, batch_sampler),
            *(seed, on_error == "skip", shard, self._framework),
        )
        self._finds_shard = isinstance(shard, str)
        self._seed_was_drawn = seed is None and shard is None

        # Seeding MXNet takes milliseconds, too long for the small batches of a table in memory.
        self._seeded = seed is not None or shard is not None or is_ours

        self._default_workers = default_workers() if is_ours else 0
        self._skips = Skips(0)
        assignable = {name: arguments[name] for name in arguments.keys() - self._FIXED}
        self._settings = {**self._settings, **assignable}
        self._configure(self._settings)
        self._meter = Meter()
        self._progress = Progress()
        self._show({**arguments, "num_workers": self._workers})
        self._reload()

    @property
    def dataset(self) -> Any:
        """The dataset that was given."""
        return self._dataset

    @property
    def batch_size(self) -> int | None:
        """The size that was given, or None with a `batch_sampler`."""
        return self._batch_size

    @property
    def epoch(self) -> int:
        """The epoch under way, from 0, or else the next. Setting it chooses the next."""
        return self._progress.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self._progress.undo_preview()
        if epoch != self._progress.epoch or self._progress.loop is not None:
            self._progress.move_to(whole_number("epoch", epoch, 0))

    def set_epoch(self, epoch: int) -> None:
        """Choose the next epoch, as a trainer does before each, and tell your sampler if it asks.

        A place in that epoch that `load_state_dict` chose is kept. From now on, a state that is
        taken at an epoch's last batch goes on with the next epoch.

        Args:
            epoch: Its number, from 0.
        """
        tell_epoch(self._progress, self._order, epoch, epoch)

    @property
    def skipped(self) -> list[RecordError]:
        """One error for each bad record that has been replaced."""
        return list(self._skips.errors.values())

    def __len__(self) -> int:
        """The number of batches in a whole epoch, on this rank."""
        epoch, loop = self._progress.epoch, self._progress.loop
        if not (loop and loop.open):
            self._follow_order()
        if len(self._dataset) != len(self._route.pipeline):
            if loop and loop.open and self._dataset_revision() != self._revision:
                # The loop that is open keeps its samples, so nothing is replaced yet.
                return self._order.over(self._take_apart()[0]).steps(epoch)
            self._follow_dataset()
        return self._order.steps(epoch)

    def __iter__(self) -> Epoch:
        """Start the next epoch, or go on with the one that `load_state_dict` chose."""
        self._follow_settings()
        self._follow_shard(can_wait=False)
        return Epoch(self, *self._start_loop())

    def state_dict(self) -> dict[str, Any]:
        """Return the place of the loop that last delivered a batch, for a checkpoint.

        It is a small dict that JSON can hold, and is the same on every rank. No file is read.
        Your own `sampler` or `batch_sampler` needs a `set_epoch`, as `DistributedSampler` has.
        With any other this raises `ValueError`, unless a trainer or `set_epoch` counts the epochs.
        """
        if not self._progress.is_inside_epoch:
            self._follow_seed()
        return state.save(self._order, self._identified(), self._progress)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next `iter()` go on where a run stopped, with that run's seed.

        If that iterator takes at most one batch, it is a preview, and the next starts there too.

        Args:
            state_dict: What `state_dict()` returned on a loader of the same records with the same
                `shuffle`. The batch size and the numbers of workers and ranks may differ.
        """
        self._follow_settings()
        self._follow_seed()  # now, or it would replace the state's
        self._use(state.restore(self._order, self._identified(), self._progress, state_dict))
        self._reload()

    def stats(self) -> Stats:
        """Return the speed so far, and where the time went. Print the result for advice."""
        return self._meter.stats(self._route.pipeline, self._workers)

    def close(self) -> None:
        """End the workers and free the buffers. Batches stay valid, and iterating starts anew."""
        self._end_workers()
        self._ahead, self._buffers = None, self._new_buffers()
        self._framework.reclaim()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_executor": None, "_ahead": None, "_buffers": self._new_buffers()}

    def _take_apart(self) -> tuple[Pipeline, bool]:
        """The dataset's pipeline, and whether it is one of ours."""
        return pipeline_of(self._dataset), isinstance(self._dataset, Dataset)

    def _dataset_revision(self) -> object:
        """Equal for as long as the dataset need not be taken apart again."""
        return revision_of(self._dataset)

    def _identified(self) -> Pipeline:
        """What a state has to match."""
        return self._route.pipeline

    def _skip(self, batches: int) -> None:
        """Make the next epoch start after that many of its batches."""
        self._follow_settings()
        order, epoch = self._order, self._progress.next_epoch
        self._progress.move_to(epoch, order.position_after(epoch, batches))
        if isinstance(order, SamplerOrder):
            order.sampler_epochs[epoch] = order.sampler_epoch

    def _follow_dataset(self) -> None:
        if (revision := self._dataset_revision()) != self._revision:
            pipeline = self._take_apart()[0]
            self._use(self._order.over(pipeline))
            self._end_workers()
            route = self._route._replace(pipeline=pipeline)
            if route.collation:  # which was chosen for the former samples
                batchify = self._settings["batchify_fn"]
                route = self._adapted(
                    route._replace(batchify=batchify, ragged=None, collation=None)
                )
            self._route, self._revision = route, revision
            self._meter = Meter()  # its figures were for other steps

    def _start_loop(self) -> tuple[Prefetcher, Loop]:
        order, progress = self._order, self._progress
        progress.undo_preview()
        if isinstance(order, SamplerOrder):
            resumes = progress.position and not progress.loop
            if progress.is_told_epochs:
                self._ahead = None  # it was drawn before the sampler was told
            elif resumes and order.sampler_epochs.get(progress.epoch) != order.sampler_epoch:
                progress.move_to(progress.epoch + 1)  # as the program has moved its sampler on
        self._end_stale_workers()
        loop = progress.start()
        prefetcher, self._ahead = self._prefetcher(loop.epoch), None
        self._meter.pause()
        return prefetcher, loop

    def _memory_advice(self) -> str:
        size = f"batch_size={self._batch_size}" if self._batch_size else "the batch_sampler's sizes"
        pool = f", prefetch={self._prefetch} or num_workers={self._workers}" * (self._workers > 0)
        return f"Lower {size}{pool}, make the images smaller, or keep fewer batches."

    def _next_batch(self, prefetcher: Prefetcher, loop: Loop) -> Any:
        asked, newest = time.perf_counter(), loop is self._progress.loop
        self._framework.reclaim()
        try:
            made = self._make(prefetcher, newest)
            if made and (self._route.leaves_jpegs or self._batch_transform is not None):
                made = self._completed(made)
        except StopIteration as error:
            raise RuntimeError("The dataset or a transform raised StopIteration") from error
        self._meter.note(asked, made, prefetcher.sampling_seconds())
        if made is None:
            if self._progress.finish(loop):
                self._reload()
            raise StopIteration
        if not loop.batches and isinstance(self._order, SamplerOrder):
            loop.draws = self._order.take_draws(loop.epoch)
        if made.skipped:
            self._skips.note(made.skipped)
        batch = self._deliver(made)
        self._progress.delivered(loop, prefetcher.reached)
        return batch

    def _completed(self, made: Batch) -> Batch:
        """Return it after the work that has been left to the consuming thread."""
        if self._destination and self._route.leaves_jpegs:
            made = decoded_at(self._route, self._destination, made, self._buffers.empty)
        if self._batch_transform is not None and not made.is_transformed:
            made = transformed(self._route, self._batch_transform, made)
        return made

    def _deliver(self, made: Batch) -> Any:
        batch = deliver(self._route, made, self._destination)
        return with_lasting_marks(batch) if self._needs_lasting_marks else batch


class Epoch:
    """An iterator over one epoch. Several may be open at once, each in one thread at a time."""

    def __init__(self, loader: DataLoader, prefetcher: Prefetcher, loop: Loop) -> None:
        self._loader, self._prefetcher, self._loop = loader, prefetcher, loop

    def __iter__(self) -> Epoch:
        return self

    def __next__(self) -> Any:
        if self._loop is self._loader._progress.overruled:
            self._prefetcher, self._loop = self._loader._start_loop()
        try:
            return self._loader._next_batch(self._prefetcher, self._loop)
        except MemoryError as error:
            raise out_of_memory(error, "making a batch", self._loader._memory_advice()) from error

    def _is_used_up(self) -> bool:
        """Whether the epoch has no further batch. A sampler may be asked for one, to find out."""
        self._loader._start_on(self._prefetcher, newest=False)
        return self._prefetcher.drained

    def __del__(self) -> None:
        if hasattr(self, "_loop"):  # unless Ctrl-C came before it was set
            self._loop.open = False
