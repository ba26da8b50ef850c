"""Eight 32-bit integers as one value, which LLVM maps onto the processor's vector registers.

The tree's rows are short, and a compiler's own vector loops pay only on long ones. Only kernels can
call these functions. Positions are checked only under NUMBA_BOUNDSCHECK, as in other kernels.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8
EVERY_LANE = (1 << LANES) - 1
_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES_TYPE = _Lanes("lanes")


class _Emitter:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.ir = context, builder

    def address(self, array: Any, at: Any, length: int = LANES) -> Any:
        if self.context.enable_boundscheck:
            for edge in (at, self.ir.add(at, at.type(length - 1))):
                below = self.ir.icmp_signed("<", edge, edge.type(0))
                edge = self.ir.select(below, array.nitems, edge)
                cgutils.do_boundscheck(self.context, self.ir, edge, array.nitems)
        return self.ir.gep(array.data, [at])

    def spread(self, value: Any) -> Any:
        if value.type == _VECTOR:
            return value
        first = self.ir.insert_element(_VECTOR(None), self.ir.trunc(value, _WORD), _WORD(0))
        return self.ir.shuffle_vector(first, first, _VECTOR(None))

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, kind, name), values)

    def compare(self, how: str, lanes: Any, other: Any) -> Any:
        return self.ir.icmp_signed(how, lanes, self.spread(other))

    def bits(self, truths: Any) -> Any:
        return self.ir.zext(self.ir.bitcast(truths, ir.IntType(LANES)), ir.IntType(64))


def _operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make an intrinsic of a function that emits it. Integer arguments arrive as 64 bits."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value)
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                if isinstance(kind, types.Integer)
                else value
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                )
            ]
            return emit(_Emitter(context, builder), *arguments)

        def typed(_context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__ = emit.__name__
        operation: Callable[..., Any] = intrinsic(typed)
        return operation

    return define


@_operation(_LANES_TYPE)
def spread(out: _Emitter, value: Any) -> Any:
    return out.spread(value)


@_operation(_LANES_TYPE)
def load(out: _Emitter, array: Any, at: Any) -> Any:
    return out.ir.load(out.ir.bitcast(out.address(array, at), _VECTOR.as_pointer()), align=4)


@_operation(types.none)
def store(out: _Emitter, array: Any, at: Any, lanes: Any) -> Any:
    out.ir.store(lanes, out.ir.bitcast(out.address(array, at), _VECTOR.as_pointer()), align=4)
    return out.context.get_dummy_value()


@_operation(_LANES_TYPE)
def pick(out: _Emitter, array: Any, base: Any, places: Any, at: Any) -> Any:
    """`array[base + place]` for the eight places from `at`."""
    lanes = _VECTOR(None)
    for k in range(LANES):
        place = out.ir.load(out.address(places, out.ir.add(at, at.type(k)), 1))
        address = out.address(array, out.ir.add(base, out.ir.zext(place, base.type)), 1)
        lanes = out.ir.insert_element(lanes, out.ir.load(address), _WORD(k))
    return lanes


@_operation(_LANES_TYPE)
def first(out: _Emitter, lanes: Any, count: Any) -> Any:
    """The first `count` lanes, and zeros."""
    is_kept = out.compare("<", _VECTOR(list(range(LANES))), count)
    return out.ir.select(is_kept, lanes, _VECTOR(None))


@_operation(_LANES_TYPE)
def below(out: _Emitter, lanes: Any, limit: Any) -> Any:
    """The lanes that are less than the limit, and zeros."""
    return out.ir.select(out.compare("<", lanes, limit), lanes, _VECTOR(None))


@_operation(_LANES_TYPE)
def plus(out: _Emitter, lanes: Any, other: Any) -> Any:
    return out.ir.add(lanes, other)


@_operation(_LANES_TYPE)
def minus(out: _Emitter, lanes: Any, other: Any) -> Any:
    return out.ir.sub(lanes, other)


@_operation(_LANES_TYPE)
def both(out: _Emitter, lanes: Any, word: Any) -> Any:
    """The bits that each lane shares with a word."""
    return out.ir.and_(lanes, out.spread(word))


@_operation(_LANES_TYPE)
def popcounts(out: _Emitter, lanes: Any) -> Any:
    return out.call("llvm.ctpop.v8i32", _VECTOR, lanes)


@_operation(_LANES_TYPE)
def larger(out: _Emitter, lanes: Any, other: Any) -> Any:
    return out.call("llvm.smax.v8i32", _VECTOR, lanes, other)


@_operation(types.int32)
def largest(out: _Emitter, lanes: Any) -> Any:
    return out.call("llvm.vector.reduce.smax.v8i32", _WORD, lanes)


@_operation(types.int64)
def where_equal(out: _Emitter, lanes: Any, value: Any) -> Any:
    """A bit for each lane that has the value."""
    return out.bits(out.compare("==", lanes, value))


@_operation(types.int64)
def where_at_least(out: _Emitter, lanes: Any, value: Any) -> Any:
    return out.bits(out.compare(">=", lanes, value))
