"""Real reports for tests, and the schemas to hold them against."""

from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource
from samples import read, save

ROOT = Path(__file__).resolve().parents[2]
FAULT = "segment-max-empty"
FAULTY_CASE = ROOT / "corpus" / "cases" / f"{FAULT}.json"
CAMPAIGN = ["fuzz", "--fault", FAULT, "--ops", "segment_max", "--runs", 600]
# Ends an element, a script, a table cell, a code fence and a quoted word; then clears a terminal.
AWKWARD = "</script><img src=x onerror=alert(1)> ]]> &amp; | ``` *a* [b](c) '\"$(d) größe \x1b[2J"


def validate(document, kind):
    schemas = {path.name: read(path) for path in (ROOT / "schemas").glob("*.json")}
    resources = [(name, Resource.from_contents(schema)) for name, schema in schemas.items()]
    schema = schemas[f"{kind}.schema.json"]
    Draft202012Validator.check_schema(schema)
    Draft202012Validator(schema, registry=Registry().with_resources(resources)).validate(document)


def error_report(jacfuzz):
    """nonfinite_gradient in segment_max, forward mode, on 2 by 3 elements."""
    (report,) = jacfuzz("replay", FAULTY_CASE, "--fault", FAULT, "--json", code=1).json
    return report


def warning_report(jacfuzz):
    (report,) = jacfuzz("replay", FAULTY_CASE.with_name("softmax-mask.json"), "--json", code=0).json
    return report


def renumbered(report, number, **fields):
    """The report as that of another fault."""
    return {**report, "fingerprint": f"v1-{number:012x}", **fields}


def baseline(path, reasons):
    known = [{"fingerprint": key, "reason": reason} for key, reason in reasons.items()]
    return save(path, {"format": 1, "known": known})
