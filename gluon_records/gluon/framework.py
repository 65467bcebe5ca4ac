"""NDArrays, contexts and seeds, as the core asks for them."""

from __future__ import annotations

import ctypes
import re
from functools import partial
from typing import Any, Callable

import numpy as np

from .. import native
from ..base.frameworks import Framework
from ..base.messages import counted
from ..base.types import Array
from .importing import mx

_DLPACK_CODES = {"i": 0, "u": 1, "f": 2}
# The nearest of MXNet's types that holds every value.
_WIDER = dict(zip(map(np.dtype, ("i2", "u2", "u4", "u8")), ("i4", "i4", "i8", "i8")))
_DENSE = mx.nd.NDArray, mx.np.ndarray
_GPU = mx.Context.devstr2type["gpu"]


def _context(device: Any) -> Any:
    if isinstance(device, str) and (named := re.fullmatch(r"(cpu|gpu)(?::(\d+))?", device)):
        device = mx.Context(named[1], int(named[2] or 0))
    if not isinstance(device, mx.Context):
        raise ValueError(f"device must be a context like mx.gpu(0) or 'gpu:0', not {device!r}")
    if device.device_type == "gpu":
        try:
            count = mx.context.num_gpus()
        except mx.MXNetError:
            count = 0
        if device.device_id >= count:
            raise RuntimeError(
                f"The GPU device={device} is not available: MXNet finds {counted(count, 'GPU')}. "
                "Check nvidia-smi, and that this is a CUDA build of MXNet; or leave out device."
            )
    return device


class _Copier:
    """MXNet's engine holds on to a copy's source, and so to our buffer, until the copy is done."""

    def __init__(self, contexts: list[Any]) -> None:
        self._contexts = contexts

    def pinner(self) -> None:
        """MXNet's engine makes its copies on threads of its own."""

    def move(self, value: Any) -> Any:
        for context in self._contexts if isinstance(value, mx.nd.NDArray) else ():
            value = value if value.context == context else value.copyto(context)
        return value

    def decode(self, images: Any) -> None:
        """MXNet cannot decode on a device. None makes the loader decode on the CPU."""


def _call(function: str, *arguments: Any) -> None:
    mx.base.check_call(getattr(mx.base._LIB, function)(*arguments))


class _Memory:
    """Shows NumPy a dense array's memory, and keeps it alive. Its pending writes are done first."""

    def __init__(self, value: Any) -> None:
        self._value, address = value, ctypes.c_void_p()
        _call("MXNDArrayWaitToRead", value.handle)
        _call("MXNDArrayGetData", value.handle, ctypes.byref(address))
        self.__array_interface__ = {
            "version": 3,
            "shape": value.shape,
            "typestr": np.dtype(value.dtype).str,
            "data": (address.value or 0, True),
        }


class _MXNet(Framework):
    name = "mxnet"

    def wrap(self, array: Array) -> Any:
        if array.dtype in _WIDER or not array.flags.carray:
            array = np.require(array, _WIDER.get(array.dtype), ["C", "A", "W"])
        numpy_like = mx.util.is_np_array()
        if not (native.core and array.ndim and array.size and array.dtype.kind in _DLPACK_CODES):
            return (mx.np if numpy_like else mx.nd).array(array, dtype=array.dtype, ctx=mx.cpu())
        # Not nd.from_numpy: its deleter takes the GIL, which deadlocks a later fork.
        self.reclaim()
        tensor = ctypes.c_void_p(native.core.lend(array, _DLPACK_CODES[array.dtype.kind]))
        handle = ctypes.c_void_p()
        _call("MXNDArrayFromDLPackEx", tensor, False, ctypes.byref(handle))
        return (mx.np.ndarray if numpy_like else mx.nd.NDArray)(handle=handle)

    def unwrap(self, value: Any) -> Array:
        return value.asnumpy()

    def borrow(self, value: Any) -> Array:
        return np.asarray(_Memory(value)) if type(value) in _DENSE else value.asnumpy()

    def has_gradient(self, value: Any) -> bool:
        if not mx.autograd.is_recording():
            return False
        try:
            mx.autograd.get_symbol(value)
        except mx.MXNetError:  # it has no place in the graph
            return False
        return True

    def is_attached(self, value: Any) -> bool:
        kind, number = ctypes.c_int(), ctypes.c_int()
        _call("MXNDArrayGetContext", value.handle, ctypes.byref(kind), ctypes.byref(number))
        return kind.value == _GPU or self.has_gradient(value)

    def wrap_beside(self, array: Array, value: Any) -> Any:
        return self.wrap(array).copyto(value.context)

    def reclaim(self) -> None:
        if native.core:
            native.core.reclaim()

    def destination(self, device: Any, pin_device: int | None, decodes: bool) -> _Copier | None:
        contexts = [] if pin_device is None else [mx.cpu_pinned(pin_device)]
        contexts += [] if device is None else [_context(device)]
        return _Copier(contexts) if contexts else None

    def seed(self, seed: int) -> None:
        mx.random.seed(seed, ctx=mx.cpu())

    def draw_seed(self) -> int:
        return int(mx.nd.random.randint(0, 2**31 - 1, shape=(1,), ctx=mx.cpu()).asnumpy()[0])

    def draws_at_once(self, sampler: Any) -> bool:
        iterate = getattr(type(sampler), "__iter__", None)  # a subclass may have its own
        stock = mx.gluon.data.RandomSampler, mx.gluon.data.SequentialSampler
        return any(iterate is kind.__iter__ for kind in stock)

    def worker_setup(self) -> Callable[[], Any]:
        return partial(mx.util.set_np, shape=mx.util.is_np_shape(), array=mx.util.is_np_array())

    def __reduce__(self) -> str:
        return "_FRAMEWORK"


_FRAMEWORK = _MXNet()
