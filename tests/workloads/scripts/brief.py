"""brief.py spin|naps: imports little that an emulated machine would be slow to load."""

import sys
import time


def spin():
    end = time.process_time() + 1.5
    while time.process_time() < end:
        sum(range(1000))
    squeeze()


def squeeze():
    """The first samples in a library are deferred, after the kernel has walked Python's frames."""
    import zlib

    zlib.compress(bytes(20 << 20))


def naps():
    """Each is too short for userspace to walk."""
    for _ in range(300):
        time.sleep(0.005)


globals()[sys.argv[1]]()
