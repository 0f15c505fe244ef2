"""A backend for torch.distributed: init_process_group("tagwire").

PyTorch finds it by an entry point. Importing this module also registers it, for programs that turn those off.
"""

from .._register import register
from ._group import ProcessGroup

__all__ = ["ProcessGroup"]

register()
