"""many_methods.py COUNT DIRECTORY: writes Many.java and many.js, which call that many in turn."""

import sys
from pathlib import Path

GROUP = 100  # HotSpot does not compile a method that is much larger than this many calls
LOOP = "{ for (%s i = 0; i < 2000; i++) x = (x * 31 + %d) & 65535; return x; }"


def calls(name: str, numbers: range) -> str:
    return " ".join(f"x = {name}{number}(x);" for number in numbers)


def functions(count: int, head: str, counter: str) -> str:
    """Each of `count` loops, the groups that call them, and `all`, which calls the groups."""
    bodies = {f"loop{n}": LOOP % (counter, n) for n in range(count)}
    for first in range(0, count, GROUP):
        bodies[f"group{first}"] = f"{{ {calls('loop', range(first, first + GROUP))} return x; }}"
    bodies["all"] = f"{{ {calls('group', range(0, count, GROUP))} return x; }}"
    return "".join(f"{head % name} {body}\n" for name, body in bodies.items())


def main() -> None:
    count, directory = int(sys.argv[1]), Path(sys.argv[2])
    java = functions(count, "static int %s(int x)", "int")
    start = "public static void main(String[] arguments) { for (int x = 0;;) x = all(x); }"
    (directory / "Many.java").write_text(f"class Many {{\n{java}{start}\n}}\n")
    script = functions(count, "function %s(x)", "let")
    (directory / "many.js").write_text(f"{script}for (let x = 0;;) x = all(x);\n")


if __name__ == "__main__":
    main()
