"""Starting a job, and shared memory.

The extension is imported on first use, here and elsewhere. It loads the library, which cannot be
used after a fork, so a program that has only imported tagwire may still fork its ranks.
"""

from typing import Protocol

from ._comm import Comm, finish_comms
from ._request import check_timeout


def init(*, timeout: float | None = None) -> Comm:
    """Joins the job of the launcher: tagwire run, torchrun, mpirun, srun or Kubernetes.

    With no launcher it makes a job of one rank. Here and in the other ways to start, timeout
    bounds the start-up, and becomes the communicator's.
    """
    from . import _core

    check_timeout(timeout)
    return finish_comms(_core.init(), timeout)[0]


def unique_id() -> bytes:
    """Starts listening for the ranks of a new job, and returns what they give to join. It holds a secret."""
    from . import _core

    return _core.unique_id()


def join(unique_id: bytes, rank: int, size: int, *, timeout: float | None = None) -> Comm:
    """Joins the job of a unique id, and returns when all its ranks have."""
    from . import _core

    check_timeout(timeout)
    return finish_comms(_core.join(unique_id, rank, size), timeout)[0]


class Store(Protocol):
    """A place for one short text that all ranks can reach, and that strangers may read."""

    def set(self, text: str, /) -> object: ...

    def get(self) -> str | None:
        """Returns the text, or None if there is none yet."""


def join_store(store: Store, rank: int, size: int, *, one_host: bool = False, timeout: float | None = None) -> Comm:
    """Joins the job whose ranks share a store. With one_host they use only loopback, and need no secret."""
    from . import _core

    check_timeout(timeout)
    return finish_comms(_core.join_store(store, rank, size, one_host), timeout)[0]


def local(size: int, *, timeout: float | None = None) -> list[Comm]:
    """Makes a job whose ranks are all in this process."""
    from . import _core

    check_timeout(timeout)
    return finish_comms(_core.local(size), timeout)


def alloc(nbytes: int) -> memoryview:
    """Returns zeroed bytes that ranks on this host can map, so that long messages are copied only once.

    numpy.frombuffer makes an array of them. They are freed once nothing refers to them.
    """
    from . import _core

    return _core.alloc(nbytes)
