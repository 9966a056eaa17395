#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "decoder.hpp"

namespace generate {

using namespace cuactor;

Decoder::Decoder(const Device& gpu, const Llama& model, const DecoderOptions& options)
    : gpu_(gpu),
      model_(&model),
      batch_{.tokens = gpu.zeros<Token>({options.rows, 1}),
             .starts = gpu.zeros<std::int32_t>({options.rows}),
             .cache = model.make_cache(gpu, options.rows, options.context),
             .status = index_status(gpu)} {
  const auto record_step = [&](const Recorder& graph) {
    const Tensor<float> logits = model.logits(graph, model.forward(graph, batch_));
    // A draw depends only on the seed and the position. So a conversation gets the same tokens in
    // any row, beside any others, and after a restart.
    const Sampling& sampling = options.sampling;
    const auto seeds = graph.upload<std::int64_t>({1}, {static_cast<std::int64_t>(sampling.seed)});
    const AnyTensor next = graph.compute(Sample<float>{.logits = logits.select(1, 0),
                                                       .temperature = sampling.temperature,
                                                       .top_k = sampling.top_k,
                                                       .top_p = sampling.top_p,
                                                       .seeds = seeds.expand({options.rows}),
                                                       .offsets = batch_.starts},
                                         {.dtype = DType::i32});
    static_cast<void>(graph.download(next.as<Token>()));  // It comes with each replay's result.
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
  gpu_.send(CopyFromHost<Token>{tokens, batch_.tokens});
  gpu_.send(CopyFromHost<std::int32_t>{positions, batch_.starts});
  const Future<Replay> replay = gpu_.send(graph_);
  const Future<void> checked = check_indices(gpu_, batch_.status);

  std::vector<Token> next = replay.get().value().download<Token>().value();
  checked.get().value();
  return next;
}

}  // namespace generate
