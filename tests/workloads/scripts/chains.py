"""chains.py MODE SECONDS: call chains that are known. Lines that end in a mark are looked for."""

import asyncio
import os
import sys
import threading
import time

try:
    import ctypes
    import zlib
except ImportError:
    ctypes = zlib = None  # the build on musl has neither

SECONDS = float(sys.argv[2])


def spin(rounds):
    while rounds:  # hot
        rounds -= 1  # hot


def until_done(action):
    end = time.process_time() + SECONDS
    while time.process_time() < end:
        action()


class Cart:
    """A docstring can fool a scan:
    def fake():
    """

    @staticmethod
    def price():
        def discount():
            spin(50000)  # calls spin

        discount()


def größe_計算():
    Cart.price()


def numbers():
    for _ in range(10):
        spin(20000)
        yield 1


def generators():
    return sum(n for n in numbers())


async def fetch():
    await asyncio.sleep(0)
    spin(200000)


async def serve():
    await fetch()


def coroutines():
    asyncio.run(serve())


def compare(_a, _b):
    spin(2000)
    return 0


def host_tenant():
    from concurrent import interpreters

    interpreters.create().exec(
        "import time\n"
        "def tenant_loop():\n"
        f"    while time.process_time() < {SECONDS}:\n"
        "        for _ in range(100000): pass\n"
        "tenant_loop()"
    )


def through_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 50)(), 50, 4, callback)


def recurse(depth=150):
    return recurse(depth - 1) if depth else spin(200000)


def all_in_turn():
    größe_計算()
    generators()
    coroutines()
    if ctypes:
        through_c()
    recurse()


def copy(data=bytes(4000000)):
    bytearray(data)


def in_libc():
    print("running", flush=True)
    until_done(copy)


def squeeze(data=os.urandom(200000)):
    zlib.compress(data)


def in_thread():
    """The thread has released the GIL, which the main one holds."""
    thread = threading.Thread(target=until_done, args=(squeeze,))
    thread.start()
    until_done(Cart.price)
    thread.join()


def forks():
    for _ in range(int(SECONDS * 20)):
        if not os.fork():
            spin(1000000)
            os._exit(0)
        os.wait()


def reuse():
    """Each function is freed before the next is made, and mostly takes its address."""
    for n in range(int(SECONDS * 20)):
        scope = {"spin": spin}
        exec(compile(f"def made_{n:03}(): spin(1000000)", f"made_{n:03}.py", "exec"), scope)
        scope.pop(f"made_{n:03}")()


def long_nap():
    time.sleep(0.03)


def short_nap():
    time.sleep(0.01)


def stuck(lock=threading.Lock()):
    lock.acquire()
    lock.acquire()


def waits():
    threading.Thread(target=stuck, daemon=True).start()
    print("waiting", flush=True)
    for _ in range(int(SECONDS * 25)):
        long_nap()
        short_nap()


def chains():
    print("running", flush=True)
    until_done(all_in_turn)


for mode in sys.argv[1].split(","):
    globals()[mode]()
