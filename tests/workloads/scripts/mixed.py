"""Until it is killed, serve calls handle, then render, which keeps the standard library busy."""

import difflib
import itertools
import json


def render(request):
    orders = [{"id": n, "items": {"pen": n, "ink": request % 7}} for n in range(8)]
    before = json.dumps(orders, indent=1).splitlines()
    return list(difflib.ndiff(before, [line.replace("pen", "pin") for line in before]))


def handle(request):
    return len(render(request))


def serve():
    for request in itertools.count():
        handle(request)


handle(0)
print("running", flush=True)
serve()
