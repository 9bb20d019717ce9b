"""shares.py FOLDED ORACLE: the largest difference in total share among the oracle's ten hottest
functions. The oracle is a .cpuprofile of V8's, or what `jfr print` says of execution samples."""

import json
import os
import re
import sys
from collections import Counter

# V8's profiler shows collections apart from any function. It cannot sample its own work.
NOT_FOR_V8 = re.compile(
    r"Heap::CollectGarbage|IncrementalMarking::|__restore_rt|node::(profiler|inspector)::"
)


def read_cpuprofile(path):
    with open(path) as file:
        profile = json.load(file)
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node["id"] for node in nodes.values() for child in node.get("children", [])}
    for node, count in Counter(profile["samples"]).items():
        stack = []
        while node in parents:
            frame = nodes[node]["callFrame"]
            if frame["url"]:
                name = frame["functionName"] or "(anonymous)"
                stack.insert(0, f"{name} ({os.path.basename(frame['url'])})")
            node = parents[node]
        yield stack, count


def read_jfr(path):
    with open(path) as file:
        for event in file.read().split("stackTrace = [")[1:]:
            yield re.findall(r"^\s+(\S+)\(", event.split("\n  ]")[0], re.M)[::-1], 1


def read_folded(path, is_java):
    with open(path) as file:
        for line in file:
            text, count = line.rsplit(" ", 1)
            # JFR takes these samples only while a thread runs Java.
            if text.endswith("_[j]") if is_java else not NOT_FOR_V8.search(text):
                yield [name[:-4] for name in text.split(";") if name.endswith("_[j]")], int(count)


def shares(stacks):
    own, total, samples = Counter(), Counter(), 0
    for stack, count in stacks:
        if stack:
            samples += count
            own[stack[-1]] += count
            total.update(dict.fromkeys(stack, count))
    return own, {name: 100 * count / samples for name, count in total.items()}


def main(folded, oracle):
    is_java = not oracle.endswith(".cpuprofile")
    own, theirs = shares(read_jfr(oracle) if is_java else read_cpuprofile(oracle))
    _, ours = shares(read_folded(folded, is_java))
    name = max((n for n, _ in own.most_common(10)), key=lambda n: abs(ours.get(n, 0) - theirs[n]))
    mine = ours.get(name, 0)
    print(f"{abs(mine - theirs[name]):.1f} in {name}: {mine:.1f}% against {theirs[name]:.1f}%")


main(*sys.argv[1:])
