"""The values that calls take. Their numbers are those of tagwire.h and of the extension."""

from typing import Final, NamedTuple, Protocol, TypeAlias

ANY_SOURCE: Final = -(2**31)
ANY_TAG: Final = -(2**31)
NO_RANK: Final = -1
"""A send to this rank or a receive from it completes at once."""


class Op(NamedTuple):
    """An operator of a reduction."""

    code: int
    factor: float = 0.0


SUM, PROD, MIN, MAX, AVG, BAND, BOR, BXOR, LAND, LOR, LXOR = (Op(code) for code in range(1, 12))
REPLACE = Op(13)
"""An operator for windows alone."""


def premul_sum(factor: float) -> Op:
    """Returns an operator that multiplies this rank's floating-point numbers by factor, and then sums."""
    return Op(12, factor)


class Status(NamedTuple):
    """Describes a message that has been received. For other operations it is all zeros."""

    source: int
    tag: int
    count: int  # type: ignore[assignment]  # in elements; it hides tuple.count


class _HasBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class _HasDLPack(Protocol):
    def __dlpack__(self) -> object: ...


class _RawMarker:
    pass


RAW: Final = _RawMarker()
ON_HOST: Final = -1

Raw: TypeAlias = tuple[_RawMarker, object, int, int, int, int]
"""RAW, the object that owns some memory, its address, its count, its data type, and its stream or ON_HOST."""

Buffer: TypeAlias = _HasBuffer | _HasDLPack | Raw
"""Anything with the buffer protocol or DLPack, such as a NumPy array, a bytearray or a tensor."""

SEND, RECV, RECV_MESSAGE, BARRIER, BCAST, ALLREDUCE, REDUCE, SCAN, REDUCE_SCATTER = range(9)
ALLGATHER, ALLTOALL, GATHER, SCATTER, REDUCE_SCATTERV, ALLGATHERV, ALLTOALLV, GATHERV, SCATTERV = range(9, 18)
EXSCAN, EXCHANGE, EXCHANGE_HALO = range(18, 21)
