"""The output folder: its files are replaced together or not at all, and never unasked."""

import os
import re
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..words import some

POSTERIOR, REPORT, DIRECTIONS = FIT_FILES = ("posterior.nc", "report.html", "directions.csv")

DRAFT = ".bayesgrass-"

_drafts: set[Path] = set()


def check_folder(folder: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that these files cannot or must not go to."""
    with _draft(folder) as draft:
        for home in {draft.parent, folder.parent}:
            _tidy(home)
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
        yield draft
        names = sorted(path.name for path in draft.iterdir())
        check_folder(folder, names, overwrite)  # another run may have finished meanwhile
        with _uninterrupted():
            folder.mkdir(parents=True, exist_ok=True)
            with _draft(folder) as stage:
                _swap(names, draft.rename(stage / "new"), folder)


def saved_fit(path: Path) -> Path:
    """The posterior in a fit's folder. A file stands for itself."""
    if path.is_dir() and not (path / POSTERIOR).exists():
        raise ValueError(f"{path} holds no {POSTERIOR}. Name the --out folder of `bayesgrass fit`.")
    return path / POSTERIOR if path.is_dir() else path


def remove_drafts() -> None:
    """Delete what is half written."""
    for draft in list(_drafts):
        shutil.rmtree(draft, ignore_errors=True)


def _swap(names: list[str], new: Path, folder: Path) -> None:
    """Move the files in, so that at every moment the folder shows all the old or all the new.

    No system renames several files at once. So each name first becomes a link to its old file by
    way of one common link, and that one is turned to the new files. Where there are no links, as
    on Windows, the files just move. If one will not, as when it is open there, the rest go back.
    """
    stage = new.parent
    (old := stage / "old").mkdir()
    for name in names:
        if (folder / name).exists():
            shutil.copy2(folder / name, old / name)
    with suppress(OSError):
        (stage / "shown").symlink_to("old", target_is_directory=True)

    def link(path: Path, target: str) -> None:
        (stage / "link").symlink_to(target)
        (stage / "link").replace(path)

    try:
        if os.name != "nt" and (stage / "shown").is_symlink():
            for name in names:
                link(folder / name, f"{stage.name}/shown/{name}")
            link(stage / "shown", "new")
        for name in names:
            (new / name).replace(folder / name)
    except OSError:
        for name in names:
            with suppress(OSError):
                _restore(old / name, folder / name)
        raise


def _restore(copy: Path, path: Path) -> None:
    if copy.exists():
        copy.replace(path)
    else:
        path.unlink()


def _tidy(home: Path) -> None:
    """Clear up after runs that were killed here: keep the files they show, drop their drafts."""
    import psutil

    for draft in set(home.resolve().glob(f"{DRAFT}*")) - _drafts:
        owner = re.fullmatch(rf"{DRAFT}(\d{{1,9}})-\w{{8}}", draft.name)
        if not owner or (int(owner[1]) != os.getpid() and psutil.pid_exists(int(owner[1]))):
            continue
        with suppress(OSError):
            for path in home.iterdir():
                if path.is_symlink() and path.readlink().parts[:1] == (draft.name,):
                    _restore(path.resolve(), path)
            shutil.rmtree(draft)


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A temporary folder on the same file system, in ``folder`` or the nearest one above it."""
    home = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not home.is_dir():
        raise ValueError(f"{home} is a file, and --out must name a folder.")
    try:
        draft = Path(tempfile.mkdtemp(prefix=f"{DRAFT}{os.getpid()}-", dir=home)).resolve()
    except OSError as error:
        raise ValueError(f"Cannot write to {home}: {error.strerror}.") from None
    draft.chmod(0o755)  # others may read the files through it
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
