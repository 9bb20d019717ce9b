"""slowdown.py SOCKET ROUNDS COMMAND...: how much a profiler slows a redis that is under load.

A shared machine's speed drifts by more than the answer within seconds. So each short window with
the profiler is compared with the windows just before and after it, many times over. The same is
done with no profiler, which shows the method's own noise.
"""

import signal
import socket
import statistics
import subprocess
import sys
import time

WINDOW = 0.25
WARM_UP = 0.4  # for the files to be read, and for the rate limits to settle
Z_95 = 1.96


def commands_served(server: socket.socket) -> int:
    server.sendall(b"INFO stats\r\n")
    reply = b""
    while not reply.endswith(b"\r\n\r\n"):
        reply += server.recv(65536)
    return int(reply.split(b"total_commands_processed:")[1].split()[0])


def throughput(server: socket.socket) -> float:
    before, start = commands_served(server), time.monotonic()
    time.sleep(WINDOW)
    return (commands_served(server) - before) / (time.monotonic() - start)


def throughput_with(server: socket.socket, command: list[str]) -> float:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as profiler:
        assert profiler.stderr
        if not any(b"sampling has started" in line for line in profiler.stderr):
            sys.exit("the profiler did not start")
        time.sleep(WARM_UP)
        result = throughput(server)
        profiler.send_signal(signal.SIGINT)
        profiler.stderr.read()
    return result


def percent_lost(before: float, during: float, after: float) -> float:
    return 100 * (1 - 2 * during / (before + after))


def describe(losses: list[float]) -> str:
    """The median, and the ranks between which it lies with 95% confidence."""
    ranked = sorted(losses)
    outside = max(int((len(ranked) - Z_95 * len(ranked) ** 0.5) / 2), 0)
    low, high = ranked[outside], ranked[-1 - outside]
    return f"{statistics.median(ranked):.1f}% ({low:.1f} to {high:.1f})"


def main() -> None:
    path, rounds, command = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
    losses, noise = [], []
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(path)
        last = throughput(server)
        for _ in range(rounds):
            control, before = throughput(server), throughput(server)
            during, after = throughput_with(server, command), throughput(server)
            noise.append(percent_lost(last, control, before))
            losses.append(percent_lost(before, during, after))
            last = after
    print(f"{describe(losses)} of its throughput is lost; with no profiler, {describe(noise)}")


if __name__ == "__main__":
    main()
