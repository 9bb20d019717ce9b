"""brief.py spin|naps: imports nothing that an emulated machine would be slow to load."""

import sys
import time


def spin():
    end = time.process_time() + 1.5
    while time.process_time() < end:
        sum(range(1000))


def naps():
    """Each is too short for userspace to walk."""
    for _ in range(300):
        time.sleep(0.005)


globals()[sys.argv[1]]()
