"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from pathlib import Path


def writable_path(path: str | os.PathLike[str], example: str) -> Path:
    """The path, if a file can be put there. ``example`` is a file name for the message."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file, such as {example}.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    return path


def write_whole(path: Path, content: bytes | memoryview) -> None:
    """Write beside the file and then rename, so that a failure leaves the old file as it was."""
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            # Before the content goes in, so that a private file is never readable by others.
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
