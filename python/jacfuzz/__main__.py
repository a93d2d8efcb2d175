"""The `jacfuzz` command."""

import os
import sys

from .protocol.program import find_program


def main() -> None:
    try:
        program = find_program()
    except FileNotFoundError as error:
        print(f"jacfuzz: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    # Workers run in the environment that holds this package, unless the user names another.
    python = os.environ.get("JACFUZZ_PYTHON") or sys.executable
    os.execve(program, ["jacfuzz", *sys.argv[1:]], {**os.environ, "JACFUZZ_PYTHON": python})


if __name__ == "__main__":
    main()
