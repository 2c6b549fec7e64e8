"""Calls machine code that numba made, without numba, which takes longer to start than an audit."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np

_SCALARS = {bool: "|b1", int: "<i8", float: "<f8"}
# Reached only when an array that numba allocated is freed, and these kernels allocate none.
_DESTRUCTOR = "NRT_MemInfo_call_dtor"
_RUNTIME_PREFIXES = ("NRT_", "numba_", "_numba", "Py", "_Py")
_library_numbers = count()

Signature = tuple[tuple[str, int], ...]
"""Each argument's dtype and its number of dimensions, 0 for a scalar."""


def signature_of(args: Sequence[Any]) -> Signature | None:
    """None unless every argument is a number or a plain, C-contiguous array of numbers."""
    signature = []
    for arg in args:
        if type(arg) in _SCALARS:
            signature.append((_SCALARS[type(arg)], 0))
            continue
        if isinstance(arg, np.ndarray):
            plain = arg.ndim > 0 and arg.flags.c_contiguous and arg.flags.aligned
        else:
            plain = isinstance(arg, np.generic)
        if not plain or arg.dtype.kind not in "biuf" or not arg.dtype.isnative:
            return None
        signature.append((arg.dtype.str, arg.ndim))
    return tuple(signature)


@cache
def host() -> str:
    """What machine code depends on, besides its source."""
    import llvmlite
    from llvmlite import binding

    features = binding.get_host_cpu_features().flatten()
    return f"{llvmlite.__version__} {binding.get_process_triple()} {features}"


def compile_entry(dispatcher: Any, signature: Signature) -> bytes:
    """What `NativeFunction` loads, or nothing if the function cannot do without numba's runtime."""
    from numba import from_dtype, types

    elements = [(from_dtype(np.dtype(dtype)), rank) for dtype, rank in signature]
    arguments = tuple(types.Array(kind, rank, "C") if rank else kind for kind, rank in elements)
    dispatcher.compile(arguments)
    compiled = dispatcher.overloads[arguments]
    result, library = compiled.signature.return_type, compiled.library
    imported = {f.name for f in library._final_module.functions if f.is_declaration}
    if any(name.startswith(_RUNTIME_PREFIXES) for name in imported - {_DESTRUCTOR}):
        return b""
    if result != types.none and not isinstance(result, types.Integer | types.Float | types.Boolean):
        return b""
    dtype = None if result == types.none else str(types.unliteral(result))
    header = json.dumps([compiled.fndesc.llvm_func_name, dtype])
    return header.encode() + b"\n" + bytes(library._get_compiled_object())


@cache
def _linker() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.create_lljit_compiler()


class NativeFunction:
    """Follows numba's calling convention, in which an array is passed field by field."""

    def __init__(self, entry: bytes, signature: Signature) -> None:
        from llvmlite import binding

        header, _, code = entry.partition(b"\n")
        name, result = json.loads(header)
        self._library = (
            binding.JITLibraryBuilder()
            .add_object_img(code)
            .import_symbol(_DESTRUCTOR, 1)
            .add_current_process()
            .export_symbol(name)
            .link(_linker(), f"kernel{next(_library_numbers)}")
        )
        self._result = None if result is None else np.ctypeslib.as_ctypes_type(result)
        parameters: list[Any] = [ctypes.c_void_p, ctypes.c_void_p]
        for dtype, rank in signature:
            scalar = np.ctypeslib.as_ctypes_type(dtype)
            parameters += [ctypes.c_ssize_t] * (5 + 2 * rank) if rank else [scalar]
        self._call = ctypes.CFUNCTYPE(ctypes.c_int32, *parameters)(self._library[name])

    def __call__(self, *args: Any) -> Any:
        result, exception = (self._result or ctypes.c_void_p)(), ctypes.c_void_p()
        fields: list[Any] = []
        for arg in args:
            if isinstance(arg, np.ndarray):
                fields += (0, 0, arg.size, arg.itemsize, arg.ctypes.data, *arg.shape, *arg.strides)
            else:
                fields.append(arg.item() if isinstance(arg, np.generic) else arg)
        if self._call(ctypes.byref(result), ctypes.byref(exception), *fields) > 0 or exception:
            raise RuntimeError("a compiled kernel raised an exception")
        return None if self._result is None else result.value
