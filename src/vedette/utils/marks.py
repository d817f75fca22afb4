"""Recognising Vedette's files by their content, which still works after a folder is copied.

A picture, video or page gets a seal: a comment that names its writer and holds a checksum of the rest.
Any edit breaks the seal, even by a program that keeps comments.
"""

import json
import os
import zlib
from pathlib import Path
from typing import BinaryIO

KEY = "vedette"  # of the card in an ONNX or safetensors file's metadata
ONNX_MARK = b"\n%c%b\x12" % (len(KEY), KEY.encode())  # that key in protobuf, before its value's length
_CHUNK = 1 << 20
_LARGEST_HEADER = 16 << 20  # bytes in which a model's card is looked for
_PNG_HEADER = 33  # the signature and the IHDR chunk


def _crc(file: BinaryIO, start: int = 0) -> int:
    while chunk := file.read(_CHUNK):
        start = zlib.crc32(chunk, start)
    return start


def checksum(path: Path) -> str:
    """Of the size and the content. It detects edits, and is no defence against forgery."""
    with path.open("rb") as file:
        return f"{_crc(file):08x}-{file.tell()}"


def _comment(suffix: str, writer: str, crc: int) -> bytes:
    """The seal in a form that the format's readers skip."""
    text = f"vedette {writer} {crc:08x}".encode()
    match suffix.lower():
        case ".jpg" | ".jpeg":
            return b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text
        case ".png":
            chunk = b"tEXtSoftware\0" + text
            return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        case ".mp4":
            return (len(text) + 8).to_bytes(4) + b"free" + text
        case ".html":
            return b"<!-- " + text + b" -->\n"
    raise ValueError(f"a {suffix} file has no place for a seal")


def _offset(file: BinaryIO, suffix: str) -> int | None:
    """Where the seal goes, or None for the end of the file."""
    if suffix.lower() in (".jpg", ".jpeg"):  # after the first segment, which identifies JFIF or Exif
        file.seek(4)
        return 4 + int.from_bytes(file.read(2))
    return _PNG_HEADER if suffix.lower() == ".png" else None


def seal(path: Path, suffix: str, writer: str) -> None:
    """Adds the seal to a finished file of the format `suffix`."""
    with path.open("rb+") as file:
        comment = _comment(suffix, writer, _crc(file))
        if (offset := _offset(file, suffix)) is not None:
            file.seek(offset)
            comment += file.read()
            file.seek(offset)
        file.write(comment)


def is_sealed(path: Path, suffix: str, writer: str) -> bool:
    """Whether `writer` sealed this file and nothing has changed it since."""
    length = len(_comment(suffix, writer, 0))
    with path.open("rb") as file:
        left = _offset(file, suffix) or file.seek(0, os.SEEK_END) - length
        file.seek(0)
        crc = 0
        while left > 0 and (chunk := file.read(min(left, _CHUNK))):
            crc, left = zlib.crc32(chunk, crc), left - len(chunk)
        return file.read(length) == _comment(suffix, writer, _crc(file, crc))


def _is_first_release_page(content: bytes) -> bool:
    """Those pages have no seal. Later ones name their generator between these two lines."""
    head, _, rest = content.partition(b'initial-scale=1">\n<title>')
    return (
        head.startswith(b"<!doctype html>\n")
        and b'name="generator"' not in head
        and rest.partition(b"</title>")[0].endswith(" · Vedette".encode())
    )


def is_marked(path: Path) -> bool:
    """Whether only Vedette makes its kind: a model with a card, versioned JSON, or an old page."""
    with path.open("rb") as file:
        match path.suffix:
            case ".safetensors":
                length = int.from_bytes(file.read(8), "little")
                return f'"{KEY}":'.encode() in file.read(min(length, _LARGEST_HEADER))
            case ".onnx":  # the key of a metadata entry, which follows the graph
                file.seek(max(0, file.seek(0, os.SEEK_END) - _LARGEST_HEADER))
                return ONNX_MARK in file.read()
            case ".json":
                try:
                    return type(json.load(file)["format"]) is int
                except ValueError, LookupError, TypeError, RecursionError:
                    return False
            case ".html":
                return _is_first_release_page(file.read(4096))
    return False
