"""The output folder: its files are replaced together or not at all, and never unasked."""

import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .text import some

POSTERIOR, REPORT, DIRECTIONS = FIT_FILES = ("posterior.nc", "report.html", "directions.csv")

_drafts: set[Path] = set()


def check_folder(folder: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that these files cannot or must not go to."""
    with _draft(folder):
        pass
    for name in names:
        if (folder / name).is_dir():
            raise ValueError(f"{folder / name} is a folder. Move it, or choose another --out.")
    taken = [name for name in names if (folder / name).exists(follow_symlinks=False)]
    if taken and not overwrite:
        raise ValueError(
            f"{folder} already holds {some(taken)}. Pass --overwrite to replace "
            f"{'them' if len(taken) > 1 else 'it'}, or choose another --out."
        )


@contextmanager
def writing(folder: Path, overwrite: bool) -> Iterator[Path]:
    """A hidden folder to write to. Its files move to ``folder`` if the block succeeds."""
    with _draft(folder) as draft:
        new, old = draft / "new", draft / "old"
        new.mkdir()
        old.mkdir()
        yield new
        names = sorted(path.name for path in new.iterdir())
        check_folder(folder, names, overwrite)  # another run may have finished meanwhile
        with _uninterrupted():
            folder.mkdir(parents=True, exist_ok=True)
            _swap(names, new, folder, old)


def saved_fit(path: Path) -> Path:
    """The posterior in a fit's folder. A file stands for itself."""
    if path.is_dir() and not (path / POSTERIOR).exists():
        raise ValueError(f"{path} holds no {POSTERIOR}. Name the --out folder of `bayesgrass fit`.")
    return path / POSTERIOR if path.is_dir() else path


def remove_drafts() -> None:
    """Delete what is half written."""
    for draft in list(_drafts):
        shutil.rmtree(draft, ignore_errors=True)


def _swap(names: list[str], new: Path, folder: Path, old: Path) -> None:
    """Move the files in. If one will not move, as when it is open on Windows, undo the rest."""
    moved = []
    try:
        for name in names:
            for start, end in [(folder / name, old / name), (new / name, folder / name)]:
                if start.exists(follow_symlinks=False):
                    start.replace(end)
                    moved.append((start, end))
    except OSError:
        for start, end in reversed(moved):
            end.replace(start)
        raise


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A temporary folder on the same file system, in ``folder`` or the nearest one above it."""
    home = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not home.is_dir():
        raise ValueError(f"{home} is a file, and --out must name a folder.")
    try:
        draft = Path(tempfile.mkdtemp(prefix=".bayesgrass-", dir=home))
    except OSError as error:
        raise ValueError(f"Cannot write to {home}: {error.strerror}.") from None
    _drafts.add(draft)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        _drafts.discard(draft)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    handlers = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
