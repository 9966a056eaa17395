"""Writes the node tests that the onnx package generates, for the suite onnx-tests.

Each test gets a folder with model.onnx and data.safetensors. The second holds the tensors
"input NAME" and "output INDEX", and has rtol and atol in its metadata. It leaves out values of
types that cuactor lacks, so a model that has any must be refused.
"""

import argparse
import hashlib
import json
import shutil
import struct
import sys
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

ONNX_VERSION = "1.24."
STAMP = "stamp"
DTYPES = {
    "float32": "F32",
    "float64": "F64",
    "float16": "F16",
    "bfloat16": "BF16",
    "int8": "I8",
    "uint8": "U8",
    "int32": "I32",
    "uint32": "U32",
    "int64": "I64",
    "bool": "BOOL",
}


def as_array(value):
    """None for a sequence, an empty optional, or a dtype that cuactor lacks."""
    import numpy
    import onnx

    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.name in DTYPES:
        return numpy.asarray(value)
    return None


def write_safetensors(path, arrays, metadata):
    header, data = {"__metadata__": metadata}, b""
    for name, array in arrays.items():
        header[name] = {
            "dtype": DTYPES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_case(case, folder):
    [(inputs, outputs)] = case.data_sets
    names = [f"input {info.name}" for info in case.model.graph.input]
    names += [f"output {index}" for index in range(len(outputs))]
    arrays = dict(zip(names, map(as_array, [*inputs, *outputs]), strict=True))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    write_safetensors(
        folder / "data.safetensors",
        {name: array for name, array in arrays.items() if array is not None},
        {"rtol": str(case.rtol), "atol": str(case.atol)},
    )


def write_all(folder):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some cases overflow or divide by zero on purpose.
        cases = collect_testcases()
    for case in cases:
        write_case(case, folder / case.name)
    print(f"Wrote {len(cases)} node tests to {folder}")


def wanted_stamp():
    try:
        installed = version("onnx")
    except PackageNotFoundError:
        installed = "none"
    if not installed.startswith(ONNX_VERSION):
        sys.exit(f"This needs onnx {ONNX_VERSION}x from pip, but {sys.executable} has {installed}")
    script = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
    return f"onnx {installed}, numpy {version('numpy')}, script {script}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="new, empty, or from an earlier run")
    folder = parser.parse_args().folder
    stamp, wanted = folder / STAMP, wanted_stamp()
    if stamp.is_file():
        if stamp.read_text() == wanted:
            print(f"The node tests in {folder} are current")
            return
    elif folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} holds other files; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    stamp.write_text("unfinished\n")
    for model in folder.glob("test_*/model.onnx"):
        shutil.rmtree(model.parent)
    write_all(folder)
    stamp.write_text(wanted)


if __name__ == "__main__":
    main()
