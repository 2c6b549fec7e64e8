"""Up to 64 numbers at once, as a numba type that LLVM maps to the widest vectors there are.

Arithmetic works lane by lane, a scalar on either side is broadcast, and a comparison gives an int64
with a bit for each lane. Memory is named by its address. To a type checker all of this is `Any`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ncfair.jit.widths import LANES, MASK_WORDS, SHORT_MAX, SHORT_MIN

_WORD = ir.IntType(64)
_BITS = ir.VectorType(ir.IntType(1), LANES)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int = LANES) -> None:
        self.element, self.count = element, count
        super().__init__(f"{count} x {element}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


INTS, REALS = Lanes(types.int64), Lanes(types.float64)


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if kind == lanes:
        return value
    empty = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, lanes.element), _WORD(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _define(symbol: Any, of_ints: Any, of_reals: Any, *, compares: bool = False) -> None:
    def result(left: Any, right: Any) -> Any:
        lanes = _first_lanes(left, right)
        return types.int64 if compares and lanes is not None else lanes

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _first_lanes(*signature.args)
        pairs = zip(args, signature.args, strict=True)
        left, right = (_spread(context, builder, value, kind, lanes) for value, kind in pairs)
        real = lanes.element == types.float64
        if not compares:
            return getattr(builder, of_reals if real else of_ints)(left, right)
        compare = builder.fcmp_ordered if real else builder.icmp_signed
        bits = builder.bitcast(compare(of_ints, left, right), ir.IntType(lanes.count))
        return builder.zext(bits, _WORD)

    type_callable(symbol)(lambda context: result)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(symbol, *kinds)(lower)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, None, "fdiv")
_define(operator.and_, "and_", None)
_define(operator.xor, "xor", None)
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), _sign, _sign, compares=True)


def _primitive(result: Any, parameter: Any, emit: Callable[[Any, Any, Any], Any]) -> Any:
    """A function of one argument, whose own type stands in for a type of None.

    `emit` gets the builder, the argument and the result's type.
    """

    def typer(typing: Any, argument: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, args[0], context.get_value_type(signature.return_type))

        return (result or argument)(parameter or argument), lower

    return intrinsic(typer)


def _load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1, typ=kind)


def _clamp(builder: Any, value: Any, shorts: Any) -> Any:
    for sign, end in (("<", SHORT_MAX), (">", SHORT_MIN)):
        ends = value.type([end] * value.type.count)
        value = builder.select(builder.icmp_signed(sign, value, ends), value, ends)
    return builder.trunc(value, shorts)


def _narrow_loader(bits: int, lanes: Lanes = INTS) -> Any:
    narrow = ir.VectorType(ir.IntType(bits), lanes.count)
    return _primitive(lanes, types.int64, lambda b, at, wide: b.sext(_load(b, at, narrow), wide))


def _narrower(element: Any) -> Any:
    return _primitive(Lanes(element), INTS, lambda b, value, narrow: b.trunc(value, narrow))


def _call(builder: Any, name: str, result: Any, *args: Any, fastmath: Any = ()) -> Any:
    """One of LLVM's functions on reals. The last argument is the vector."""
    shape = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{args[-1].type.count}f64"
    function = cgutils.get_or_insert_function(builder.module, shape, name)
    return builder.call(function, args, fastmath=fastmath)


def _real_function(name: str) -> Any:
    return _primitive(None, None, lambda b, value, kind: _call(b, name, kind, value))


def _total(builder: Any, value: Any, real: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", real, real(-0.0), value, fastmath=["reassoc"])


def _largest(builder: Any, value: Any, real: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", real, value, fastmath=["nnan"])


def _pack(builder: Any, address: Any, word: Any) -> Any:
    flags = _load(builder, address, ir.VectorType(ir.IntType(8), LANES))
    return builder.bitcast(builder.icmp_unsigned("!=", flags, flags.type(None)), word)


word_at = _primitive(types.int64, types.int64, _load)
real_at = _primitive(types.float64, types.int64, _load)
mask_at = _primitive(Lanes(types.int64, MASK_WORDS), types.int64, _load)
ints_at = _primitive(INTS, types.int64, _load)
shorts_at = _primitive(Lanes(types.int16), types.int64, _load)
reals_at = _primitive(REALS, types.int64, _load)
int8s_at, int16s_at, int32s_at = map(_narrow_loader, (8, 16, 32))
bytes_as_shorts_at = _narrow_loader(8, Lanes(types.int16))
to_int8s, to_int16s, to_int32s = map(_narrower, (types.int8, types.int16, types.int32))
# A line of memory. LLVM moves the lines of a longer vector in any order, which defeats read-ahead.
LINE = 8
_LINE_OF_INTS, _LINE_OF_SHORTS = Lanes(types.int64, LINE), Lanes(types.int16, LINE)
line_at = _primitive(_LINE_OF_INTS, types.int64, _load)
short_line_at = _narrow_loader(16, _LINE_OF_INTS)
to_short_line = _primitive(_LINE_OF_SHORTS, _LINE_OF_INTS, _clamp)
to_shorts = _primitive(Lanes(types.int16), INTS, _clamp)
bools_at = _primitive(types.int64, types.int64, _pack)
to_bools = _primitive(
    Lanes(types.int8), types.int64, lambda b, word, flags: b.zext(b.bitcast(word, _BITS), flags)
)
to_reals = _primitive(REALS, INTS, lambda b, value, kind: b.sitofp(value, kind))
to_ints = _primitive(INTS, REALS, lambda b, value, kind: b.fptosi(value, kind))  # must be in range
size, floor = _real_function("fabs"), _real_function("floor")
total, largest = (_primitive(types.float64, None, emit) for emit in (_total, _largest))


def reals_reader(count: int) -> Any:
    return _primitive(Lanes(types.float64, count), types.int64, _load)


def _put(typing: Any, address: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], builder.inttoptr(args[0], args[1].type.as_pointer()), align=1)

    return types.none(types.int64, value), lower


def _stream(typing: Any, address: Any, line: Any) -> Any:
    """Like `put`, of a line at a multiple of 64, but past the cache and so without reading it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        store = builder.store(
            args[1], builder.inttoptr(args[0], args[1].type.as_pointer()), align=64
        )
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.none(types.int64, line), lower


def _where(typing: Any, word: Any, chosen: Any, other: Any) -> Any:
    lanes = _first_lanes(chosen, other, REALS)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args[1:], signature.args[1:], strict=True)
        branches = (_spread(context, builder, value, kind, lanes) for value, kind in pairs)
        bits = builder.trunc(args[0], ir.IntType(lanes.count))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes.count))
        return builder.select(flags, *branches)

    return lanes(types.int64, chosen, other), lower


def _copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ends = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memcpy(builder, *ends, args[2], 1)

    return types.none(types.int64, types.int64, types.int64), lower


put, stream, where, copy_bytes = map(intrinsic, (_put, _stream, _where, _copy_bytes))
