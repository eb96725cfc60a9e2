"""Finding damage before HDF5 reads a file, since some damage makes it loop for ever."""

import hashlib
import struct

SEAL = b"\nbayesgrass-sha256:"
SEAL_LENGTH = len(SEAL) + 64
HEAP = b"GCOL\x01\x00\x00\x00"


def sealed(content: bytes) -> bytes:
    """The content and then its digest. Readers of HDF5 ignore what follows the end."""
    return content + SEAL + hashlib.sha256(content).hexdigest().encode()


def is_sealed(content: bytes) -> bool:
    """Whether the content ends in the digest of all that comes before."""
    digest = hashlib.sha256(memoryview(content)[:-SEAL_LENGTH]).hexdigest().encode()
    return content[-SEAL_LENGTH:] == SEAL + digest


def heaps_are_whole(content: bytes) -> bool:
    """Whether the objects of each global heap lead to its end.

    The heaps hold the text, and have no checksum. An object's header is its number, 6 bytes and
    its size. Number 0 is the free space, whose size counts its header.
    """
    start = content.find(HEAP)
    while start >= 0:
        end, at = start + int.from_bytes(content[start + 8 : start + 16], "little"), start + 16
        if not at <= end <= len(content):
            return False
        while at + 16 <= end:
            number, size = struct.unpack_from("<H6xQ", content, at)
            if number == 0 and at + size != end:
                return False
            at += size if number == 0 else 16 + -(-size // 8) * 8
        if at > end:
            return False
        start = content.find(HEAP, end)
    return True
