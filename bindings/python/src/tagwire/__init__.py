"""Tagged messages and collectives between ranks, on anything with the buffer protocol or DLPack.

    with tagwire.init() as comm:
        comm.allreduce(array)

Nothing is pickled. The module tagwire.torch is a backend for torch.distributed.
"""

from ._calls import (
    ANY_SOURCE,
    ANY_TAG,
    AVG,
    BAND,
    BOR,
    BXOR,
    LAND,
    LOR,
    LXOR,
    MAX,
    MIN,
    NO_RANK,
    PROD,
    REPLACE,
    SUM,
    Buffer,
    Op,
    Status,
    premul_sum,
)
from ._comm import Comm, Message
from ._errors import (
    AbortedError,
    CancelledError,
    Error,
    InvalidArgumentError,
    MismatchError,
    PeerClosedError,
    PeerFailedError,
    TimeoutError,
    TruncatedError,
    UsageError,
)
from ._grid import Grid, grid_dims
from ._request import Request, wait_all
from ._start import Store, alloc, init, join, join_store, local, unique_id
from ._window import Window

__all__ = [
    "ANY_SOURCE",
    "ANY_TAG",
    "AVG",
    "BAND",
    "BOR",
    "BXOR",
    "LAND",
    "LOR",
    "LXOR",
    "MAX",
    "MIN",
    "NO_RANK",
    "PROD",
    "REPLACE",
    "SUM",
    "AbortedError",
    "Buffer",
    "CancelledError",
    "Comm",
    "Error",
    "Grid",
    "InvalidArgumentError",
    "Message",
    "MismatchError",
    "Op",
    "PeerClosedError",
    "PeerFailedError",
    "Request",
    "Status",
    "Store",
    "TimeoutError",
    "TruncatedError",
    "UsageError",
    "Window",
    "alloc",
    "grid_dims",
    "init",
    "join",
    "join_store",
    "local",
    "premul_sum",
    "unique_id",
    "wait_all",
]
