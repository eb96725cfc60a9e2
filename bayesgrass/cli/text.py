"""Users' text: how names are tidied, matched, and quoted in messages."""

import re
import shlex
import unicodedata
from collections.abc import Iterable

# Terminal colour codes, control characters, zero-width spaces and byte-order marks.
INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")


def tidy(text: str) -> str:
    """The text as it appears: composed accents, single spaces and nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())


def key(text: str) -> str:
    """What two spellings of one name have in common."""
    return tidy(unicodedata.normalize("NFKC", text).replace("_", " ")).casefold()


def quoted(text: object) -> str:
    """A cell or a name for a message, cut short if it is long."""
    text = str(text)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def some(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    words = [quoted(item) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def flag(name: str, value: object) -> str:
    """An option as it can be pasted into a shell."""
    return f"--{name} {shlex.quote(str(value))}"


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
