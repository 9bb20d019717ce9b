"""chains.py SAMPLES EXPECTED FILES: how many samples of the mixed node arrived, and were right.

SAMPLES is the sink's output. EXPECTED has each workload's CPU time in samples, which is how many
should arrive. The other shares are of those that did. A peer may leave native frames for its
backend to name. This stands in for the backend, with the symbols of the paths in FILES.
"""

import re
import subprocess
import sys
from bisect import bisect
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

ENTRY = re.compile(r"_start|_dl_start_user|_*clone3?|runtime\.(goexit|mcall|mstart|morestack).*")
KERNEL_ENTRIES = ("entry_SYSCALL", "ret_from_fork")

# A stack is right if it has all the functions of one chain, in this order. Others may lie between.
OWN_CHAIN = r"\bserve\b > \bhandle\b > \brender\b"
WORKLOADS = {
    "java": (
        r"java|C[12] Compiler.*|VM .*",
        [
            OWN_CHAIN,
            "JavaThread.*thread_main_inner > compiler_thread_loop",
            "call_run > VMThread.*run",
        ],
    ),
    "node": ("node", [OWN_CHAIN, "PlatformWorkerThread"]),
    "python": (r"python3\.11", [OWN_CHAIN]),
    "ruby": ("ruby.*", [OWN_CHAIN]),
    "php": ("php.*", [OWN_CHAIN]),
    "go": (
        "gopher",
        [
            r"main\.main > main\.middle > main\.leaf",
            r"main\.main > main\.allocate",
            "runtime.(gc)?[bB]g",
        ],
    ),
    "postgres": ("postgres", ["PostmasterMain > [a-z]Main", "PostmasterMain > StartAutoVac"]),
    "nginx": ("nginx", ["ngx_master_process_cycle > ngx_spawn_process > ngx_process_events"]),
    "jobs": ("job-101|sh|dash", [r"\bmain\b > \bouter\b"]),
}
CHAINS = {
    name: re.compile("|".join(chain.replace(" > ", ".*;.*") for chain in chains))
    for name, (_, chains) in WORKLOADS.items()
}


@cache
def symbols_of(path: str) -> list[tuple[int, int, str]]:
    """The start, end and name of each function, in order."""
    symbols = []
    for table in ("--defined-only", "--dynamic"):
        nm = ["nm", "--defined-only", "--print-size", "--no-sort", table, path]
        for line in subprocess.run(nm, capture_output=True, text=True).stdout.splitlines():
            match line.split():
                case [start, size, "T" | "t" | "W" | "i", name]:
                    symbols.append((int(start, 16), int(start, 16) + int(size, 16), name))
    return sorted(symbols)


def look_up(path: str, address: int) -> str:
    symbols = symbols_of(path)
    after = bisect(symbols, (address, 1 << 64, ""))
    return symbols[after - 1][2] if after and address < symbols[after - 1][1] else ""


def is_complete(functions: list[str], files: list[str]) -> bool:
    """A thread's first functions, in the C library or its loader, may have no symbols."""
    return (
        bool(ENTRY.fullmatch(functions[0]))
        or any(name.startswith("__libc_start_main") for name in functions[:2])
        or (files[0].startswith(("libc.so", "ld-linux")) and len(files) > 2)
        or functions[0].startswith(KERNEL_ENTRIES)  # it has no user stack, as in an exit
    )


def workload_of(process: str) -> str | None:
    return next((name for name, (own, _) in WORKLOADS.items() if re.fullmatch(own, process)), None)


def main() -> None:
    samples, expected, paths = (Path(path).read_text().split("\n")[:-1] for path in sys.argv[1:])
    path_of = {Path(path).name: path for path in paths}
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)

    @cache
    def backend_name(frame: str) -> str:
        function, file, address = frame.rsplit("|", 2)
        if function or file not in path_of:
            return function
        return look_up(path_of[file], int(address, 16))

    for line in samples:
        process, count, *frames = line.split("\t")
        workload = workload_of(process)
        if not workload or not frames or frames[0].startswith("[lost]"):
            continue
        own, files, _ = zip(*(frame.rsplit("|", 2) for frame in reversed(frames)))
        named = [backend_name(frame) for frame in reversed(frames)]
        for figure, holds in (
            ("arrived-%", True),
            ("complete-%", is_complete(named, list(files))),
            ("right-%", bool(CHAINS[workload].search(";".join(named)))),
            ("right-with-no-backend-%", bool(CHAINS[workload].search(";".join(own)))),
        ):
            counts[workload][figure] += int(count) * holds

    for workload, total in map(str.split, expected):
        arrived = counts[workload].pop("arrived-%", 0)
        print(workload, "samples", total)
        print(workload, "arrived-%", 100 * arrived / float(total))
        for figure, holding in counts[workload].items():
            print(workload, figure, 100 * holding / arrived)


if __name__ == "__main__":
    main()
