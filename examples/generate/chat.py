"""Chats in text with a model that `generate` runs. It passes other options on to `generate`."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import snapshot_download
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

Messages = list[dict[str, str]]
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]


def load_template(folder: Path) -> Callable[[Messages], str]:
    """The model's own way to write a conversation as one text."""
    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    file = folder / "chat_template.jinja"
    source = file.read_text("utf-8-sig") if file.exists() else config.get("chat_template")
    if not isinstance(source, str):
        sys.exit(f"chat: {folder} has no chat template. Take a model that was tuned for chat.")
    template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
        source
    )
    special = {
        name: token["content"] if isinstance(token, dict) else token
        for name in ("bos_token", "eos_token")
        if (token := config.get(name))
    }
    return lambda messages: template.render(
        messages=messages, add_generation_prompt=True, **special
    )


def answer(generate: subprocess.Popen[str], tokenizer: Tokenizer, prompt: str) -> str | None:
    """Prints the answer as it comes, and returns it. A prompt that is refused gives None."""
    assert generate.stdin and generate.stdout
    ids = tokenizer.encode(prompt, add_special_tokens=False).ids
    print(*ids, sep=",", file=generate.stdin, flush=True)
    stream = DecodeStream(skip_special_tokens=True)
    text = ""
    for line in generate.stdout:
        _, event, value = line.rstrip().split(" ", 2)
        if event != "token":
            print("" if value == "end_token" else f" [{value}]")
            return text if event == "finish" else None
        piece = stream.step(tokenizer, int(value)) or ""
        print(piece, end="", flush=True)
        text += piece
    sys.exit("chat: generate has stopped")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("program", type=Path, help="the path of generate")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--max-tokens", default="256")
    options, others = parser.parse_known_args()

    folder = Path(options.model)
    if not folder.is_dir():
        folder = Path(snapshot_download(options.model, allow_patterns=TOKENIZER_FILES))
    render = load_template(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    command = [options.program.resolve(), "--stdin", "--rows", "1", "--model", options.model]
    command += ["--max-tokens", options.max_tokens, *others]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as generate:
        assert generate.stdout
        while (line := generate.stdout.readline()) != "ready\n":
            if not line:
                sys.exit(generate.wait())
            print(line, end="", file=sys.stderr)
        messages: Messages = []
        while True:
            question = {"role": "user", "content": input("> ")}
            text = answer(generate, tokenizer, render([*messages, question]))
            if text is not None:
                messages += [question, {"role": "assistant", "content": text}]


if __name__ == "__main__":
    try:
        main()
    except (EOFError, KeyboardInterrupt):
        print()
    except OSError as error:
        sys.exit(f"chat: {error}")
