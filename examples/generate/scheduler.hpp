#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "decoder.hpp"

namespace generate {

/// Why an answer ended.
enum class Finish : std::uint8_t {
  end_token,   ///< The model ended it.
  max_tokens,  ///< It has as many tokens as were asked for.
  context,     ///< Its row of the cache is full.
  overflow,    ///< The model gave NaN or infinity, as can happen in f16.
};

struct Conversation {
  /// The prompt, to which the answer is added.
  std::vector<Token> tokens{};
  /// How many more tokens it may get.
  std::int64_t tokens_left = 0;
  /// Both are called inside `Scheduler::step`. The end token is passed on like any other.
  std::function<void(Token)> on_token{};
  std::function<void(Finish)> on_finish{};
};

/// Continuous batching: each step decodes one token for all active conversations together, and
/// between steps, finished ones leave their rows to those that wait. Use it from one thread.
class Scheduler {
 public:
  /// `model` must outlive this.
  Scheduler(cuactor::Device gpu, const Llama& model, const DecoderOptions& options);

  /// Throws `std::invalid_argument` for a prompt that the model cannot take.
  void add(Conversation conversation);
  [[nodiscard]] bool is_idle() const;
  /// Gives each active conversation its next token. It carries on through a restart of the device,
  /// and throws `cuactor::Exception` for any other failure.
  void step();

 private:
  struct Row {
    Conversation conversation{};
    bool is_prefilled = false;
  };

  void admit_waiting();
  std::vector<Token> decode();
  std::vector<Token> decode_through_restarts();
  [[nodiscard]] std::optional<Finish> append(Conversation& conversation, Token token) const;

  cuactor::Device gpu_;
  const Llama* model_;
  DecoderOptions options_;
  /// Made at the first step, and again after each restart.
  std::optional<Decoder> decoder_;
  std::vector<std::optional<Row>> rows_;
  std::deque<Conversation> waiting_;
};

}  // namespace generate
