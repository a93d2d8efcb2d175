"""The plain libFuzzer harnesses, and the script that ClusterFuzzLite builds them with."""

import json
import re

import pytest

FAULT = "segment-max-empty"
LIBFUZZER_CRASH = 77


@pytest.fixture
def jacfuzz(root, run):
    return lambda *words, code=0: json.loads(
        run(root / "build/jacfuzz", *words, "--json", code=code).stdout
    )


@pytest.fixture
def families(jacfuzz):
    return {op["name"]: op["family"] for op in jacfuzz("ops")}


def check_every_harness(folder, families, jacfuzz, run, tmp_path):
    for scope in {*families.values(), "programs"}:
        harness, corpus = folder / f"fuzz_{scope}", tmp_path / scope
        corpus.mkdir()
        (corpus / "junk").write_bytes(b"\x89JFZ\x01\xff\xff")
        log = run(harness, "-seed=1", "-runs=200", corpus, cwd=tmp_path).stderr
        assert b"LLVMFuzzerTestOneInput" in harness.read_bytes()
        assert int(re.search(r"\((\d+) inline 8-bit counters", log)[1]) > 100
        (corpus / "junk").unlink()
        smallest = sorted(corpus.iterdir(), key=lambda path: path.stat().st_size)[:10]
        reports = jacfuzz("replay", *smallest)
        assert any(report["verdict"] == "ok" for report in reports), scope
        programs = [report["case"]["program"] for report in reports]
        if scope == "programs":
            assert min(map(len, programs)) >= 2
        else:
            assert all(scope in {families[step["op"]] for step in steps} for steps in programs)


def check_a_finding(harness, jacfuzz, run, tmp_path):
    def crash(*words):
        return run(harness, *words, code=LIBFUZZER_CRASH, cwd=tmp_path, JACFUZZ_FAULT=FAULT).stderr

    assert "nonfinite_gradient in segment_max (forward)" in crash("-seed=1", "-runs=200000")
    [artifact] = tmp_path.glob("crash-*")
    [report] = tmp_path.glob("jacfuzz-out/reports/*.json")
    for saved in (artifact, report):
        [replayed] = jacfuzz("replay", saved, "--fault", FAULT, code=1)
        assert replayed["fingerprint"] == json.loads(report.read_text())["fingerprint"]
    assert "segment_max" in crash(artifact)
    run(harness, artifact)
    return artifact


def test_each_family_has_a_harness_and_programs_have_one(root, families, jacfuzz, run, tmp_path):
    check_every_harness(root / "build/harnesses", families, jacfuzz, run, tmp_path)


@pytest.mark.parametrize("scope", ["segments", "programs"])
def test_an_error_aborts_and_leaves_a_report_and_an_artifact(root, jacfuzz, run, tmp_path, scope):
    harness = root / f"build/harnesses/fuzz_{scope}"
    artifact = check_a_finding(harness, jacfuzz, run, tmp_path)

    baseline = tmp_path / "baseline.json"
    jacfuzz("triage", tmp_path / "jacfuzz-out", "--write-baseline", baseline)
    run(harness, artifact, JACFUZZ_FAULT=FAULT, JACFUZZ_BASELINE=baseline)
    # A report that cannot be saved goes to the log.
    log = run(
        harness, artifact, code=LIBFUZZER_CRASH, JACFUZZ_FAULT=FAULT, JACFUZZ_REPORTS=baseline
    ).stderr
    assert '"verdict": "nonfinite_gradient"' in log


def test_an_unknown_fault_is_refused(root, run):
    done = run(root / "build/harnesses/fuzz_programs", "-runs=1", code=2, JACFUZZ_FAULT="none")
    assert 'unknown fault "none"' in done.stderr


def unpack_libcxx(folder, run):
    """Flags for Debian's libc++. Installing it would remove the libunwind that Ceres needs."""
    folder.mkdir()
    run("apt-get", "download", "libc++-19-dev", "libc++abi-19-dev", cwd=folder)
    for package in folder.glob("*.deb"):
        run("dpkg", "--extract", package, folder)
    llvm = folder / "usr/lib/llvm-19"
    # The service's libc++ is static too.
    for shared in llvm.glob("lib/*.so*"):
        shared.unlink()
    return f"-stdlib=libc++ -stdlib++-isystem {llvm}/include/c++/v1 -L{llvm}/lib -Qunused-arguments"


def test_the_clusterfuzzlite_script_builds_them(full, root, families, jacfuzz, run, tmp_path):
    folders = {name: tmp_path / name for name in ("SRC", "WORK", "OUT")}
    for folder in folders.values():
        folder.mkdir()
    (folders["SRC"] / "jacfuzz").symlink_to(root)
    flags = (
        "-O1 -fno-omit-frame-pointer -gline-tables-only -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION "
        "-fsanitize=address -fsanitize-address-use-after-scope -fsanitize=fuzzer-no-link"
    )
    run(
        root / ".clusterfuzzlite/build.sh",
        CC="clang-19",
        CXX="clang++-19",
        CFLAGS=flags,
        CXXFLAGS=f"{flags} {unpack_libcxx(tmp_path / 'libcxx', run)}",
        # Debian's libFuzzer is itself built on libstdc++.
        LIB_FUZZING_ENGINE="-fsanitize=fuzzer -l:libstdc++.so.6",
        SANITIZER="address",
        **folders,
    )
    needed = run("ldd", folders["OUT"] / "fuzz_programs").stdout
    paths = re.findall(r"(?:mpfr|gmp)\S* => (\S+)", needed)
    assert len(paths) == 2 and all(path.startswith(str(folders["OUT"])) for path in paths)
    check_every_harness(folders["OUT"], families, jacfuzz, run, tmp_path)
    check_a_finding(folders["OUT"] / "fuzz_segments", jacfuzz, run, tmp_path)
