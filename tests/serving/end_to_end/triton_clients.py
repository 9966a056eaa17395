"""Serves MiniLM, and compares what NVIDIA's tritonclient gets with onnxruntime's answers.

Usage: triton_clients.py PROGRAM BACKEND [unittest's arguments]
"""

import queue
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import onnxruntime
import tritonclient.grpc
import tritonclient.http
from grpc_health.v1 import health_pb2, health_pb2_grpc
from huggingface_hub import hf_hub_download
from server import Server
from tritonclient.utils import InferenceServerException

PROGRAM, BACKEND = sys.argv[1:3]
OUTPUT = "last_hidden_state"
PADDED = """
format = 1
[batching]
max_batch = 8
max_delay_ms = 200
[batching.padding.sequence_length]
lengths = [16, 32]
"""


def setUpModule():
    global SERVER, REFERENCE
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    files = {"minilm": "model.onnx", "padded": "model.onnx", "quantized": "model_quantized.onnx"}
    for name, file in files.items():
        (folder / name / "1").mkdir(parents=True)
        source = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}")
        (folder / name / "1/model.onnx").symlink_to(source)
    (folder / "padded/cuactor.toml").write_text(PADDED)
    REFERENCE = onnxruntime.InferenceSession(folder / "minilm/1/model.onnx")
    SERVER = Server(PROGRAM, folder, "--backend", BACKEND, "--allow-model-control")
    unittest.addModuleCleanup(SERVER.stop)


def sentences(seed, rows, length):
    ids = np.random.default_rng(seed).integers(1000, 30000, (rows, length))
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


class Protocol:
    """The cases that both protocols share."""

    def setUp(self):
        self.client = self.enterContext(self.connect())

    def connect(self):
        return self.library.InferenceServerClient(SERVER.addresses[self.scheme])

    def tensors(self, arrays, **options):
        inputs = []
        for name, array in arrays.items():
            inputs.append(self.library.InferInput(name, list(array.shape), "INT64"))
            inputs[-1].set_data_from_numpy(array, **options)
        return inputs

    def check(self, result, arrays):
        expected = REFERENCE.run(None, arrays)[0]
        np.testing.assert_allclose(result.as_numpy(OUTPUT), expected, atol=1e-4, strict=True)

    def call_at_once(self, model, requests):
        """For each request, from a thread of its own: the result, or the exception."""

        def call(arrays):
            with self.connect() as client:
                try:
                    return client.infer(model, self.tensors(arrays))
                except InferenceServerException as error:
                    return error

        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(call, requests))

    def counts(self, model):
        answer = self.client.get_inference_statistics(model, **self.as_json)
        (counted,) = answer["model_stats"]
        return np.array([int(counted.get(f"{key}_count", 0)) for key in ("inference", "execution")])

    def test_concurrent_callers_of_mixed_lengths_get_their_own_answers(self):
        lengths = [3, 5, 5, 5, 9, 9, 14, 16, 17, 23, 32, 40]
        requests = [sentences(seed, 1 + seed % 2, length) for seed, length in enumerate(lengths)]
        before = self.counts("padded")
        for model in "minilm", "padded":
            for result, arrays in zip(self.call_at_once(model, requests), requests, strict=True):
                self.check(result, arrays)
        rows, batches = self.counts("padded") - before
        self.assertEqual(rows, 18)
        self.assertLess(batches, len(requests))

    def test_a_token_past_the_table_fails_alone(self):
        requests = [sentences(seed, 1, 6) for seed in range(5)]
        requests[2]["input_ids"][0, 3] = 1_000_000
        results = self.call_at_once("padded", requests)
        self.assertIn("1000000", results[2].message())
        self.assertIn(results[2].status(), ("400", "StatusCode.INVALID_ARGUMENT"))
        for index in 0, 1, 3, 4:
            self.check(results[index], requests[index])

    def test_health_and_metadata(self):
        self.assertTrue(self.client.is_server_live() and self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("minilm", "1"))
        self.assertFalse(self.client.is_model_ready("minilm", "2"))
        self.assertFalse(self.client.is_model_ready("absent"))
        self.assertEqual(self.client.get_server_metadata(**self.as_json)["name"], "cuactor")
        metadata = self.client.get_model_metadata("minilm", **self.as_json)
        self.assertEqual(metadata["versions"], ["1"])
        (output,) = metadata["outputs"]
        self.assertEqual((output["name"], output["datatype"]), (OUTPUT, "FP32"))
        self.assertEqual([int(size) for size in output["shape"]], [-1, -1, 384])

    def test_a_model_whose_rows_mix_does_not_batch(self):
        for model, most in ("minilm", 32), ("padded", 8), ("quantized", 0):
            answer = self.client.get_model_config(model, **self.as_json)
            self.assertEqual(answer.get("config", answer).get("max_batch_size", 0), most)

    def test_compression_a_chosen_output_and_an_id(self):
        arrays = sentences(0, 1, 4)
        outputs = [self.library.InferRequestedOutput(OUTPUT)]
        result = self.client.infer(
            "minilm", self.tensors(arrays), "1", outputs, request_id="é 1", **self.compressed
        )
        self.check(result, arrays)
        self.assertEqual(result.get_response(**self.as_json)["id"], "é 1")

    def test_errors_name_their_cause(self):
        arrays = sentences(0, 1, 4)
        with self.assertRaisesRegex(InferenceServerException, "absent"):
            self.client.infer("absent", self.tensors(arrays))
        with self.assertRaisesRegex(InferenceServerException, "no output logits"):
            outputs = [self.library.InferRequestedOutput("logits")]
            self.client.infer("minilm", self.tensors(arrays), outputs=outputs)
        del arrays["attention_mask"]
        with self.assertRaisesRegex(InferenceServerException, "attention_mask is missing"):
            self.client.infer("minilm", self.tensors(arrays))

    def test_unloading_and_loading(self):
        def state():
            index = self.client.get_model_repository_index(**self.as_json)
            models = index["models"] if isinstance(index, dict) else index
            return [model["state"] for model in models if model["name"] == "quantized"]

        for _ in range(2):
            self.client.unload_model("quantized")
            self.assertEqual(state(), ["UNAVAILABLE"])
        self.assertTrue(self.client.is_server_ready())
        self.client.load_model("quantized")
        self.assertEqual(state(), ["READY"])
        with self.assertRaisesRegex(InferenceServerException, "folders alone"):
            self.client.load_model("quantized", config="{}")
        with self.assertRaises(InferenceServerException):
            self.client.load_model("..")


