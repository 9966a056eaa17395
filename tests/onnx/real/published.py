"""Compares cuactor-run with onnxruntime on models from the Hugging Face hub.

Usage: published.py PROGRAM BACKEND [MiniLM | QuantizedMiniLM | Piper | Kokoro]...
"""

import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from program import call, padded_mask, relative_error, run

PROGRAM, BACKEND = Path(sys.argv[1]), sys.argv[2]


class Case(unittest.TestCase):
    source = ("the repository", "the file")

    @classmethod
    def fetch(cls):
        return hf_hub_download(*cls.source)

    @classmethod
    def setUpClass(cls):
        cls.model = cls.fetch()
        # The reference computes each node as the file has it.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        cls.reference = onnxruntime.InferenceSession(cls.model, options)

    def both(self, inputs, *options):
        """Our first output, and onnxruntime's."""
        actual = run([PROGRAM, self.model, "--backend", BACKEND, *options], inputs)
        return actual[0], self.reference.run(None, inputs)[0]

    def check(self, inputs, limit, *options):
        shape = next(iter(inputs.values())).shape
        with self.subTest(shape=shape, options=options):
            error = relative_error(*self.both(inputs, *options))
            print(type(self).__name__, shape, *options, f"error {error:.1e}", flush=True)
            self.assertLess(error, limit)


def sentences(batch, length):
    random = np.random.default_rng(length)
    mask = padded_mask(batch, length)
    return {
        "input_ids": random.integers(1000, 30000, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, mask.shape) * mask,
    }


class MiniLM(Case):
    source = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def test_it_matches_at_several_shapes(self):
        for shape in (1, 1), (2, 7), (3, 40), (1, 200):
            self.check(sentences(*shape), 1e-4)

    def test_it_matches_without_rewrites(self):
        self.check(sentences(3, 9), 1e-4, "--disable-rewrite", "all")

    def test_it_is_close_in_f16(self):
        self.check(sentences(3, 9), 2e-2, "--dtype", "f16")

    def test_the_example_prints_the_start_of_a_vector(self):
        ids = np.array([[101, 7592, 2088, 102]])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        line = call([PROGRAM.with_name("example-model"), self.model]).splitlines()[-1]
        expected = self.reference.run(None, inputs)[0][0, 0, :3]
        np.testing.assert_allclose(np.array(line.split(), float), expected, atol=1e-4)


class QuantizedMiniLM(Case):
    source = ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")

    def test_it_matches_at_several_shapes(self):
        # The last bit of an activation can round it to another of its 256 levels, and each later
        # layer then rounds more of them differently.
        for shape in (1, 3), (2, 7), (3, 40):
            self.check(sentences(*shape), 5e-2)


class Piper(Case):
    source = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")

    def test_it_matches_without_noise_at_several_shapes(self):
        for lengths in [3], [21], [11, 6]:
            lengths = np.array(lengths)
            phonemes = np.random.default_rng(1).integers(1, 100, (len(lengths), lengths.max()))
            inputs = {
                "input": phonemes * (np.arange(lengths.max()) < lengths[:, None]),
                "input_lengths": lengths,
                # The noise, the duration, and the noise of the durations.
                "scales": np.array([0, 1, 0], np.float32),
            }
            self.check(inputs, 1e-3)


class Kokoro(Case):
    source = ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")

    @classmethod
    def fetch(cls):
        # Its vocoder takes the phases of a spectrum as features. In an empty bin those are rounding
        # noise, so even onnxruntime disagrees with itself at two levels of optimization. This copy
        # takes the bins' real parts in their place.
        model = onnx.load(super().fetch())
        place = "/decoder/decoder/generator/"
        (features,) = (node for node in model.graph.node if node.name == place + "Concat_3")
        features.input[1] = place + "Gather_4_output_0"
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        onnx.save(model, f"{folder.name}/model.onnx")
        return f"{folder.name}/model.onnx"

    def test_it_matches_at_several_lengths(self):
        for phonemes in [50], [50, 83, 54, 156, 57, 135, 4]:
            inputs = {
                "input_ids": np.array([[0, *phonemes, 0]]),
                "style": np.random.default_rng(1).normal(0, 0.1, (1, 256)).astype(np.float32),
                "speed": np.ones(1, np.float32),
            }
            self.check(inputs, 2e-2)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
