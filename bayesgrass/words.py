"""Users' text: how names are tidied, matched, and quoted in messages."""

import re
import shlex
import unicodedata
from collections.abc import Iterable

# Terminal colour codes, control characters, zero-width spaces and byte-order marks.
INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
DATE = r"^(\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3,9})[-/.]\d{1,4}([ T].*)?|\d{1,2}:\d\d(:\d\d)?.{0,10})$"
IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|identifier|zip|zipcode|zip code|postcode|postal code|date|timestamp)"
    r"|id .*|(subject|patient|participant|sample|customer|user|record|case|row) ?(id|no|nr|number)"
    r"|subject|patient|participant"
)
SERIAL = re.compile(
    r"(.* )?(no|nr|num|number|index|idx|key|code|serial|#)|sample|case|record|row|unnamed 0"
)


def tidy(text: str) -> str:
    """The text as it appears: composed accents, single spaces and nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())


def key(text: str) -> str:
    """What two spellings of one name have in common."""
    return tidy(unicodedata.normalize("NFKC", text).replace("_", " ")).casefold()


def names_an_id(name: str) -> bool:
    """Whether whole numbers under this name are labels, even where they repeat."""
    return bool(IDENTIFIER.fullmatch(_words(name)))


def names_a_serial(name: str) -> bool:
    """Whether whole numbers under this name are labels if they all differ."""
    return bool(SERIAL.fullmatch(_words(name)))


def _words(name: str) -> str:
    """So that "PatientID" has the words of "patient id"."""
    return key(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.:]", " ", name))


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
