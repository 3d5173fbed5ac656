"""Remember what a backbone's frozen blocks made of a batch, and skip them when it comes again.

Validation batches come again in every epoch. `fit` is seeded, so a trial's training batches come
again in each later trial with the same image size and augmentation.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

MAX_BYTES = 2**29

_outputs: OrderedDict[Hashable, Tensor] = OrderedDict()
_lock = threading.Lock()


@contextmanager
def cached(blocks: Sequence[nn.Module], images: Tensor, identity: Hashable) -> Iterator[None]:
    """Cache the last of ``blocks`` in a pass of ``images``. ``identity`` must fix their weights."""
    key = identity, images.shape, hashlib.sha256(images.float().contiguous().numpy().data).digest()
    with _lock:
        if (output := _outputs.get(key)) is not None:
            _outputs.move_to_end(key)
    with ExitStack() as stack:
        if output is None:
            stack.enter_context(
                blocks[-1].register_forward_hook(lambda *call: _store(key, call[2]))
            )
        else:
            for block in blocks:
                vars(block)["forward"] = lambda *_, **__: output.clone()
                stack.callback(vars(block).pop, "forward")
        yield


def _store(key: Hashable, output: Any) -> None:
    if not isinstance(output, Tensor):  # such a block tells the next one more than its output
        return
    with _lock:
        _outputs[key] = output.clone()
        while sum(kept.nbytes for kept in _outputs.values()) > MAX_BYTES:
            _outputs.popitem(last=False)
