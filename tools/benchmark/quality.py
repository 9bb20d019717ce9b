"""quality.py PROFILER FILE WORKLOAD: the shares of samples that are complete, and also named.

Only user frames are judged. A peer's stack is complete if it has a function that threads start in
or just above, since where the C library is stripped those are the outermost that have names.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from chains import OWN_CHAIN

ENTRIES = {"_start", "__libc_start_main", "_dl_start", "clone", "clone3", "__clone"}
Stack = tuple[int, bool, list[str]]  # its count, whether it is complete, its unnamed frames


def from_ctrprof(text: str) -> Iterator[Stack]:
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = stack.split(";")[1:]
        complete = not {"[truncated]", "[lost]"} & set(frames)
        unnamed = [f for f in frames if re.search(r"\+0x|^\[jit", f)]
        # A further thread starts in two frames of the C library's, and the first in one.
        is_further = all(frame.startswith("libc.so") for frame in frames[1:3])
        yield int(count), complete, unnamed[1:] if is_further else unnamed


def from_perf(text: str) -> Iterator[Stack]:
    for sample in text.strip().split("\n\n") if text.strip() else []:
        pairs = (line.split(None, 1) for line in sample.splitlines()[1:])
        frames = [p[-1].strip() for p in pairs if p and not p[0].startswith("ffffffff8")]
        complete = not frames or bool(ENTRIES & {f.partition("@")[0] for f in frames})
        yield 1, complete, [f for f in frames if f == "[unknown]"]


def from_bpftrace(text: str) -> Iterator[Stack]:
    for user, count in re.findall(r"@\[([^,]*),.*?\]: (\d+)", text, re.S):
        frames = [frame.partition("+")[0] for frame in user.split()]
        complete = not frames or bool(ENTRIES & set(frames))
        yield int(count), complete, [f for f in frames if f.startswith("0x")]


def print_right_share(text: str) -> None:
    """Of the samples in folded text, for the programs of the mixed node."""
    lines = [line.rpartition(" ") for line in re.sub(r"_\[.\]", "", text).splitlines()]
    chain = re.compile(OWN_CHAIN.replace(" > ", ".*;.*"))
    samples = sum(int(count) for _, _, count in lines)
    print("samples", samples)
    print("right-%", 100 * sum(int(n) for stack, _, n in lines if chain.search(stack)) / samples)


def main() -> None:
    profiler, path, workload = sys.argv[1:]
    if workload.startswith("mixed-"):
        return print_right_share(Path(path).read_text(errors="replace"))
    readers = {"ctrprof": from_ctrprof, "perf": from_perf, "bpftrace": from_bpftrace}
    reader = readers.get(profiler.partition("-")[0])
    stacks = list(reader(Path(path).read_text(errors="replace"))) if reader else []
    samples = sum(count for count, _, _ in stacks)
    if samples:
        print("complete-%", 100 * sum(n for n, complete, _ in stacks if complete) / samples)
        # One frame is forgiven: the stripped C library's, between _start and main.
        named = sum(n for n, complete, unnamed in stacks if complete and len(unnamed) <= 1)
        print("named-%", 100 * named / samples)


if __name__ == "__main__":
    main()
