"""Compiles the program again, so it runs only with --wheel."""

import os
import re
import subprocess
import sys

USE = """
import jacfuzz, {framework}
from test_{framework} import Kit
assert "/site/" in jacfuzz.__file__
print(jacfuzz.check(Kit.sin, Kit.tensor([0.5])).verdict)
"""


def test_the_wheel_works_outside_the_checkout(framework, root, tmp_path):
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "JACFUZZ_BIN")}

    def run(*command):
        return subprocess.check_output(list(map(str, command)), env=environment, text=True)

    pip = (sys.executable, "-m", "pip", "--quiet")
    # A build folder beside the usual one shares its objects in ccache.
    run(*pip, "wheel", "--no-deps", "--config-settings=build-dir=build-wheel", root)
    [wheel] = tmp_path.glob("jacfuzz-*-py3-none-linux_*.whl")
    site = tmp_path / "site"
    run(*pip, "install", "--no-deps", "--target", site, wheel)
    environment["PYTHONPATH"] = f"{site}:{root}/tests/python"

    assert run(sys.executable, "-c", USE.format(framework=framework)) == "ok\n"
    assert "segment_sum" in run(site / "bin/jacfuzz", "ops", "--target", framework)
    libraries = re.findall(r"lib[\w+]+(?=\.so)", run("ldd", site / "jacfuzz/bin/jacfuzz"))
    assert set(libraries) <= {*"libc libm libgcc_s libstdc++ libmpfr libgmp".split()}
