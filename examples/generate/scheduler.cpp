#include <algorithm>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "scheduler.hpp"

namespace generate {
namespace {

/// Whether a request failed because the device's memory was lost, or followed one that did.
bool is_from_restart(const cuactor::Error& error) {
  const cuactor::ErrorCode first = error.cause ? error.cause->code : error.code;
  return first == cuactor::ErrorCode::device_lost || first == cuactor::ErrorCode::stale_handle;
}

}  // namespace

Scheduler::Scheduler(cuactor::Device gpu, const Llama& model, const DecoderOptions& options)
    : gpu_(std::move(gpu)),
      model_(&model),
      options_(options),
      rows_(static_cast<std::size_t>(options.rows)) {}

void Scheduler::add(Conversation conversation) {
  const std::int64_t length = std::ssize(conversation.tokens);
  if (length == 0 || length > options_.context) {
    throw std::invalid_argument(fmt::format("the prompt has {} tokens, but must have from 1 to {}",
                                            length, options_.context));
  }
  // The device would notice a bad id too, but only for the whole batch.
  const std::int64_t vocabulary = model_->config().vocabulary;
  for (const Token token : conversation.tokens) {
    if (token < 0 || token >= vocabulary) {
      throw std::invalid_argument(
          fmt::format("the prompt has the id {}, but ids are from 0 to {}", token, vocabulary - 1));
    }
  }
  if (conversation.tokens_left <= 0) {
    conversation.on_finish(Finish::max_tokens);
    return;
  }
  waiting_.push_back(std::move(conversation));
}

bool Scheduler::is_idle() const {
  return waiting_.empty() &&
         std::ranges::none_of(rows_, [](const auto& row) { return row.has_value(); });
}

void Scheduler::step() {
  admit_waiting();
  const std::vector<Token> next = decode_through_restarts();
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    std::optional<Row>& row = rows_[index];
    if (!row) {
      continue;
    }
    if (const std::optional<Finish> finish = append(row->conversation, next[index])) {
      std::exchange(row, std::nullopt)->conversation.on_finish(*finish);
    }
  }
}

void Scheduler::admit_waiting() {
  for (std::optional<Row>& row : rows_) {
    if (!row && !waiting_.empty()) {
      row = Row{std::move(waiting_.front())};
      waiting_.pop_front();
    }
  }
}

std::vector<Token> Scheduler::decode() {
  if (!decoder_) {
    decoder_.emplace(gpu_, *model_, options_);
  }
  // The graph always runs all rows. An empty one decodes token 0 at position 0, and is ignored.
  std::vector<Token> tokens(rows_.size());
  std::vector<std::int32_t> positions(rows_.size());
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    if (std::optional<Row>& row = rows_[index]) {
      const std::span<const Token> known = row->conversation.tokens;
      if (!std::exchange(row->is_prefilled, true)) {
        decoder_->prefill(static_cast<std::int64_t>(index), known.first(known.size() - 1));
      }
      tokens[index] = known.back();
      positions[index] = static_cast<std::int32_t>(known.size() - 1);
    }
  }
  return decoder_->step(tokens, positions);
}

// The library puts the weights back after a restart, but the cache is gone. The tokens are all
// here, so each conversation is prefilled again as if it were new.
std::vector<Token> Scheduler::decode_through_restarts() {
  constexpr int most_attempts = 8;
  for (int attempt = 1;; ++attempt) {
    try {
      return decode();
    } catch (const cuactor::Exception& failure) {
      if (!is_from_restart(failure.error()) || !gpu_.status() || attempt == most_attempts) {
        throw;
      }
    }
    decoder_.reset();
    for (std::optional<Row>& row : rows_) {
      if (row) {
        row->is_prefilled = false;
      }
    }
  }
}

std::optional<Finish> Scheduler::append(Conversation& conversation, Token token) const {
  if (token < 0) {
    return Finish::overflow;
  }
  conversation.tokens.push_back(token);
  conversation.on_token(token);
  if (std::ranges::count(model_->config().end_tokens, token) > 0) {
    return Finish::end_token;
  }
  if (--conversation.tokens_left == 0) {
    return Finish::max_tokens;
  }
  if (std::ssize(conversation.tokens) > options_.context) {
    return Finish::context;
  }
  return std::nullopt;
}

}  // namespace generate
