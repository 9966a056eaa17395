#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <cuactor/messages/ops/random/sample.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::sample_tests {
namespace {

using Tokens = std::vector<std::int64_t>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(Sample<Any>{.logits = call.tensor("logits"),
                                 .y = call.tensor("y"),
                                 .temperature = call.number("temperature", 1),
                                 .top_k = call.integer("top_k"),
                                 .top_p = call.number("top_p", 1),
                                 .seed = static_cast<std::uint64_t>(call.integer("seed")),
                                 .temperatures = call.tensor("temperatures"),
                                 .top_ks = call.tensor("top_ks"),
                                 .top_ps = call.tensor("top_ps"),
                                 .seeds = call.tensor("seeds"),
                                 .offsets = call.tensor("offsets")});
}

const Family family{"sampling", send};

Tokens tokens_of(const Sender& sender, const Sample<Any>& request) {
  return read(sender, sender.compute(request).as<std::int64_t>());
}

/// 0, 1, 2 and so on.
Tensor<std::int64_t> counting(const Sender& sender, std::int64_t count) {
  Tokens numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return sender.upload({count}, numbers);
}

/// A case whose settings are drawn, each for all rows or for each row.
OperationCase sampling_case(Draws& draws, std::int64_t rows, std::int64_t vocabulary) {
  OperationCase given{"Sample"};
  given.inputs["logits"] = random_array(draws, {rows, vocabulary}, 6, -2);
  given.outputs["y"] = {{rows}, {}, draws.one_of(std::array{DType::i32, DType::i64})};
  const auto draw_setting = [&](const std::string& name, std::array<double, 4> options,
                                DType dtype) {
    given.parameters[name] = {draws.one_of(options)};
    if (draws.between(0, 1) == 1) {
      Array& per_row = given.inputs[name + "s"] = {{rows}, {}, dtype};
      while (std::ssize(per_row.values) < rows) {
        per_row.values.push_back(draws.one_of(options));
      }
    }
  };
  draw_setting("temperature", {0, 0.7, 1, 2}, DType::f32);
  draw_setting("top_k", {0, 0, 5, 300}, DType::i32);
  draw_setting("top_p", {1, 1, 0.9, 0.3}, DType::f64);
  draw_setting("seed", {0, 1, 77, 1e15}, DType::i64);
  given.inputs["offsets"] = random_integers(draws, {rows}, -9, 4096, DType::i32);
  return given;
}

TEST_CASE("Sample draws each token as often as its probability says", "[device][sampling]") {
  constexpr std::int64_t draws = 1100;
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<std::int64_t> offsets = counting(gpu, draws);
  std::uint64_t seed = 0;
  for (const OperationCase& given : read_fixtures(family.name)) {
    const DType dtype = floating_dtypes[(++seed / 3) % floating_dtypes.size()];
    INFO(given << ", in " << to_string(dtype));
    const Array& logits = given.inputs.at("logits");
    const Operand row =
        make_operand(gpu, dtype, detail::Layout::packed(logits.shape), logits.values);
    const Call call{given, dtype};
    const Tokens tokens = tokens_of(gpu, {.logits = row.as<Any>().expand({draws, logits.shape[0]}),
                                          .temperature = call.number("temperature"),
                                          .top_k = call.integer("top_k"),
                                          .top_p = call.number("top_p"),
                                          .seed = seed,
                                          .offsets = offsets});
    std::int64_t token = 0;
    for (const double share : given.outputs.at("probabilities").values) {
      INFO("token " << token);
      const auto count = static_cast<double>(std::count(tokens.begin(), tokens.end(), token++));
      const double deviation = std::sqrt(draws * share * (1 - share));
      CHECK(std::abs(count - (draws * share)) <= (share > 0 ? (4 * deviation) + 1 : 0));
    }
  }
}

TEST_CASE("Sample finds the few likely tokens of a long row", "[device][sampling]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr std::int64_t rows = 16;
  std::vector<float> logits = converted<float>(random_values(70001, 1));
  // They differ in their last bits alone.
  logits[70000] = 30.000004F;
  logits[300] = 30.000002F;
  logits[41234] = 30;
  Sample<Any> request{.logits = gpu.upload({70001}, logits).expand({rows, 70001}),
                      .offsets = counting(gpu, rows)};
  const auto distinct_tokens = [&] {
    const Tokens tokens = tokens_of(gpu, request);
    return std::set(tokens.begin(), tokens.end());
  };
  CHECK(distinct_tokens() == std::set<std::int64_t>{300, 41234, 70000});
  request.top_k = 2;
  CHECK(distinct_tokens() == std::set<std::int64_t>{300, 70000});
}

TEST_CASE("Sample picks the mock's tokens on random cases", "[device][sampling]") {
  check_random_cases(family, [](Draws& draws) {
    return sampling_case(draws, draws.between(0, 6),
                         draws.between(1, draws.one_of(std::array{3, 300, 2000})));
  });
}

TEST_CASE("Sample picks the mock's tokens from real vocabularies", "[device][sampling]") {
  // From compute capability 9.0 on, 2, 4 and 8 blocks share such a row.
  const bool on_gpu = backend() == Backend::cuda;
  check_random_cases(
      family,
      [&](Draws& draws) {
        return sampling_case(draws, 3,
                             on_gpu ? draws.one_of(std::array{9001, 32000, 151936}) : 9001);
      },
      4);
}

