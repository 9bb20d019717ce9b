"""A WSGI service with idle threads and a short wait in each request.

While /tmp/fault exists, one request in every 1.5 s also blocks for 200 ms. When each such call
began is appended to /tmp/stalls.
"""

import concurrent.futures
import hashlib
import json
import os
import queue
import threading
import time

FEW_ITEMS = 600
ITEMS = int(os.environ.get("ITEMS", FEW_ITEMS))  # in a request, and not in background work
last_refresh = 0.0


def cache_get():
    time.sleep(0.001)


def refresh_rates():
    with open("/tmp/stalls", "a") as log:
        print(time.time(), file=log)
    time.sleep(0.2)


def render(items=FEW_ITEMS):
    return json.dumps([hashlib.md5(b"%d" % n).hexdigest() for n in range(items)]).encode()


def application(environ, start_response):
    global last_refresh
    cache_get()
    if time.time() - last_refresh > 1.5 and os.path.exists("/tmp/fault"):
        last_refresh = time.time()
        refresh_rates()
    start_response("200 OK", [])
    return [render(ITEMS)]


def take_jobs(jobs):
    while True:
        jobs.get()


def tidy_up():
    while True:
        time.sleep(0.7)
        render()


pool = concurrent.futures.ThreadPoolExecutor(2)
pool.submit(render)
for target, arguments in [
    (take_jobs, [queue.Queue()]),
    (take_jobs, [queue.SimpleQueue()]),
    (take_jobs, [queue.SimpleQueue()]),
    (threading.Event().wait, []),
    (tidy_up, []),
]:
    threading.Thread(target=target, args=arguments, daemon=True).start()
