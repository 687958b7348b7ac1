"""A checksummed safetensors file with a JSON header, written atomically. Models and checkpoints use it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .atomic import PathLike, replacing

_MOST_HEADER_BYTES = 9 * 10**7  # safetensors opens up to 10**8, with its own list of tensors


def _checksum(header: str, arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_archive(
    path: PathLike, kind: str, version: int, header: Any, arrays: Mapping[str, NDArray[Any]]
) -> None:
    text = json.dumps(header, allow_nan=False)
    if (size := len(json.dumps(text))) > _MOST_HEADER_BYTES:
        raise ValueError(
            f"The {kind}'s names and levels take {size / 1e6:,.0f} MB and a file's limit is "
            f"{_MOST_HEADER_BYTES / 1e6:.0f} MB. Leave out columns of long text."
        )
    arrays = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    metadata = {"format": f"neuralbag {kind}", "format_version": str(version), "header": text}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(arrays, metadata | {"sha256": _checksum(text, arrays)}))


def read_archive(path: PathLike, kind: str, version: int) -> tuple[int, Any, dict[str, NDArray[Any]]]:
    """The file's version, header and arrays, or a ValueError that says what is wrong with the file."""
    Path(path).open("rb").close()  # a missing file is not a damaged one: let the system say so
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            if metadata.get("format") != f"neuralbag {kind}":
                raise ValueError("it does not say that it is one")
            written = int(metadata["format_version"])
            if written <= version:
                arrays = {name: file.get_tensor(name) for name in names}
                if written < 1 or _checksum(metadata["header"], arrays) != metadata["sha256"]:
                    raise ValueError("its checksum does not match")
                return written, json.loads(metadata["header"]), arrays
    except (
        safetensors.SafetensorError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise damaged(path, kind, error) from None
    raise ValueError(
        f"{path} is a {kind} in format {written}, which is newer than this release's {version}. "
        "Upgrade neuralbag."
    )


def damaged(path: PathLike, kind: str, cause: object) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a neuralbag {kind} ({cause}).")
