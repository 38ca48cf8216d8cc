"""A file's bytes as text."""

import bz2
import gzip
import lzma
import math
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from berm.errors import BermError, DataError
from berm.io.data.notes import option

DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]  # what Excel writes, on Western and Chinese Windows too
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how a ZIP file, and so .xlsx, and how .xls begin
_LATIN = "À-ÖØ-öø-ÿŒœŠšŽž‘’“”–´°µ£±\xa0"  # what stands in a Western word or next to one
_UNLIKE_WESTERN = re.compile(
    rf"[^\0-\x7f{_LATIN}]|[{_LATIN}]{{4}}|(?<![A-Za-z{_LATIN}])[{_LATIN}]+(?![A-Za-z{_LATIN}])"
)
_MARKUP = re.compile(r"(?i)\s*<(?:\?xml|!doctype|html|table)")


def read_text(path: Path, encoding: str | None) -> str:
    try:
        raw = DECOMPRESSORS.get(path.suffix.lower(), bytes)(path.read_bytes())
    except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if raw.startswith(_ARCHIVES):
        raise DataError(f"{path} is a workbook or an archive, not text. Give it its own suffix, such as .xlsx.")
    try:
        decoded = _detected(path, raw) if encoding is None else raw.decode(encoding)
    except (LookupError, TypeError):
        raise BermError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeError:
        decoded = None
    if decoded is None:
        raise DataError(
            f"Cannot read {path} as {f'{encoding} ' if encoding else ''}text. If it is text, save it as 'CSV UTF-8' or "
            f"name its encoding, as in {option('encoding', 'cp1250')}. Other formats are known by their suffix."
        )
    content = str(decoded).removeprefix("\ufeff").replace("\0", "")  # some exports pad their cells with NUL
    if _MARKUP.match(content):
        raise DataError(f"{path} is XML or HTML, which berm does not read. Export its table as CSV.")
    return content


def _detected(path: Path, raw: bytes) -> object:
    from charset_normalizer import from_bytes

    # The library rates text by how much it is like prose. A table is not, and valid UTF-8 can then lose to cp1252.
    readings = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf)
    best = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=None)
    if best is None or best.bom or "utf_8" in best.could_be_from_charset:
        return best
    try:
        western, chinese = raw.decode("cp1252"), raw.decode("gb18030")
    except UnicodeError:
        return best
    return _western_or_chinese(path, western, chinese)


def _western_or_chinese(path: Path, western: str, chinese: str) -> str:
    """Choose between two valid readings. With only a few letters outside ASCII, the library's ratings are chance."""
    is_western = not _UNLIKE_WESTERN.search(western)
    # GB2312 lists its signs and its everyday characters first.
    is_chinese = any(b"\xa1" <= sign.encode("gb2312", "ignore") < b"\xd8" for sign in set(chinese))
    if is_western != is_chinese:
        return western if is_western else chinese
    one, other = (
        next(word for word in re.split(r"[\t\n\r ,;]", text) if not word.isascii()) for text in (western, chinese)
    )
    raise DataError(
        f"{path} may be Western text, with {one[:30]!r}, or Chinese, with {other[:30]!r}. Name its encoding: "
        f"{option('encoding', 'cp1252')} for the first, and 'gb18030' for the second."
    )
