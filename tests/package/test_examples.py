"""The examples as a user builds them: outside the checkout, and with the system's compiler."""

import json
import os
import re
import shutil

import pytest

JOBS = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count())
ADAPTERS = """
foreach(test adapters mistakes)
  add_executable(${{test}} "{0}/${{test}}.cpp")
  target_include_directories(${{test}} PRIVATE .)
  target_link_libraries(${{test}} PRIVATE jacfuzz::jacfuzz Ceres::ceres GTest::gtest_main)
endforeach()
add_executable(docs docs.cpp)
target_include_directories(docs PRIVATE "{0}")
target_link_libraries(docs PRIVATE jacfuzz::jacfuzz Ceres::ceres GTest::gtest_main)
set_target_properties(docs PROPERTIES CXX_STANDARD 20)
set_target_properties(geometry mistakes cost_function PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
"""
DISABLED = "--gtest_also_run_disabled_tests"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, root, run):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", root / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def source_of(docs):
    """A test for each example that asserts something."""
    tests = []
    for page, code in docs.blocks("cpp"):
        code = re.sub(r"(?m)^#include.*", "", code)
        if "EXPECT_" in code:
            name = re.search(r'"(\w+)"', code)[1]
            tests.append(code if "TEST(" in code else f"TEST({page}, {name}) {{\n{code}}}")
    return "\n".join(['#include "docs.h"', "namespace docs {", *tests, "}"])


def build_examples(folder, root, run, docs, *options):
    shutil.copytree(root / "examples", folder / "source")
    (folder / "source/docs.cpp").write_text(source_of(docs))
    with (folder / "source/CMakeLists.txt").open("a") as project:
        project.write(ADAPTERS.format(root / "tests/package"))
    run("cmake", "-S", folder / "source", "-B", folder / "build", "-G", "Ninja", *options)
    run("cmake", "--build", folder / "build", "--parallel", JOBS)
    return folder / "build"


@pytest.fixture(scope="module")
def examples(tmp_path_factory, root, run, docs, prefix):
    folder = tmp_path_factory.mktemp("examples")
    flags = "-O1 -Wall -Wextra -Wno-missing-field-initializers -Werror"
    options = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_FLAGS={flags}"
    return build_examples(folder, root, run, docs, *options)


def test_the_package_stands_alone(prefix, root, run):
    for header in prefix.glob("include/jacfuzz/*"):
        assert not re.search("#include.*(mpfr|gmp|[Ff]uzzer|nlohmann)", header.read_text()), header
    for file in prefix.glob("lib*/cmake/jacfuzz/*"):
        assert str(root) not in file.read_text()
    assert run(prefix / "bin/jacfuzz", "--version").stdout.startswith("jacfuzz ")


@pytest.mark.parametrize(
    "example", ["hand_written", "autodiff", "geometry", "cost_function", "adapters", "mistakes"]
)
def test_an_example_passes_without_libfuzzer(examples, run, example):
    assert re.search(r"PASSED  \] [1-9]", run(examples / example).stdout)
    symbols = run("nm", examples / example).stdout
    assert "LLVMFuzzer" not in symbols


def test_a_failure_shows_its_input_and_later_tests_still_run(examples, run):
    output = run(examples / "hand_written", DISABLED, "--gtest_repeat=2", code=1).stdout
    assert output.count("error: nonfinite_gradient in prod (forward)") == 2
    assert "const Eigen::VectorXd x{{0.0}};\njacfuzz::check(f, x);" in output


def test_the_examples_of_the_docs_pass_but_for_the_two_that_show_a_fault(examples, run):
    output = run(examples / "docs", code=1).stdout
    assert set(re.findall(r"FAILED  \] (\w+\.\w+)", output)) == {"Prod.Gradient", "cpp.atan2"}
    assert "PASSED  ] 6 tests" in output


def failure(run, program, test):
    """The text of one failing example, and the numbers of its minimal input."""
    output = run(program, DISABLED, f"--gtest_filter=*{test}", code=1).stdout
    values = " ".join(re.findall(r"^const .+? \w+(?: = |\{)(.*);$", output, re.MULTILINE))
    return output, [float(word) for word in re.findall(r"[-+.e\d]+", values)]


@pytest.mark.parametrize("example", ["autodiff", "cost_function"])
def test_the_power_fault_of_eigen_and_ceres_is_found(examples, run, example):
    output, numbers = failure(run, examples / example, "PowerZero")
    assert "nonfinite_gradient in pow0" in output
    assert "gives nan, expected 0" in output
    assert numbers == [0]


@pytest.mark.parametrize("example", ["autodiff", "cost_function"])
def test_the_atan2_fault_of_eigen_and_ceres_is_found(examples, run, example):
    output, numbers = failure(run, examples / example, "Atan2")
    assert "nonfinite_gradient in atan2" in output
    assert 0 < max(map(abs, numbers)) < 1e-150


def test_an_op_of_ones_own_gets_the_whole_command_line(examples, run, tmp_path):
    def own_op(*words, code=0):
        return json.loads(
            run(examples / "own_op", *words, "--json", code=code, cwd=tmp_path).stdout
        )

    assert {"name": "cube", "family": "user"}.items() <= own_op("ops")[-1].items()
    campaign = own_op("fuzz", "--ops", "cube", "--runs", 1000, "--seed", 1, "--corpus", "corpus")
    assert campaign["verdicts"]["ok"] > 500
    assert campaign["reach"]["cube"]["orders"] == [1, 2, 3]
    assert all(
        report["replay"].startswith("own_op replay") for report in own_op("replay", "corpus")
    )


def test_add_subdirectory_serves_too(full, tmp_path, root, run, docs):
    options = f"-DJACFUZZ_CHECKOUT={root}", "-DCMAKE_CXX_FLAGS=-O1"
    build = build_examples(tmp_path, root, run, docs, *options)
    assert "0 tests failed out of 5" in run("ctest", "--test-dir", build).stdout


def test_a_missing_library_stops_the_build_with_the_command_that_installs_it(root, run, tmp_path):
    lacking = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Eigen3", "CLI11")]
    configured = run("cmake", "-S", root, "-B", tmp_path, "-G", "Ninja", *lacking, code=1)
    said = " ".join(configured.stderr.split())
    assert "without Eigen3, CLI11" in said and "libeigen3-dev" in said
