"""Where training runs: on this machine's threads, on a Dask cluster, or on a GPU.

Dask and PyTorch are imported only by the fits that use them.
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from ..._utils.extras import require
from ..._utils.threads import Threads
from ..trainer import ThreadTrainer, Trainer


def checked_device(device: object) -> str:
    """Refuse a device that is unknown or absent, before any work is done."""
    if not (isinstance(device, str) and re.fullmatch(r"cpu|torch:cpu|cuda(:(0|[1-9][0-9]*))?", device)):
        raise ValueError(
            f"device={device!r} is not allowed. Use 'cpu', 'cuda', or 'cuda:1' for a second GPU."
        )
    if device.startswith("cuda"):
        torch = require("torch", "gpu")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if int(device[5:] or 0) >= count:
            raise ValueError(
                f"device={device!r} is not available: PyTorch {torch.__version__} finds {count} CUDA "
                "devices. Use device='cpu', or check the driver and that this build of PyTorch is for CUDA."
            )
    return device


def open_trainer(device: str, threads: Threads, table_bytes: int = 0) -> AbstractContextManager[Trainer]:
    """`table_bytes` is the encoded table's size, so that a cluster can refuse it before any training."""
    if device != "cpu":
        from .gpu import TorchTrainer

        return nullcontext(TorchTrainer(device.removeprefix("torch:")))
    from joblib.parallel import BACKENDS, get_active_backend

    backend, _ = get_active_backend()
    if isinstance(backend, BACKENDS.get("dask", ())):  # joblib registers it on first use
        from .cluster import ClusterTrainer, check_size, inside_a_task

        # A search has spread its fits already, and a task that waited for other tasks could starve them.
        if not inside_a_task():
            check_size(table_bytes)
            return closing(ClusterTrainer(backend))
    return nullcontext(ThreadTrainer(threads))


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Fits in this block train on the workers of the Dask scheduler at `address`."""
    from joblib import parallel_config

    client = require("distributed", "dask").Client(address, set_as_default=False)
    with client, parallel_config(backend="dask", client=client):
        yield