class Http(Protocol, unittest.TestCase):
    library, scheme = tritonclient.http, "http"

    def setUp(self):
        super().setUp()
        self.as_json = {}
        self.compressed = {"request_compression_algorithm": "gzip"}

    def test_tensors_as_json(self):
        arrays = sentences(1, 2, 5)
        inputs = self.tensors(arrays, binary_data=False)
        outputs = [self.library.InferRequestedOutput(OUTPUT, binary_data=False)]
        self.check(self.client.infer("minilm", inputs, outputs=outputs), arrays)

    def test_metrics_show_the_batches(self):
        self.client.infer("minilm", self.tensors(sentences(0, 1, 4)))
        with SERVER.connect() as connection:
            text = connection.call("GET", "/metrics")[1].decode()
        self.assertRegex(text, r'(?m)^cuactor_model_batches_total\{[^}]*"minilm"[^}]*\} [1-9]')


class Grpc(Protocol, unittest.TestCase):
    library, scheme = tritonclient.grpc, "grpc"

    def setUp(self):
        super().setUp()
        self.as_json = {"as_json": True}
        self.compressed = {"compression_algorithm": "gzip"}

    def test_a_stream(self):
        answers = queue.Queue()
        self.client.start_stream(lambda result, error: answers.put(error or result))
        requests = {str(length): sentences(length, 1, length) for length in (3, 4, 7)}
        for name, arrays in requests.items():
            self.client.async_stream_infer("minilm", self.tensors(arrays), request_id=name)
        while requests:
            result = answers.get(timeout=120)
            self.check(result, requests.pop(result.get_response().id))
        self.client.stop_stream()

    def test_the_standard_health_service(self):
        with grpc.insecure_channel(SERVER.addresses["grpc"]) as channel:
            for service in "", "minilm":
                request = health_pb2.HealthCheckRequest(service=service)
                answer = health_pb2_grpc.HealthStub(channel).Check(request)
                self.assertEqual(answer.status, answer.SERVING)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
