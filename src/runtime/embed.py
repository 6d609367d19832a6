#!/usr/bin/env python3
"""Turns the sources and tuning files under a folder into the table of runtime/embedded.h.

Usage: embed.py FOLDER OUTPUT.c DEPFILE
"""

import sys
from pathlib import Path

SUFFIXES = (".cl", ".h", ".tuning")
# A question mark could start a trigraph.
PLAIN_BYTES = frozenset(range(32, 127)) - frozenset(b'"\\?')


def c_string(data: bytes) -> str:
    return '"' + "".join(chr(b) if b in PLAIN_BYTES else f"\\{b:03o}" for b in data) + '"'


def table_entry(folder: Path, file: Path) -> str:
    name = c_string(file.relative_to(folder).as_posix().encode())
    lines = file.read_bytes().splitlines(keepends=True) or [b""]
    return f"    {{{name},\n" + "\n".join(f"     {c_string(line)}" for line in lines) + "},\n"


def make_escape(path: Path) -> str:
    return str(path).replace("$", "$$").replace("#", "\\#").replace(" ", "\\ ")


def main() -> None:
    folder, output, depfile = (Path(argument) for argument in sys.argv[1:])
    everything = sorted(folder.rglob("*"))
    files = [path for path in everything if path.suffix in SUFFIXES and path.is_file()]
    output.write_text(
        '#include "runtime/embedded.h"\n\nconst cldf_source cldf_sources[] = {\n'
        + "".join(table_entry(folder, file) for file in files)
        + f"}};\nconst size_t cldf_source_count = {len(files)};\n",
        encoding="ascii",
    )
    # A folder's time changes when a file is added to it, which reruns this script.
    watched = [folder, *(path for path in everything if path.is_dir()), *files]
    depfile.write_text(
        f"{make_escape(output)}: {' '.join(map(make_escape, watched))}\n", encoding="utf-8"
    )


if __name__ == "__main__":
    main()
