// The two requests of a language model with a KV cache: a decoding step, and a chunk of a prompt.

#include <algorithm>
#include <cmath>

#include <cuactor/messages/graph/graph.hpp>

#include "kernels/attention/attention_case.hpp"

namespace cuactor::test::attention_cache_tests {
namespace {

const AttentionMask causal = AttentionMask::causal(Anchor::bottom_right);

TEST_CASE_METHOD(TestDevice, "A decoding step reads each cache up to its length",
                 "[device][attention]") {
  Draws draws(1);
  const Parameters step{
      {"anchor", {bottom_right}}, {"after", {0}}, {"key_lengths", {37, 0, 256, 1}}};
  OperationCase given = attention_case(draws, {4, 9, 3, 1, 256, 64, 64}, step);
  given.outputs.erase("log_sum_exp");
  given = with_reference(given);
  for (const auto& [dtype, garbage] :
       {std::pair{DType::f32, std::nan("")}, std::pair{DType::bf16, std::nan("")},
        std::pair{DType::bf16, 1e30}}) {
    spoil_padding(given, garbage);
    check_case(gpu, given, dtype);
  }
}

TEST_CASE_METHOD(TestDevice, "A prompt in chunks gives what it gives whole",
                 "[device][attention]") {
  constexpr std::int64_t tokens = 71;
  constexpr std::int64_t chunk = 32;
  constexpr std::int64_t capacity = 128;
  Draws draws(1);
  const OperationCase whole = attention_case(draws, {1, 9, 3, tokens, tokens, 64, 64},
                                             {{"anchor", {top_left}}, {"after", {0}}});
  const Arrays expected = run_case(gpu, attention, whole, DType::f64);
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const auto placed = [&](const Dims& shape) {
      return nan_operand(gpu, dtype, shape, Placement::row_major);
    };
    const auto rows = [&](const char* name) {
      const Array& array = whole.inputs.at(name);
      return make_operand(gpu, dtype, detail::Layout::packed(array.shape), array.values).as<Any>();
    };
    const std::array all{rows("q"), rows("k"), rows("v")};
    const Operand y = placed({1, 9, tokens, 64});
    const AttentionForward<Any> request{.q = placed({1, 9, chunk, 64}).as<Any>(),
                                        .k = placed({1, 3, capacity, 64}).as<Any>(),
                                        .v = placed({1, 3, capacity, 64}).as<Any>(),
                                        .y = placed({1, 9, chunk, 64}).as<Any>(),
                                        .mask = causal,
                                        .query_lengths = gpu.zeros<std::int32_t>({1}),
                                        .key_lengths = gpu.zeros<std::int32_t>({1})};
    const Graph graph =
        gpu.record_graph([&](const Recorder& to) { to.send(request); }).get().value();
    for (std::int64_t first = 0; first < tokens; first += chunk) {
      const std::int64_t end = std::min(first + chunk, tokens);
      gpu.send(Copy<Any>{all[0].slice(2, first, end), request.q.slice(2, 0, end - first)});
      gpu.send(Copy<Any>{all[1].slice(2, first, end), request.k.slice(2, first, end)});
      gpu.send(Copy<Any>{all[2].slice(2, first, end), request.v.slice(2, first, end)});
      gpu.send(Fill<std::int32_t>{request.query_lengths, static_cast<std::int32_t>(end - first)});
      gpu.send(Fill<std::int32_t>{request.key_lengths, static_cast<std::int32_t>(end)});
      gpu.send(graph);
      gpu.send(Copy<Any>{request.y.slice(2, 0, end - first), y.as<Any>().slice(2, first, end)});
    }
    check_elements(read(gpu, y), expected.at("y").values, dtype);
    const auto past = request.y.slice(2, tokens % chunk, chunk);
    CHECK(holds_only(gpu, gpu.compute(Cast<Any, float>{past}), 0.0F));
  }
}

TEST_CASE_METHOD(TestDevice, "Attention's work follows the lengths, not the cache's capacity",
                 "[device][attention]") {
  // No machine has the time or the memory to go through this cache.
  const auto cache = filled<float>(gpu, {64}, 2).expand({2, 3, std::int64_t{1} << 40, 64});
  for (const std::int64_t queries : {1, 32}) {
    const Tensor<float> y = gpu.compute(
        AttentionForward<float>{.q = gpu.zeros<float>({2, 9, queries, 64}),
                                .k = cache,
                                .v = cache,
                                .mask = causal,
                                .query_lengths = gpu.upload<std::int32_t>({2}, {1, 0}),
                                .key_lengths = gpu.upload<std::int32_t>({2}, {64, INT32_MAX})});
    CHECK(holds_only(gpu, y.slice(0, 0, 1).slice(2, 0, 1), 2.0F));
    CHECK(holds_only(gpu, y.slice(0, 1, 2), 0.0F));
  }
}

}  // namespace
}  // namespace cuactor::test::attention_cache_tests
