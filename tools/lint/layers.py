"""Checks that each folder includes only those above it, and that languages stay in their own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include those on earlier lines, and those before it on its own line.
LAYERS = """
    bpf/abi
    bpf/compat
    bpf/unwind bpf/runtimes
    bpf/events
    src/base
    src/profile
    src/sandbox
    src/net
    src/elf
    src/kernel
    src/process
    src/container
    src/binary
    src/runtimes
    src/unwind src/symbolize
    src/capture
    src/recorder
    src/analysis src/view src/export src/server src/kubectl
    src/cli
""".split()

# Userspace has no use for these, which compile only as BPF.
KERNEL_ONLY = ("bpf/compat", "bpf/events")

# The sampler's maps and programs, libelf and TLS each have one owner.
LIBRARIES = {
    "bpf/": "src/kernel",
    "gelf.h": "src/elf",
    "elfutils/": "src/elf",
    "mbedtls/": "src/net",
}

# What a runtime is called in code, besides its folder's name. "node" is also a machine.
RUNTIME_WORDS = {
    "python": r"python|(?<![a-z])_?Py_?[A-Z]",
    "hotspot": r"hotspot|libjvm",
    "node": r"libnode|node_runtime",
    "ruby": r"ruby",
    "php": r"php",
    "perl": r"(?<![a-z])perl|libperl",
    "lua": r"(?<![a-z])lua|liblua",
    "erlang": r"erlang",
    "dotnet": r"dotnet|coreclr",
    "postgres": r"postgres",
}
RUNTIME_TABLE = Path("src/runtimes/table.c")


def layer_of(path: str) -> str:
    return "/".join(path.split("/")[:2])


def runtime_of(path: str) -> str | None:
    match = re.match(r"(?:src|bpf)/runtimes/(\w+)/|bpf/runtimes/(\w+)\.h", path)
    return (match[1] or match[2]) if match else None


def check_include(path: str, name: str) -> str | None:
    target = name if name.startswith("bpf/") else f"src/{name}"
    if not Path(target).exists():
        return None  # generated, or the kernel's types
    if LAYERS.index(layer_of(target)) > LAYERS.index(layer_of(path)):
        return f"{layer_of(path)} may not use {layer_of(target)}, which is below it"
    if path.startswith("src/") and layer_of(target) in KERNEL_ONLY:
        return f"{layer_of(target)} is for BPF only"
    if runtime_of(target) not in (None, runtime_of(path)):
        return f"only its own files may include {name}"
    return None


def check_line(path: str, line: str) -> Iterator[str]:
    ours = re.match(r'#\s*include "(.*)"', line)
    library = re.match(r"#\s*include <(.*)>", line)
    if ours and (problem := check_include(path, ours[1])):
        yield problem
    for prefix, owner in LIBRARIES.items():
        if library and library[1].startswith(prefix) and path.startswith("src/"):
            if layer_of(path) != owner:
                yield f"only {owner} may use <{library[1]}>"
    for runtime, words in RUNTIME_WORDS.items():
        if runtime != runtime_of(path) and Path(path) != RUNTIME_TABLE:
            if re.search(words, line) or re.search(words.split("|")[0], line, re.IGNORECASE):
                yield f"{runtime} is named outside its own files and {RUNTIME_TABLE}"


def problems() -> Iterator[str]:
    for file in sorted([*Path("bpf").rglob("*.[ch]"), *Path("src").rglob("*.[ch]")]):
        if layer_of(str(file)) not in LAYERS:
            yield f"{file}: its folder has no place in {__file__}"
            continue
        for number, line in enumerate(file.read_text().splitlines(), 1):
            for problem in check_line(str(file), line):
                yield f"{file}:{number}: {problem}"


def main() -> int:
    found = list(problems())
    print(*found, sep="\n", end="\n" if found else "", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
