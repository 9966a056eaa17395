// One step of examples/generate, against a compiled step in PyTorch.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "decoder.hpp"
#include "pytorch.hpp"
#include "row.hpp"
#include "sample.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

using generate::Token;

/// Rounding to bf16 can reorder the best few tokens, so the one that was drawn need only be near
/// the best in PyTorch's logits. A random token is about four standard deviations below that.
void check_token(Token token, const HostArray& expected) {
  const std::span<const float> logits = expected.view<float>().value();
  const double squares = std::inner_product(logits.begin(), logits.end(), logits.begin(), 0.0);
  const double deviation = std::sqrt(squares / static_cast<double>(logits.size()));
  const auto index = static_cast<std::size_t>(token);
  require_right(index < logits.size() && logits[index] > std::ranges::max(logits) - (deviation / 4),
                "the decoder");
}

/// Each row holds the saved prompt, and every step replaces its last token by one of the row's own.
template <class Baseline>
Samples decoding_steps(const Device& gpu, const std::filesystem::path& folder, std::int64_t batch,
                       int calls, const Baseline& baseline) {
  const SavedSample sample(folder);
  const std::vector<Token> prompt = sample.whole("prompt").values<Token>().value();
  const std::vector<Token> tokens = sample.rows("last_tokens", 0, batch).values<Token>().value();
  const std::vector positions(tokens.size(), static_cast<std::int32_t>(prompt.size() - 1));

  const generate::Llama model(gpu, folder, DType::bf16);
  const generate::Decoder decoder(gpu, model, {.rows = batch, .context = std::ssize(prompt)});
  for (std::int64_t row = 0; row < batch; ++row) {
    decoder.prefill(row, prompt);
  }
  std::vector<Token> next;
  const auto step = [&] { next = decoder.step(tokens, positions); };
  Samples samples = alternate(1, warm_pipelined(calls, step, [] {}), baseline);
  for (std::int64_t row = 0; row < batch; ++row) {
    check_token(next.at(static_cast<std::size_t>(row)), sample.rows("expected", row, 1));
  }
  return samples;
}

}  // namespace

std::vector<Row> decoding_rows(const PyTorch& pytorch) {
  const auto row = [&](const std::string& model, std::int64_t batch, double target) {
    const std::string name = model + "_b" + std::to_string(batch);
    const auto measure = [=, &pytorch](const Device& gpu) {
      constexpr int calls = 20;
      return decoding_steps(gpu, pytorch.exported(model), batch, calls,
                            [&] { return pytorch.time(name, calls); });
    };
    return Row{
        .name = name, .measure = measure, .target = target, .workload = name, .exported = model};
  };
  return {row("decode_135m", 1, 0.8), row("decode_1b", 1, 0.9), row("decode_1b", 32, 0.95)};
}

}  // namespace cuactor::bench
