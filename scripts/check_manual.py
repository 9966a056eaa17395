"""Compiles the C++ blocks of Markdown pages, as one translation unit.

A block stands at namespace scope. Comments on the lines before it change that:
    <!-- before: struct Plan; -->           declarations that the page does not show
    <!-- given: Device gpu, int count -->   the block is a function's body, with these parameters
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(
    r"^(?:<!-- before:(?P<before>(?:(?!-->).)*)-->\n)?"
    r"(?:<!-- given:(?P<given>(?:(?!-->).)*)-->\n)?"
    r"```cpp\n(?P<code>.*?)^```",
    re.MULTILINE | re.DOTALL,
)
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
PRELUDE = """#include <cuactor/cuactor.hpp>
#include <cuactor/serving.hpp>
#include <algorithm>
#include <iostream>
"""


def code_of(page: Path) -> str:
    text = page.read_text("utf-8")
    code = ""
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code")) + 1
        body = f'\n#line {line} "{page}"\n{block["code"]}'
        if block["given"] is not None:
            body = f"auto at_line_{line}({block['given']}) {{{body}}}\n"
        code += f"{block['before'] or ''}\n{body}"
    return code


def unit_of(pages: list[Path]) -> str:
    """Each page has a namespace of its own, and all includes come first."""
    code = "".join(
        f"namespace page_{number} {{\n{code_of(page)}}}\n" for number, page in enumerate(pages)
    )
    includes = "\n".join(INCLUDE.findall(code))
    usings = "using namespace cuactor;\nusing namespace std::chrono_literals;\n"
    return f"{PRELUDE}{includes}\n{usings}{INCLUDE.sub('', code)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", nargs="+", type=Path, required=True)
    parser.add_argument("--compile", nargs=argparse.REMAINDER, required=True, help="and its flags")
    arguments = parser.parse_args()
    command = [*arguments.compile, "-std=c++20", "-fsyntax-only", "-w", "-x", "c++", "-"]
    return subprocess.run(
        command, input=unit_of(arguments.pages), text=True, check=False
    ).returncode


if __name__ == "__main__":
    sys.exit(main())
