"""Spends three seconds of CPU time in a loop that is hot enough to be compiled, below C code."""
import ctypes
import time


def weigh(n):
    total = 0
    for i in range(n):
        total += i * i
    return total


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(a, b):
    weigh(20000)
    return 0


def sort_rows():
    libc, rows = ctypes.CDLL(None), (ctypes.c_int * 2)()
    while time.process_time() < 3:
        libc.qsort(rows, 2, 4, compare)


sort_rows()