TEST_CASE("Greedy sampling takes the first of the highest logits", "[device][sampling]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> logits =
      gpu.upload<float>({3, 4}, {1, 3, 3, 2, -infinity, -1, -0.0F, 0, -3e38F, -infinity, 1, 3e38F});
  CHECK(tokens_of(gpu, {.logits = logits, .temperature = 0}) == Tokens{1, 2, 3});
  CHECK(tokens_of(gpu, {.logits = logits, .top_p = 0}) == Tokens{1, 2, 3});
  CHECK(tokens_of(gpu, {.logits = logits.slice(0, 2, 3), .temperature = 1e-44}) == Tokens{3});
  CHECK(tokens_of(gpu, {.logits = logits.slice(1, 1, 3).slice(0, 2, 3), .temperature = 3e38}) ==
        Tokens{1});
}

TEST_CASE("A row with bad logits or settings gets -1, and harms no other", "[device][sampling]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> logits =
      gpu.upload<float>({4, 2}, {nan, 1, 1, infinity, -infinity, -infinity, -infinity, 1});
  for (const double temperature : {0.0, 1.0}) {
    CHECK(tokens_of(gpu, {.logits = logits, .temperature = temperature}) == Tokens{-1, -1, -1, 1});
  }
  const Tensor<float> good = logits.slice(0, 3, 4).expand({4, 2});
  CHECK(tokens_of(gpu, {.logits = good,
                        .temperatures = gpu.upload<float>({4}, {-1, nan, infinity, 2})}) ==
        Tokens{-1, -1, -1, 1});
  CHECK(tokens_of(gpu, {.logits = good, .top_ps = gpu.upload<float>({4}, {-1, nan, 1.5F, 0})}) ==
        Tokens{-1, -1, -1, 1});
  CHECK(tokens_of(gpu, {.logits = good,
                        .top_ks = gpu.upload<std::int64_t>({4}, {-1, INT64_MIN, INT64_MAX, 1})}) ==
        Tokens{-1, -1, 1, 1});
}

TEST_CASE("A row's token is the same alone, in a batch and in a graph", "[device][sampling]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> logits = gpu.upload({3, 999}, converted<float>(random_values(2997, 1)));
  const auto alone = [&](std::int64_t row, std::uint64_t seed, std::uint64_t offset) {
    return tokens_of(
        gpu,
        {.logits = logits.slice(0, row, row + 1), .top_p = 0.9, .seed = seed, .offset = offset})[0];
  };
  const Tensor<std::int64_t> numbers = counting(gpu, 3);
  const Tensor<std::int64_t> own = gpu.zeros<std::int64_t>({3});
  const Tensor<std::int64_t> shared = gpu.zeros<std::int64_t>({3});
  const Graph graph = recorded(gpu, [&](const Recorder& r) {
    r.send(Sample<float>{
        .logits = logits, .y = own, .top_p = 0.9, .seeds = numbers, .offsets = numbers});
    r.send(Sample<float>{.logits = logits, .y = shared, .top_p = 0.9, .seed = 5, .offset = 7});
  });
  graph.seed(100);
  for (const std::uint64_t replay : {0U, 1U}) {
    gpu.send(graph);
    const std::uint64_t offset = 7 + (replay << 32U);
    CHECK(read(gpu, own) == Tokens{alone(0, 0, 0), alone(1, 1, 1), alone(2, 2, 2)});
    CHECK(read(gpu, shared) ==
          Tokens{alone(0, 105, offset), alone(1, 105, offset), alone(2, 105, offset)});
  }
}

TEST_CASE("A bad Sample is refused with its reason", "[device][sampling]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto refuses = [&](const Sample<Any>& request, std::string_view text) {
    check_error(gpu.compute(request).ready().get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<float> logits = gpu.zeros<float>({2, 3});
  refuses({}, "Sample: logits is not set");
  refuses({.logits = logits.reshape({6})}, "logits has shape [6], but must be [rows, vocabulary]");
  refuses({.logits = logits.slice(1, 0, 0)}, "with a vocabulary from 1 to");
  refuses({.logits = gpu.zeros<std::int32_t>({2, 3})}, "logits holds i32");
  refuses({.logits = logits, .temperature = -1}, "temperature is -1");
  refuses({.logits = logits, .temperature = nan}, "temperature is nan");
  refuses({.logits = logits, .top_k = -1}, "top_k is -1");
  refuses({.logits = logits, .top_p = 1.5}, "top_p is 1.5");
  refuses({.logits = logits, .seeds = counting(gpu, 3)}, "seeds has shape [3], but must have [2]");
  refuses({.logits = logits, .top_ps = counting(gpu, 2)}, "top_ps holds i64");
  check_error(gpu.send(Sample<float>{logits, gpu.zeros<float>({2})}).get(),
              ErrorCode::invalid_argument, "y holds f32, but must hold i32 or i64");
}

}  // namespace
}  // namespace cuactor::test::sample_tests
