#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "decoder.hpp"

namespace generate {

using namespace cuactor;

/// The elements of a status, which are zero while no index was bad.
constexpr std::int64_t status_size = 2;

Decoder::Decoder(const Device& gpu, const Llama& model, const DecoderOptions& options)
    : gpu_(gpu),
      model_(&model),
      rows_(options.rows),
      inputs_(gpu.zeros<std::int32_t>({2, rows_})),
      outputs_(gpu.zeros<std::int64_t>({rows_ + status_size})),
      seed_(gpu.upload<std::int64_t>({1}, {static_cast<std::int64_t>(options.sampling.seed)})),
      batch_{.tokens = inputs_.select(0, 0).reshape({rows_, 1}),
             .starts = inputs_.select(0, 1),
             .cache = model.make_cache(gpu, rows_, options.context),
             .status = outputs_.slice(0, rows_, rows_ + status_size)} {
  const auto record_step = [&](const Recorder& graph) {
    const Tensor<float> logits = model.logits(graph, model.forward(graph, batch_));
    // A draw depends only on the seed and the position. So a conversation gets the same tokens in
    // any row, beside any others, and after a restart.
    const Sampling& sampling = options.sampling;
    graph.send(Sample<float>{.logits = logits.select(1, 0),
                             .y = outputs_.slice(0, 0, rows_),
                             .temperature = sampling.temperature,
                             .top_k = sampling.top_k,
                             .top_p = sampling.top_p,
                             .seeds = seed_.expand({rows_}),
                             .offsets = batch_.starts});
  };
  graph_ = gpu.record_graph(record_step).get().value();
}

void Decoder::prefill(std::int64_t row, std::span<const Token> tokens) const {
  // Each new shape costs some plans, so prompts of all lengths are cut into the same few sizes.
  constexpr std::size_t largest_chunk = 256;
  for (std::size_t start = 0; start < tokens.size();) {
    const auto chunk =
        tokens.subspan(start, std::min(std::bit_floor(tokens.size() - start), largest_chunk));
    const Batch batch{
        .tokens = gpu_.upload<Token>({1, std::ssize(chunk)}, {chunk.begin(), chunk.end()}),
        .starts = gpu_.upload<std::int32_t>({1}, {static_cast<std::int32_t>(start)}),
        .cache = batch_.cache.row(row),
        .status = batch_.status};
    static_cast<void>(model_->forward(gpu_, batch));
    start += chunk.size();
  }
}

std::vector<Token> Decoder::step(const std::vector<Token>& tokens,
                                 const std::vector<std::int32_t>& positions) const {
  std::vector<std::int32_t> inputs = tokens;
  inputs.insert(inputs.end(), positions.begin(), positions.end());
  gpu_.send(CopyFromHost<std::int32_t>{std::move(inputs), inputs_});
  gpu_.send(graph_);
  // If either of those fails, so does this.
  const std::vector<std::int64_t> outputs = gpu_.download(outputs_).get().value();

  if (bad_indices_in(std::span(outputs).last(status_size)).front()) {
    check_indices(gpu_, batch_.status).get().value();  // Clears the status, and throws its error.
  }
  return {outputs.begin(), outputs.end() - status_size};
}

}  // namespace generate
