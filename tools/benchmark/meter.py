"""meter.py FILE SECONDS COMMAND...: runs a profiler, and writes what it cost to FILE.

Each line is a name and a figure. While this runs, the kernel times every BPF program.
"""

import ctypes
import os
import platform
import sys
import time
from pathlib import Path

BPF_CALL = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32
POLL_SECONDS = 0.05
STEADY_SECONDS = 30


def fields(path: Path) -> dict[str, str]:
    """A file of /proc with a name and a value on each line; empty if it is gone."""
    try:
        pairs = (line.partition(":") for line in path.read_text().splitlines())
    except OSError:
        return {}
    return {name: value.strip() for name, _, value in pairs}


def descriptors(pid: int) -> list[dict[str, str]]:
    try:
        return [fields(path) for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    except OSError:
        return []


def family(pid: int) -> list[int]:
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [pid] + [other for child in children for other in family(int(child))]


def cpu_seconds(pid: int) -> float:
    """Of a process's first thread, and of the children that it has waited for."""
    try:
        own = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
        children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    except OSError:
        return 0
    return own / 1e9 + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


class Meter:
    def __init__(self) -> None:
        self.resident_kib = 0
        self.peaks: dict[int, int] = {}
        self.maps: dict[str, int] = {}
        self.programs: dict[str, tuple[int, int]] = {}
        self.totals: list[tuple[float, float]] = []  # a time, and the CPU used by then

    def most_since_last_look(self, pid: int) -> int:
        status = fields(Path(f"/proc/{pid}/status"))
        now, peak = (int(status.get(key, "0").split()[0]) for key in ("VmRSS", "VmHWM"))
        earlier, self.peaks[pid] = self.peaks.get(pid, 0), peak
        return peak if peak > earlier else now

    def look(self, pid: int, with_bpf: bool) -> None:
        """Pages that processes share, such as the C library's, count once for each."""
        total = sum(self.most_since_last_look(member) for member in family(pid))
        self.resident_kib = max(self.resident_kib, total)
        infos = (info for member in family(pid) for info in descriptors(member))
        for info in infos if with_bpf else []:
            if "map_id" in info and "memlock" in info:
                self.maps[info["map_id"]] = int(info["memlock"])
            elif int(info.get("run_cnt", "0")):
                timing = int(info["run_time_ns"]), int(info["run_cnt"])
                self.programs[info["prog_id"]] = timing
        if with_bpf:
            in_bpf = sum(total for total, _ in self.programs.values()) / 1e9
            self.totals.append((time.monotonic(), in_bpf + sum(map(cpu_seconds, family(pid)))))

    def steady_percent(self) -> float:
        """Of one CPU, with BPF, in the last two thirds of the run."""
        (start, before), (end, after) = self.totals[len(self.totals) // 3], self.totals[-1]
        return 100 * (after - before) / (end - start)


def main() -> int:
    report, seconds, *command = sys.argv[1:]
    attributes = ctypes.create_string_buffer(8)
    if ctypes.CDLL(None).syscall(BPF_CALL, BPF_ENABLE_STATS, attributes, 8) < 0:
        sys.exit("meter.py: the kernel will not time BPF programs")

    meter = Meter()
    start = time.monotonic()
    pid = os.posix_spawnp(command[0], command, os.environ)
    for tick in range(sys.maxsize):
        ended, status, usage = os.wait4(pid, os.WNOHANG)
        if ended:
            break
        late = time.monotonic() - start > float(seconds)
        meter.look(pid, tick % 10 == 5 and not late)
        time.sleep(POLL_SECONDS / 10 if late else POLL_SECONDS)

    figures = {
        "cpu-s": usage.ru_utime + usage.ru_stime,
        "wait-s": time.monotonic() - start - float(seconds),
        "resident-MB": meter.resident_kib * 1024 / 1e6,
    }
    if meter.programs:
        total, runs = max(meter.programs.values(), key=lambda timing: timing[1])
        figures |= {"bpf-us": total / runs / 1e3, "maps-MB": sum(meter.maps.values()) / 1e6}
    if float(seconds) >= STEADY_SECONDS:
        figures["steady-%"] = meter.steady_percent()
    lines = (f"{name} {figure}\n" for name, figure in figures.items())
    Path(report).write_text("".join(lines))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main())
