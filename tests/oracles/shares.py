"""shares.py FOLDED ORACLE: the largest difference in total share among the oracle's ten hottest
functions. The oracle's suffix says whose profile it is: see ORACLES."""

import json
import os
import re
import sys
from collections import Counter

# V8's profiler shows collections apart from any function. It cannot sample its own work.
NOT_FOR_V8 = re.compile(
    r"Heap::CollectGarbage|IncrementalMarking::|__restore_rt|node::(profiler|inspector)::"
)


def read_collapsed(path):
    with open(path, errors="replace") as file:
        for line in file:
            text, count = line.rsplit(" ", 1)
            yield text.split(";"), int(count)


def renamed(stacks, rename):
    """A frame that is given no name is left out."""
    return (([name for name in map(rename, stack) if name], count) for stack, count in stacks)


def part(pattern, template=r"\1"):
    return lambda frame: (match := re.search(pattern, frame)) and match.expand(template)


def shares(stacks):
    own, total, samples = Counter(), Counter(), 0
    for stack, count in stacks:
        if stack:
            samples += count
            own[stack[-1]] += count
            total.update(dict.fromkeys(stack, count))
    return own, {name: 100 * count / samples for name, count in total.items()}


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
                file_name = re.search(r"([^/]*/index\.js|[^/]*)$", frame["url"])[1]
                stack.insert(0, f"{name} ({file_name})")
            node = parents[node]
        yield stack, count


def read_jfr(path):
    """Leaves out the samples in a native method, whose innermost frame has no line."""
    with open(path) as file:
        for event in file.read().split("stackTrace = [")[1:]:
            if re.match(r"\n.* line: ", event):
                yield re.findall(r"^\s+(\S+)\(", event.split("\n  ]")[0], re.M)[::-1], 1


def read_perf(path):
    """What `perf script -F ip,sym` prints: a sample is a paragraph, innermost frame first."""
    with open(path, errors="replace") as file:
        for sample in file.read().split("\n\n"):
            yield [line.split(None, 1)[-1] for line in sample.strip().splitlines()][::-1], 1


def read_nytprof(path):
    with open(path) as file:
        rows = [line.rsplit(" ", 2) for line in file]
    own = Counter({name: int(time) for name, time, _ in rows})
    whole = max(int(total) for _, _, total in rows)
    return own, {name: 100 * int(total) / whole for name, _, total in rows}


def without_brackets(text):
    while (shorter := re.sub(r"\[[^][]*\]", "", text)) != text:
        text = shorter
    return text


def from_dotnet_map(frame):
    """From "void [Shop] Shop.Cart`1+<Total>d__3[int]::MoveNext()[Tier1]" to "Shop.Cart`1.Total"."""
    name = part(r"(\S+)::(\S+?)\(", r"\1.\2")(without_brackets(frame)) if "] " in frame else None
    return name and re.sub(r"<(.*)>d\w*(`\d+)?\.MoveNext$", r"\1", name.replace("+", "."))


def any_sample(stack):
    return True


def in_collapsed(rename, is_taken=any_sample):
    return lambda path: shares(
        renamed((sample for sample in read_collapsed(path) if is_taken(sample[0])), rename)
    )


def in_perf(rename):
    """C need not keep frame pointers, so only samples in generated code count."""
    return lambda path: shares(
        renamed((sample for sample in read_perf(path) if is_generated(sample[0])), rename)
    )


def is_generated(stack):
    return bool(stack) and bool(re.search(r"^\$|^stub[ <]|\] .*::|:.*/\d+$|^global::", stack[-1]))


def in_language(stack):
    return stack[-1].endswith("_[j]")


def in_language_or_its_faults(stack):
    user = [frame for frame in stack if not frame.endswith("_[k]")]
    return in_language(user)


def in_rack_application(stack):
    return any("content_length.rb" in frame for frame in stack)


# For each suffix: how it is read, which of our samples it could take, and our names as its own.
ORACLES = {
    ".cpuprofile": (
        lambda path: shares(read_cpuprofile(path)),
        lambda stack: not NOT_FOR_V8.search(";".join(stack)),
        str,
    ),
    # JFR cannot sample the JVM's own code, nor tell a page fault in Java from Java.
    ".jfr": (lambda path: shares(read_jfr(path)), in_language_or_its_faults, str),
    # rbspy gives no class in 3.1. It sees only the thread that holds the lock, and so only
    # some of the server's system calls.
    ".rbspy": (
        in_collapsed(part(r"([^ #.]+) - .*?([^/]+\.r[bu])", r"\1 (\2)"), in_rack_application),
        in_rack_application,
        part(r"[^ #.]+ \(\S*\.r[bu]\)$", r"\g<0>"),
    ),
    ".excimer": (
        in_collapsed(part(r"^([\w\\]+(::\w+)?)$")),
        any_sample,
        lambda frame: part(r"^(.*) \(")(frame.replace("->", "::")),
    ),
    ".nytprof": (read_nytprof, any_sample, part(r"^(\S+::\S+) \(")),
    ".luajit": (in_collapsed(str), any_sample, part(r"^function <.*", r"\g<0>")),
    ".erlang": (
        in_perf(part(r"^\$?(?!global::)(\S+:\S+/\d+)$")),
        in_language,
        part(r"^(\S+)"),
    ),
    ".dotnet": (in_perf(from_dotnet_map), in_language, part(r"^[^[].*", r"\g<0>")),
}


def main(folded, oracle):
    read, is_taken, rename = ORACLES[os.path.splitext(oracle)[1]]
    own, theirs = read(oracle)
    taken = ((stack, count) for stack, count in read_collapsed(folded) if is_taken(stack))
    _, ours = shares(renamed(renamed(taken, part(r"^(.*)_\[j\]$")), rename))
    name = max((n for n, _ in own.most_common(10)), key=lambda n: abs(ours.get(n, 0) - theirs[n]))
    mine = ours.get(name, 0)
    print(f"{abs(mine - theirs[name]):.1f} in {name}: {mine:.1f}% against {theirs[name]:.1f}%")


main(*sys.argv[1:])
