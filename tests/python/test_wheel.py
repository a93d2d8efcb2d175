import os
import re
import shutil
import subprocess
import sys

import pytest

USE = """
import jacfuzz, torch
assert "site" in jacfuzz.__file__
print(jacfuzz.check(torch.sin, torch.ones(2)).verdict)
"""


def test_the_wheel_works_outside_the_checkout(framework, root, tmp_path):
    if framework != "torch" or sys.version_info < (3, 10):
        pytest.skip("one environment is enough")
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "JACFUZZ_BIN")}
    if shutil.which("ccache"):
        environment["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"

    def run(*command):
        return subprocess.check_output(list(map(str, command)), env=environment, text=True)

    pip = (sys.executable, "-m", "pip", "--quiet")
    # A build folder beside the usual one shares its cached objects.
    run(*pip, "wheel", "--no-deps", "--config-settings=build-dir=build-wheel", root)
    [wheel] = tmp_path.glob("jacfuzz-*-py3-none-linux_*.whl")
    site = tmp_path / "site"
    run(*pip, "install", "--no-deps", "--target", site, wheel)
    environment["PYTHONPATH"] = str(site)

    assert run(sys.executable, "-c", USE) == "ok\n"
    assert "segment_sum" in run(site / "bin/jacfuzz", "ops", "--target", "torch")
    libraries = re.findall(r"lib[\w+]+(?=\.so)", run("ldd", site / "jacfuzz/bin/jacfuzz"))
    assert set(libraries) <= {"libc", "libm", "libgcc_s", "libstdc++"}
