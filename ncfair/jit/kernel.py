"""`kernel`, the one decorator for numba code: serial, without the GIL, compiled at first use.

A kernel that takes only numbers and contiguous arrays, allocates nothing and returns at most a
number is loaded from the cache without importing numba.
"""

from __future__ import annotations

import inspect
import os
import pickle
import platform
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar, overload

from ncfair.cache import recall, remember
from ncfair.jit import native
from ncfair.version import __version__

F = TypeVar("F", bound=Callable[..., Any])

# A fork waits for a compilation, or the child would inherit locks that nobody releases.
_compiling = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def keeps_machine_code() -> bool:
    """Only where it is tested: llvmlite's linker is known to corrupt memory on ARM."""
    return sys.platform == "linux" and platform.machine() == "x86_64"


def _require_jit() -> None:
    """Kernels use vector instructions and wrapping integers, which plain Python lacks.

    So a NUMBA_DISABLE_JIT that was meant for other code is lifted. That makes other code no less
    right, and functions that it has already left plain stay so.
    """
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0" or "numba" in sys.modules:
        from numba.core import config

        config.reload_config()
        config.DISABLE_JIT = 0


def _digest(*described: object) -> str:
    return sha256(repr(described).encode()).hexdigest()[:32]


def _stamp(files: Iterable[str | Path], *described: object) -> str:
    sources = [sha256(Path(file).read_bytes()).digest() for file in files]
    return _digest(__version__, sources, *described)


class _NumbaCache:
    """Stands in for numba's own cache, which never recovers from a damaged entry."""

    cache_path = None

    def __init__(self, name: str, stamp: str) -> None:
        self._name, self._stamp = name, stamp

    def _key(self, signature: Any) -> str:
        import numba

        versions = (native.host(), numba.__version__, sys.version)
        return f"kernels/{self._name}-{_digest(self._stamp, signature, versions)}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            from numba.core.compiler import CompileResult

            context.refresh()
            if entry := recall(self._key(signature)):
                return CompileResult._rebuild(context, *pickle.loads(entry))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            from numba.core.serialize import dumps

            if not result.library.has_dynamic_globals:
                remember(self._key(signature), dumps(result._reduce()))


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        # numba reads these two when it inlines one kernel into another.
        self.py_func, self.targetoptions = function, options
        self._name = function.__name__
        self._loaded: dict[native.Signature | None, Callable[..., Any]] = {}

    @cached_property
    def _stamp(self) -> str:
        """numba bakes in the constants and the other kernels that the module has imported."""
        visible = self.py_func.__globals__
        constants = {name: x for name, x in visible.items() if isinstance(x, int | float)}
        functions = [self.py_func, *(x.py_func for x in visible.values() if isinstance(x, _Kernel))]
        return _stamp(dict.fromkeys(map(inspect.getfile, functions)), constants)

    def _dispatcher(self, **options: Any) -> Any:
        _require_jit()
        from numba import njit

        options = {"nogil": True, "error_model": "numpy", **options, **self.targetoptions}
        return njit(no_cfunc_wrapper=True, **options)(self.py_func)

    @cached_property
    def _bare(self) -> Any:
        """Callable only from machine code."""
        return self._dispatcher(no_cpython_wrapper=True)

    @cached_property
    def _wrapped(self) -> Any:
        dispatcher = self._dispatcher()
        if keeps_machine_code():
            dispatcher._cache = _NumbaCache(self._name, self._stamp)
        else:
            # With nowhere to write, it compiles each time.
            with suppress(RuntimeError):
                dispatcher.enable_caching()
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        return self._bare._numba_type_

    def _load(self, signature: native.Signature | None) -> Callable[..., Any]:
        if signature is not None and keeps_machine_code():
            # This leans on private names of numba's. Plain numba reports any fault in the kernel.
            with suppress(Exception):
                key = f"kernels/{self._name}-{_digest(self._stamp, signature, native.host())}"
                entry = recall(key)
                if entry is None:
                    entry = native.compile_entry(self._bare, signature)
                    remember(key, entry)
                if entry:
                    return native.NativeFunction(entry, signature)
        return partial(self._wrapped)

    def __call__(self, *args: Any) -> Any:
        signature = native.signature_of(args)
        if signature not in self._loaded:
            with _compiling:
                if signature not in self._loaded:
                    self._loaded[signature] = self._load(signature)
        return self._loaded[signature](*args)


class KernelByName(_Kernel):
    """A kernel in a module that needs numba, which is then imported only to compile it."""

    def __init__(self, module: str, name: str, sources: Iterable[Path]) -> None:
        self._module, self._name, self._sources, self._loaded = module, name, sources, {}

    @cached_property
    def _stamp(self) -> str:
        return _stamp(self._sources)

    def _dispatcher(self, **options: Any) -> Any:
        _require_jit()
        return getattr(import_module(self._module), self._name)._dispatcher(**options)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`@kernel`, or with numba's options: `@kernel(fastmath=True)`, `@kernel(inline="always")`."""
    if function is None:
        return partial(_Kernel, options=options)
    return _Kernel(function, options)
