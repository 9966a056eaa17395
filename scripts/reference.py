"""Makes the API reference from the public headers, with Doxygen.

Given a header, it prints that header as Doxygen should see it. Doxygen calls it so for each one.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from check_includes import ENTRY_HEADERS
from includes import ROOT, reached_from

HIDDEN_BASE = re.compile(r" : public detail::(\w+) \{$", re.MULTILINE)
# Doxygen has not seen the template of std::coroutine_traits<cuactor::Future<T>> and the like. The
# comment of such a specialization goes to the class that it is for.
STD_SPECIALIZATION = re.compile(
    r"((?:^///.*\n)*)^template <.*>\nstruct std::\w+<([\w:]+)(?s:.*?)^\};", re.MULTILINE
)


def filtered(header: Path) -> str:
    text = header.read_text("utf-8")

    def members_of(base: re.Match[str]) -> str:
        """Doxygen leaves out `detail`, so a public class takes the members of a base from there."""
        body = re.search(rf"^class {base[1]} \{{(?s:(.*?))^\}};", text, re.MULTILINE)
        if not body:
            sys.exit(f"{header}: error: the base class detail::{base[1]} is not in this header")
        return " {" + body[1]

    shown = STD_SPECIALIZATION.sub(
        r"/// @class \2\n/// @details\n\1", HIDDEN_BASE.sub(members_of, text)
    )
    # Programs do not derive from our classes, and Doxygen has no option to hide protected members.
    return shown.replace("\n protected:", "\n private:")


def run_doxygen() -> int:
    headers = {str(header) for entry in ENTRY_HEADERS for header in reached_from(Path(entry))}
    version = re.findall(r"project\(cuactor VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    variables = {"CUACTOR_HEADERS": " ".join(sorted(headers)), "CUACTOR_VERSION": version[0]}
    return subprocess.call(
        ["doxygen", "docs/reference/Doxyfile"], cwd=ROOT, env=os.environ | variables
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.stdout.buffer.write(filtered(Path(sys.argv[1])).encode())
    else:
        sys.exit(run_doxygen())
