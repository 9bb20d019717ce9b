"""later_go.py moved|unknown FILE

Makes a position-independent Go program look as if a later Go had changed its moduledata: the
pointers after `text` are in another order, or lead nowhere. It still runs, because the loader sets
them from their relocations.
"""

import struct
import subprocess
import sys

TEXT_WORD = 22
WORDS = 50


def main(change, path):
    listing = subprocess.check_output(["objdump", "-h", path], text=True)
    rows = [line.split() for line in listing.splitlines()]
    sections = {
        row[1]: [int(row[column], 16) for column in (2, 3, 5)]
        for row in rows
        if len(row) == 7
        if row[0].isdigit()
    }
    with open(path, "rb") as file:
        data = bytearray(file.read())

    size, _, offset = sections.get(".rela") or sections[".rela.dyn"]
    pointers = {at: to for at, _, to in struct.iter_unpack("<QQQ", data[offset:][:size])}
    table = next(address for name, (_, address, _) in sections.items() if "gopclntab" in name)
    module = next(at for at, to in pointers.items() if to == table and at + 8 in pointers)
    fields = [module + 8 * word for word in range(TEXT_WORD + 1, WORDS)]
    fields = [at for at in fields if at in pointers]
    _, address, offset = sections.get(".go.module") or sections[".noptrdata"]
    for at, other in zip(fields, reversed(fields)):
        struct.pack_into(
            "<Q", data, at - address + offset, pointers[other] if change == "moved" else 1
        )
    with open(path, "wb") as file:
        file.write(data)


main(*sys.argv[1:])
