"""Runs cuactor-run as a user does. Usage: drive.py PROGRAM BACKEND [TEST]..."""

import io
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx.parser
from onnx.numpy_helper import from_array, to_array

PROGRAM, BACKEND = os.path.abspath(sys.argv[1]), sys.argv[2]
DOUBLE = "(float[batch, 3] x) => (float[batch, 3] y) { y = Add(x, x) }"
ONES = np.ones((2, 3), np.float32)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def with_header(text, elements=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + elements


class Case(unittest.TestCase):
    """Each test runs in an empty folder."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="cuactor run ")
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)

    def model(self, graph, **saving):
        """Writes m.onnx, from ONNX's text form of a graph."""
        start = '<ir_version: 10, opset_import: ["": 20, "mine": 1]> graph '
        model = onnx.parser.parse_model(start + graph)
        for index, node in enumerate(model.graph.node):
            node.name = f"node{index}"
        for tensor in model.graph.initializer:
            # Only raw bytes can be saved in another file.
            tensor.CopyFrom(from_array(to_array(tensor), tensor.name))
        onnx.save(model, "m.onnx", **saving)
        return model

    def identities(self, dtypes):
        """Writes a model that gives back its inputs x0, x1 and so on, of any shapes."""
        inputs, outputs = (
            ", ".join(f"{dtype}[] {letter}{index}" for index, dtype in enumerate(dtypes))
            for letter in "xy"
        )
        nodes = " ".join(f"y{index} = Identity(x{index})" for index in range(len(dtypes)))
        self.model(f"({inputs}) => ({outputs}) {{ {nodes} }}")

    def start(self, *words, status=0, says=(), **how):
        result = subprocess.run([PROGRAM, *words], capture_output=True, timeout=120, **how)
        output, errors = result.stdout.decode(), result.stderr.decode()
        self.assertEqual(result.returncode, status, output + errors)
        for part in [says] if isinstance(says, str) else says:
            self.assertIn(part, errors if status else output)
        return output

    def call(self, *words, inputs=None, **checks):
        """Each input is an array, or the bytes of a file."""
        for name, value in (inputs or {}).items():
            Path(f"{name}.npy").write_bytes(value if isinstance(value, bytes) else npy(value))
            words = ("--input", f"{name}={name}.npy", *words)
        return self.start("--backend", BACKEND, *words, "m.onnx", **checks)

    def check_output(self, index, expected):
        np.testing.assert_array_equal(np.load(f"out/{index}.npy"), expected, strict=True)


class Arrays(Case):
    def test_every_form_that_numpy_writes_comes_back_the_same(self):
        values = np.arange(24).reshape(2, 3, 4)
        arrays = [
            values.astype(code)
            for code in ["f4", "f8", "f2", "i1", "u1", "i4", "u4", "i8", "?", ">f2", ">i4", ">f8"]
        ]
        arrays += [np.asfortranarray(array) for array in arrays]
        arrays += [np.array(2.5), np.arange(3), np.zeros((2, 0, 3)), np.ones((1,) * 8)]
        native = [array.astype(array.dtype.newbyteorder("="), order="C") for array in arrays]
        codes = [onnx.helper.np_dtype_to_tensor_dtype(array.dtype) for array in native]
        self.identities([onnx.TensorProto.DataType.Name(code).lower() for code in codes])
        files = {f"x{index}": npy(array, (index % 3 + 1, 0)) for index, array in enumerate(arrays)}
        self.call("--output", "out", inputs=files)
        for index, array in enumerate(native):
            self.check_output(index, array)

    def test_bf16_is_read_from_f32_or_its_own_bits_and_saved_as_f32(self):
        self.identities(["bfloat16"] * 2)
        wide = np.array([1.003, -3e38, 7], np.float32)
        narrow = wide.astype(ml_dtypes.bfloat16)
        self.call("--output", "out", inputs={"x0": wide, "x1": narrow}, says="saved as f32")
        for index in 0, 1:
            self.check_output(index, narrow.astype(np.float32))

    def test_headers_of_other_writers_are_read(self):
        self.model(DOUBLE)
        header = '{"shape":(2L,3L),"descr":"=f4","fortran_order":False}\n'
        self.call("--output", "out", inputs={"x": with_header(header, ONES.tobytes())})
        self.check_output(0, 2 * ONES)

    def test_a_bad_file_is_named_with_the_cause(self):
        self.model(DOUBLE)
        archive, good = io.BytesIO(), npy(ONES)
        np.savez(archive, x=ONES)
        start = "{'descr': '<f4', 'fortran_order': False"
        for file, cause in [
            (npy(ONES.astype(float)), "holds f64, not f32; convert it with array.astype(numpy.fl"),
            (npy(ONES.astype(np.int16)), "holds NumPy's dtype '<i2'"),
            (npy(["text"]), "holds NumPy's dtype '<U4'"),
            (npy(np.array([[1], 2], object)), "holds pickled Python objects"),
            (npy(np.zeros(2, [("a", "f4")])), "holds records"),
            (npy(np.ones((1,) * 9)), "has more than 8 axes"),
            (pickle.dumps(ONES), "is a pickle"),
            (archive.getvalue(), "is a ZIP archive, such as an .npz file"),
            (b"", "is empty"),
            (b"1,2,3\n", "is not a .npy file"),
            *((good[:size], "is cut off") for size in (3, 7, 9, 50, len(good) - 1)),
            (good + good, "holds more than one array"),
            (good.replace(b"\1\0", b"\4\0", 1), "has the format version 4.0"),
            (with_header(start + "}"), "its header is damaged: it has no 'shape'"),
            (with_header(start + ", 'shape': (-1, \x1b)}"), r"its header is damaged, at '-1, \x1b"),
            (with_header(start + f", 'shape': ({2**62}, 4)}}"), f"the shape [{2**62}, 4] is too"),
        ]:
            with self.subTest(cause):
                says = [f"x.npy: {cause}", "expects x: f32 [batch, 3]"]
                self.call(inputs={"x": file}, status=1, says=says)


class Running(Case):
    def test_outputs_are_numbered_in_the_models_order_in_a_new_folder(self):
        self.model("(float[3] a, float[3] b) => (float[3] z, float[3] y) {y=Sub(a,b) z=Mul(a,b)}")
        a, b = np.float32([1, 2, 3]), np.float32([4, 6, 8])
        for dtype in "f32", "f16", "bf16":
            words = ("--output", "out/../out/", "--dtype", dtype, "--disable-rewrite", "all")
            self.call(*words, inputs={"b": b, "a": a}, says="0.npy  z: f32 [3]")
            self.check_output(0, a * b)
            self.check_output(1, a - b)

    def test_a_model_with_no_inputs_and_its_weights_beside_it_runs(self):
        graph = "() => (float[2] y) <float[2] w = {1, 2}> { y = Neg(w) }"
        self.model(graph, save_as_external_data=True, location="w", size_threshold=0)
        self.call("--output", "out")
        self.check_output(0, np.float32([-1, -2]))
        os.remove("w")
        self.call(status=1, says="w: No such file")

    def test_wrong_inputs_say_what_was_expected(self):
        self.model(DOUBLE)
        self.call(inputs={"z": ONES}, status=1, says=["no input z", "x: f32 [batch, 3]"])
        self.call("--output", "out", status=1, says="add --input x=FILE.npy")
        self.call("--input", "x=absent.npy", status=1, says="absent.npy: No such file")
        self.call(inputs={"x": ONES.T}, status=1, says=["[3, 2]", "[batch, 3]"])

    def test_wrong_usage_gives_2(self):
        self.start(status=2, says="MODEL")
        self.start("--help", says="--bench")
        for line in [
            *("other.onnx", "--what", "--backend tpu", "--dtype f64", "--output", "--input x.npy"),
            *("--input x=", "--input x=a --input x=b", "--input x=a --shape x=1"),
            *("--shape x=1,", "--shape x=-1", "--shape x=2x3", "--shape x=1,1,1,1,1,1,1,1,1"),
        ]:
            with self.subTest(line):
                self.start("m.onnx", *line.split(), status=2)

    def test_a_file_that_is_no_model_gives_1(self):
        self.call(status=1, says="m.onnx: No such file")
        Path("m.onnx").touch()
        self.call(status=1, says="m.onnx: is empty")

    def test_a_failure_leaves_no_outputs_and_other_files_stay(self):
        self.model(DOUBLE)
        os.mkdir("out")
        for inputs, status, left in [({"x": ONES}, 0, ["0.npy"]), ({"x": ONES.T}, 1, [])]:
            for name in "0.npy", "1.npy", "2024.npy":
                np.save(f"out/{name}", ONES)
            self.call("--output", "out", inputs=inputs, status=status)
            self.assertEqual(sorted(os.listdir("out")), [*left, "2024.npy"])
        self.call("--output", "m.onnx", inputs={"x": ONES}, status=1, says="cannot make the folder")

    def test_an_earlier_output_can_be_an_input(self):
        self.model(DOUBLE)
        self.call("--output", "out", inputs={"x": ONES})
        self.call("--output", "out", "--input", "x=out/0.npy")
        self.check_output(0, 4 * ONES)

    def test_a_full_disk_leaves_no_outputs(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.identities(["double"] * 2)
        # Python ignores SIGXFSZ, and the program inherits that.
        how = {"preexec_fn": limit_files, "restore_signals": False}
        inputs = {"x0": np.ones(1), "x1": np.ones(1000)}
        self.call("--output", "out", inputs=inputs, status=1, says="cannot write", **how)
        self.assertEqual(os.listdir("out"), [])


class Describing(Case):
    def test_it_lists_inputs_and_outputs_and_the_steps_for_given_shapes(self):
        self.model(DOUBLE)
        says = ["x: f32 [batch, 3]", "y: f32 [batch, 3]", "It can run"]
        self.assertNotIn("Add", self.call(says=says))
        self.assertRegex(self.call("--steps", "--shape", "x=5,3"), r"f32 \[5, 3\] .* node0")
        self.model(DOUBLE.replace("batch", "2"))
        self.assertRegex(self.start("m.onnx", says="backend: "), r"\(all\) +1 +1 +1")

    def test_an_unsupported_model_gives_3_and_every_reason(self):
        self.model("(float[1] x) => (float[1] y) { a = mine.First(x) y = mine.Second(a) }")
        self.call(status=3, says=["mine.First", "mine.Second"])
        self.call("--output", "out", inputs={"x": np.int16([1])}, status=3)

    def test_names_from_the_file_stay_printable(self):
        model = self.model(DOUBLE)
        node = model.graph.node[0]
        node.name = node.output[0] = model.graph.output[0].name = "red\x1b[31m"
        onnx.save(model, "m.onnx")
        for option in "--steps", "--bench":
            self.assertNotIn("\x1b", self.call(option, says=r"red\x1b[31m"))

    def test_a_benchmark_draws_valid_inputs_and_shows_where_the_time_goes(self):
        self.model("""(int64[batch, length] ids, float[batch, length] scale) => (float[] y)
            <float[2] table = {1, 2}> { rows = Gather(table, ids) y = Mul(rows, scale) }""")
        says = ["ids: i64 [1, 128]", "first", "median", "spread", "By operator", "By node"]
        self.assertRegex(self.call("--bench", says=says), r"s +[\d.]+% +Gather .* node0")
        self.call("--bench", "--shape", "scale=2,5", says="ids: i64 [2, 5]")
        self.call("--bench", inputs={"scale": ONES}, says="ids: i64 [2, 3]")
        self.identities(["float"])
        self.call("--bench", status=1, says="--shape x0=")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
