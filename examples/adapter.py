"""A whole adapter for the pipe protocol. It has jacfuzz check a sine with a wrong derivative."""

import base64
import json
import subprocess
import sys

import numpy as np

CASE = {
    "inputs": [{"name": "x", "dtype": "f64", "shape": [], "data": [0.5]}],
    "program": [{"out": "y", "op": "call", "args": ["x"]}],
}
HELLO = {
    "protocol": 1,
    "framework": "mine",
    "version": "1",
    "ops": [{"name": "call"}],
    "job": {"kind": "check", "function": "sine", "cases": [CASE]},
}


def decode(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text))


def encode(numbers: np.ndarray) -> str:
    return base64.b64encode(numbers.tobytes()).decode()


def evaluate(request: dict) -> np.ndarray:
    """For one number, a jvp and a vjp are the same product."""
    x = decode(request["points"]["data"])
    if not request["levels"]:
        return np.sin(x)
    [level] = request["levels"]
    return -np.cos(x) * decode(level["seeds"]["data"])  # The mistake is this sign.


def main(program: str = "jacfuzz") -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen([program, "lend"], stdin=pipe, stdout=pipe, text=True) as process:

        def send(**message: object) -> None:
            print(json.dumps(message), file=process.stdin, flush=True)

        send(**HELLO)
        for request in map(json.loads, process.stdout):
            if request["request"] == "bind":
                x = decode(request["case"]["inputs"][0]["data"])
            elif request["request"] == "values":
                result = {"dtype": "f64", "shape": [], "data": encode(np.sin(x))}
                send(status="ok", tensors=[result])
            elif request["request"] == "evaluate":
                send(status="ok", results=encode(evaluate(request)))
            elif request["request"] == "script":
                send(status="ok", script="")
            elif request["request"] == "done":
                print(request["reports"][0]["report"]["summary"])


if __name__ == "__main__":
    main(*sys.argv[1:])
