"""What a library is, wherever it is installed: its build id, else a digest of its content."""

import hashlib
import mmap
import re
from pathlib import Path

lazy from elftools.elf.elffile import ELFFile
lazy from elftools.elf.segments import NoteSegment

from clfleet_proto.files import write_durably

# conda writes the install path over a long placeholder, and pads the rest with zeros.
_RELOCATED_PATH = re.compile(rb"/[ -~]{1,1024}+\x00{32,}")


def identify(library: Path, memo_folder: Path) -> str:
    """Compilers weigh hundreds of megabytes, so the answer is kept until the file changes."""
    stat = library.stat()
    key = f"{library} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    memo = memo_folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.id"
    if not memo.exists():
        write_durably(memo, (_build_id(library) or _content_digest(library)).encode())
    return memo.read_text()


def _build_id(library: Path) -> str | None:
    with library.open("rb") as file:
        for segment in ELFFile(file).iter_segments():
            for note in segment.iter_notes() if isinstance(segment, NoteSegment) else ():
                if note["n_type"] == "NT_GNU_BUILD_ID":
                    return f"build-id:{note['n_desc']}"
    return None


def _content_digest(library: Path) -> str:
    digest, position = hashlib.sha256(), 0
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        for start, end in [path.span() for path in _RELOCATED_PATH.finditer(content)]:
            digest.update(content[position:start])
            position = end
        digest.update(content[position:])
    return f"content:{digest.hexdigest()[:40]}"
