"""Runs `generate` as a user does. Usage: drive.py PROGRAM DATA_FOLDER BACKEND [TEST]..."""

import os
import signal
import subprocess
import sys
import unittest
from pathlib import Path

PROGRAM, DATA, BACKEND = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
COMMAND = [PROGRAM, "--backend", BACKEND, "--dtype", "f32"]
TINY = ["--model", str(DATA / "tiny-llama")]


def answers_in(path):
    """The options that set the most new tokens, the prompts, and their answers."""
    counts, prompts, answers = zip(*map(str.split, path.read_text().splitlines()), strict=True)
    return ["--max-tokens", counts[0]], list(prompts), list(answers)


def run(*options):
    return subprocess.run([*COMMAND, *options], capture_output=True, text=True, timeout=600)


class Case(unittest.TestCase):
    def check_answers(self, options, prompts, answers):
        result = run(*options, *(word for prompt in prompts for word in ("--ids", prompt)))
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout.splitlines()[-len(answers) :], answers)


class Program(Case):
    limit, prompts, answers = answers_in(DATA / "tiny-llama/answers.txt")

    def test_the_last_lines_are_the_answers_in_order(self):
        self.check_answers([*TINY, *self.limit], self.prompts, self.answers)
        self.check_answers([*TINY, "--max-tokens", "0"], ["1"], [""])

    def test_ids_may_have_spaces_around_them(self):
        spaced = f" {self.prompts[2].replace(',', ', ')}\r\n"
        self.check_answers([*TINY, *self.limit], [spaced], self.answers[2:3])

    def test_a_full_context_ends_an_answer_and_says_so(self):
        result = run(*TINY, "--ids", self.prompts[1], "--context", "4")
        self.assertEqual(result.stdout.split()[-1].split(","), self.answers[1].split(",")[:3])
        self.assertIn("the context is full", result.stderr)

    def test_bad_input_is_refused_with_its_cause(self):
        for options, status, cause in [
            ([], 2, "--ids"),
            (["--ids", "1,,2"], 2, "token ids with commas"),
            (["--ids", "1,2.5"], 2, "token ids with commas"),
            (["--ids", "99999999999"], 2, "token ids with commas"),
            (["--ids", "1", "--top-p", "2"], 2, "--top-p"),
            (["--ids", "1,64"], 1, "the id 64, but ids are from 0 to 63"),
            (["--ids", "1,-1"], 1, "the id -1"),
            (["--ids", ",".join(["5"] * 97)], 1, "97 tokens, but must have from 1 to 96"),
            (["--ids", "1", "--context", "97"], 1, "at most 96 tokens"),
        ]:
            with self.subTest(options):
                result = run(*TINY, *options)
                self.assertEqual(result.returncode, status)
                self.assertIn(cause, result.stderr)

    def test_lines_of_input_are_served_through_a_killed_worker_and_a_bad_line(self):
        command = [*COMMAND, *TINY, *self.limit, "--stdin", "--rows", "2"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as program:
            header = "".join(iter(program.stdout.readline, "ready\n"))
            worker = int(header.split("process ")[1].split()[0])
            print(*self.prompts[:3], sep="\n", file=program.stdin, flush=True)
            lines = [program.stdout.readline()]
            os.kill(worker, signal.SIGKILL)
            print(*self.prompts[3:], "hello", sep="\n", file=program.stdin)
            program.stdin.close()
            lines += program.stdout.readlines()
        self.assertEqual(program.returncode, 0)
        events = [line.rstrip().split(" ", 2) for line in lines]
        for number, answer in enumerate(self.answers, start=1):
            finish = "max_tokens" if answer.count(",") == 11 else "end_token"
            expected = [*(["token", id] for id in answer.split(",")), ["finish", finish]]
            self.assertEqual([event[1:] for event in events if event[0] == str(number)], expected)
        self.assertEqual([event[0] for event in events if event[1] == "error"], ["8"])


class SmolLM2(Case):
    """The default model, from the hub."""

    limit, prompts, answers = answers_in(DATA / "smollm2.txt")

    def test_greedy_tokens_are_transformers_alone(self):
        self.check_answers(self.limit, self.prompts[:1], self.answers[:1])

    def test_greedy_tokens_are_transformers_among_others(self):
        self.check_answers([*self.limit, "--rows", "2"], self.prompts, self.answers)

    def test_chat_answers_in_text(self):
        root = Path(__file__).resolve().parents[2]
        python = root / "build/chat-venv/bin/python"  # ./dev test makes it.
        command = [
            python if python.exists() else sys.executable,
            root / "examples/generate/chat.py",
        ]
        question = "What is the capital of France?\n"
        output = subprocess.check_output(
            [*command, *COMMAND], input=question, text=True, timeout=600
        )
        self.assertEqual(output, "> The capital of France is Paris.\n> \n")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]])
