"""Writes what transformers makes of some prompts, for the tests to compare with.

With no arguments it writes data/: three tiny models with random weights, and SmolLM2's tokens.
With a folder, it puts there a model of SmolLM2's shape with random weights, for CUACTOR_LLAMA.
"""

import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file

DATA = Path(__file__).resolve().parent / "data"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 96,
    "initializer_range": 0.25,
    "bos_token_id": 1,
    "eos_token_id": [2, 3],
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def random_model(config):
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Norms and biases start as constants, which would hide a mistake.
            parameter.add_(0.2 * torch.randn_like(parameter))
        parameter.copy_(parameter.bfloat16())
    return model


def greedy(model, prompt, count):
    ids = torch.tensor([prompt])
    whole = model.generate(
        ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=count
    )
    return whole[0, len(prompt) :].tolist()


def write_answers(path, model, prompts, count):
    """Each line has the most new tokens, a prompt, and its greedy answer."""
    lists = [([count], prompt, greedy(model, prompt, count)) for prompt in prompts]
    path.write_text(
        "".join(" ".join(",".join(map(str, ids)) for ids in line) + "\n" for line in lists)
    )


def write_model(folder, config, shard_size="1GB"):
    model = random_model(config)
    ids = torch.randint(4, config.vocab_size, (2, 23))
    reference = {"ids": ids.int(), "logits": model(ids).logits}
    prompts = [torch.randint(4, config.vocab_size, (n,)).tolist() for n in (1, 2, 7, 40, 16, 3, 9)]
    folder.mkdir(parents=True, exist_ok=True)
    write_answers(folder / "answers.txt", model, prompts, 12)
    model.bfloat16().save_pretrained(folder, max_shard_size=shard_size)
    save_file(reference, folder / "reference.safetensors")


def write_smollm2():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    texts = [
        "<|im_start|>user\n",
        tokenizer.apply_chat_template(question, add_generation_prompt=True, tokenize=False),
        "Once upon a time, there was a",
    ]
    write_answers(DATA / "smollm2.txt", model, [tokenizer(text).input_ids for text in texts], 10)


def main():
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    if len(sys.argv) > 1:
        config = transformers.LlamaConfig(
            vocab_size=49152,
            hidden_size=576,
            intermediate_size=1536,
            num_hidden_layers=30,
            num_attention_heads=9,
            num_key_value_heads=3,
            rope_theta=100000,
            tie_word_embeddings=True,
        )
        write_model(Path(sys.argv[1]), config)
        return
    llama = transformers.LlamaConfig(**TINY, rope_parameters=LLAMA3_ROPE, attention_bias=True)
    write_model(DATA / "tiny-llama", llama)
    write_model(DATA / "tiny-mistral", transformers.MistralConfig(**TINY, sliding_window=5), "25KB")
    qwen = transformers.Qwen3Config(**TINY, head_dim=16, tie_word_embeddings=True)
    write_model(DATA / "tiny-qwen3", qwen)
    write_smollm2()


if __name__ == "__main__":
    main()
