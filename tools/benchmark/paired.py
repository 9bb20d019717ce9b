"""paired.py ROUNDS WORK PROFILER...: how much longer a fixed job takes under each profiler.

The job and each profiler are shell commands. In a round the job runs under each profiler in turn,
and is compared with the runs without one just before and after the round.
"""

import signal
import subprocess
import sys
import time

from slowdown import describe


def seconds_for(work: str) -> float:
    start = time.monotonic()
    subprocess.run(["bash", "-c", work], check=True)
    return time.monotonic() - start


def seconds_under(work: str, command: str) -> float:
    with subprocess.Popen(["bash", "-c", f"exec {command}"], stderr=subprocess.PIPE) as profiler:
        assert profiler.stderr
        if not any(b"sampling has started" in line for line in profiler.stderr):
            sys.exit("the profiler did not start")
        result = seconds_for(work)
        profiler.send_signal(signal.SIGINT)
        profiler.stderr.read()
    return result


def main() -> None:
    rounds, work, commands = int(sys.argv[1]), sys.argv[2], sys.argv[3:]
    losses: list[list[float]] = [[] for _ in commands]
    seconds_for(work)  # for the page cache
    before = seconds_for(work)
    for _ in range(rounds):
        during = [seconds_under(work, command) for command in commands]
        after = seconds_for(work)
        for own, seconds in zip(losses, during):
            own.append(100 * (2 * seconds / (before + after) - 1))
        before = after
    print(f"a job of {before:.1f} s takes longer by", ", ".join(map(describe, losses)))


if __name__ == "__main__":
    main()
