"""The oracle's layers include only those below them."""

import re
from pathlib import Path

import pytest

FUZZ = Path(__file__).resolve().parents[2] / "fuzz"
LAYERS = re.search(r"foreach\(folder ([^)]+)\)", (FUZZ / "CMakeLists.txt").read_text())[1].split()
BELOW_ALL = ["case", "support", "target", "jacfuzz"]
ASKS_FOR_THE_KIND = re.compile(
    r"(\.|->)(exact\b|coarse\(|wide\(|allowing_for_rounding)|precision\S* [=!]=|make_\w*reference"
)


def sources(layer):
    found = [path for path in (FUZZ / layer).iterdir() if path.suffix in (".h", ".cpp")]
    assert found
    return found


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_nothing_above_it(layer):
    allowed = BELOW_ALL + LAYERS[: LAYERS.index(layer) + 1]
    for path in sources(layer):
        for folder in re.findall(r'#include "(.+)/[^/]+"', path.read_text()):
            assert folder in allowed, path.name


@pytest.mark.parametrize("layer", LAYERS[LAYERS.index("oracle/measure") + 1 :])
def test_only_the_measurements_know_the_kind_of_reference(layer):
    for path in sources(layer):
        assert not ASKS_FOR_THE_KIND.search(path.read_text()), path.name
