// Which route attention takes, and when it builds a plan.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <cuactor/kernels/attention/cudnn_settings.hpp>

#include "kernels/attention/attention_case.hpp"

namespace cuactor::test::attention_plans_tests {
namespace {

/// `route` is how a GPU's must start.
void check_route(const Future<PlanInfo>& prepared, std::string_view route) {
  const Result<PlanInfo>& plan = prepared.get();
  INFO((plan ? plan->route + "; passed over " + plan->passed_over : plan.error().message));
  CHECK((plan && plan->route.starts_with(backend() == Backend::cuda ? route : "mock, blocks")));
}

/// How the route of a small request, or a short one with lengths or a bias, starts.
const char* short_route(const Device& gpu) {
  return gpu.properties().compute_capability >= 80 ? "own kernel, tensor cores" : "";
}

/// One of the three parts of a [batch, sequence, 3, heads, head size] tensor.
Tensor<Half> part_of(const Tensor<Half>& packed, std::int64_t part) {
  const Dims& shape = packed.shape();
  return packed.slice(2, part, part + 1)
      .reshape({shape[0], shape[1], shape[3], shape[4]})
      .permute({0, 2, 1, 3});
}

TEST_CASE("Common attention goes straight to cuDNN", "[device][attention]") {
  const TestDevice device({.plans = {.barred = {"tensor cores"}}});
  const Device& gpu = device.gpu;
  const bool cuda = backend() == Backend::cuda;
  const Dims shape = cuda ? Dims{4, 16, 4096, 128} : Dims{1, 1, 16, 128};
  const auto fresh = [&] { return gpu.zeros<BFloat16>(shape); };
  const auto x = fresh();
  const auto causal = AttentionMask::causal(Anchor::top_left);
  check_route(gpu.prepare(AttentionForward<BFloat16>{x, x, x, fresh(), causal}), "cuDNN (");
  const auto saved = gpu.zeros<float>({shape[0], shape[1], shape[2]});
  check_route(gpu.prepare(AttentionBackward<BFloat16>{x, x, x, x, saved, x, fresh(), fresh(),
                                                      fresh(), causal}),
              "cuDNN (");

  const auto qkv = gpu.zeros<Half>({1, 197, 3, 12, 64});
  const auto y = gpu.zeros<Half>({1, 197, 12, 64}).permute({0, 2, 1, 3});
  AttentionForward<Half> vit{part_of(qkv, 0), part_of(qkv, 1), part_of(qkv, 2), y};
  check_route(gpu.prepare(vit), "cuDNN (");
  const auto dqkv = gpu.zeros<Half>(qkv.shape());
  check_route(
      gpu.prepare(AttentionBackward<Half>{vit.q, vit.k, vit.v, y, gpu.zeros<float>({1, 12, 197}), y,
                                          part_of(dqkv, 0), part_of(dqkv, 1), part_of(dqkv, 2)}),
      "cuDNN, checked (");
  vit.bias = gpu.zeros<Half>({197});
  check_route(gpu.prepare(vit), "cuDNN, repacked, checked (");
  vit.boolean_mask = gpu.zeros<Boolean>({197});
  check_route(gpu.prepare(vit), "cuDNN, checked (");
  vit.soft_cap = 50;
  check_route(gpu.prepare(vit), "matrix products");
}

TEST_CASE("Short attention with a mask or lengths needs no repacking or check",
          "[device][attention]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto qkv = gpu.zeros<Half>({2, 128, 3, 12, 64});
  AttentionForward<Half> bert{part_of(qkv, 0), part_of(qkv, 1), part_of(qkv, 2),
                              gpu.zeros<Half>({2, 12, 128, 64})};
  bert.bias = gpu.zeros<Half>({2, 1, 1, 128});
  check_route(gpu.prepare(bert), short_route(gpu));
  bert.bias = {};
  bert.key_lengths = gpu.zeros<std::int32_t>({2});
  check_route(gpu.prepare(bert), short_route(gpu));
}

TEST_CASE("Small attention stays on our kernels, and much work on wide heads leaves them",
          "[device][attention]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto plain = [&](const Dims& shape) {
    const auto x = gpu.zeros<Half>(shape);
    return AttentionForward<Half>{x, x, x, gpu.zeros<Half>(shape)};
  };
  check_route(gpu.prepare(plain({1, 12, 197, 64})), short_route(gpu));
  AttentionForward<Half> wide = plain({2, 16, 512, 128});
  wide.key_lengths = gpu.zeros<std::int32_t>({2});
  check_route(gpu.prepare(wide), "cuDNN, checked (");
}

TEST_CASE("Decoding builds one plan for all lengths", "[device][attention]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr std::int64_t slots = 512;
  std::vector<std::int32_t> lengths(slots);
  std::iota(lengths.begin(), lengths.end(), 1);
  const auto table = gpu.upload<std::int32_t>({slots}, lengths);
  const auto length = gpu.zeros<std::int32_t>({1});
  const auto cache = gpu.zeros<Half>({1, 8, slots, 64});
  const auto y = gpu.zeros<Half>({slots, 8, 1, 64});
  gpu.send(Fill<Half>{cache, Half(std::nanf(""))});
  AttentionForward<Half> decode{.q = gpu.zeros<Half>({1, 8, 1, 64}),
                                .k = cache,
                                .v = cache,
                                .y = y.slice(0, 0, 1),
                                .mask = AttentionMask::causal(Anchor::bottom_right),
                                .key_lengths = length};
  check_route(gpu.prepare(decode), short_route(gpu));
  std::vector<double> means;
  for (std::int64_t step = 0; step < slots; ++step) {
    gpu.send(Fill<Half>{cache.slice(2, step, step + 1), Half(static_cast<float>(step))});
    gpu.send(Copy<std::int32_t>{table.slice(0, step, step + 1), length});
    decode.y = y.slice(0, step, step + 1);
    gpu.send(decode);
    means.insert(means.end(), 8 * 64, static_cast<double>(step) / 2);
  }
  check_elements(converted<double>(read(gpu, y)), means, DType::f16, 0);
  CHECK(gpu.statistics().plans_built == 1);
}

TEST_CASE("Attention's plans tell strides, dtypes and options apart", "[device][attention]") {
  struct Variant {
    DType dtype;
    Dims strides;
    Parameters parameters{};
  };
  const Dims packed{16384, 4096, 64, 1};
  std::vector<Variant> variants{{DType::f16, packed},
                                {DType::f16, {16384, 64, 256, 1}},
                                {DType::f16, {49152, 64, 768, 1}},
                                {DType::bf16, packed},
                                {DType::f16, packed, {{"scale", {0.5}}}},
                                {DType::f16, packed, {{"anchor", {top_left}}, {"after", {0}}}}};
  Draws draws(1);
  const OperationCase plain = attention_case(draws, {2, 4, 4, 64, 64, 64, 64});
  std::map<Parameters, OperationCase> cases;
  for (const Variant& variant : variants) {
    if (!cases.contains(variant.parameters)) {
      cases[variant.parameters] =
          with_reference({plain.operation, variant.parameters, plain.inputs, plain.outputs});
    }
  }
  for (const int passes : {2, 1}) {
    const TestDevice device;
    for (int pass = 0; pass < passes; ++pass) {
      for (const auto& [dtype, strides, parameters] : variants) {
        const OperationCase& given = cases.at(parameters);
        INFO(given << ", in " << to_string(dtype) << ", with strides " << strides);
        Call call{given, dtype};
        for (const auto& [name, array] : given.inputs) {
          call.operands[name] =
              make_operand(device.gpu, dtype, {array.shape, strides}, array.values);
        }
        const Array& y = given.outputs.at("y");
        call.operands["y"] = nan_operand(device.gpu, dtype, y.shape, Placement::row_major);
        check_success(attention.send(device.gpu, call).get());
        check_elements(read(device.gpu, call.operand("y")), y.values, dtype, 0.5);
      }
      if (pass == 0) {
        std::ranges::reverse(variants);
      }
    }
    CHECK(device.gpu.statistics().plans_built == variants.size());
  }
}

TEST_CASE("Attention takes the next route, or says why there is none", "[device][attention]") {
  const auto decode = [](const Device& gpu) {
    const auto cache = gpu.zeros<BFloat16>({2, 2, 300, 128});
    gpu.send(Fill<BFloat16>{cache, BFloat16(2)});
    const Dims q{2, 8, 1, 128};
    return AttentionForward<BFloat16>{gpu.zeros<BFloat16>(q), cache, cache, gpu.zeros<BFloat16>(q)};
  };
  {
    const TestDevice device({.plans = attention_fallback.plans});
    const auto request = decode(device.gpu);
    const PlanInfo plan = device.gpu.prepare(request).get().value();
    CHECK(plan.route ==
          (backend() == Backend::cuda ? "own kernel, keys shared out" : "mock, single queries"));
    CHECK(plan.passed_over.find("barred") != std::string::npos);
    device.gpu.send(request);
    CHECK(holds_only(device.gpu, request.y, BFloat16(2)));
  }
  const TestDevice device(
      {.plans = {.barred = {"cuDNN", "own kernel", "matrix products", "mock"}}});
  const auto request = decode(device.gpu);
  check_error(device.gpu.send(request).get(), ErrorCode::unsupported, "barred");
  CHECK(holds_only(device.gpu, request.v, BFloat16(2)));
}

TEST_CASE("Attention as matrix products takes its scores in passes", "[device][attention]") {
  Draws draws(1);
  OperationCase given =
      attention_case(draws, {3, 6, 3, 35, 21, 24, 8},
                     {{"anchor", {bottom_right}}, {"after", {2}}, {"soft_cap", {2}}});
  given.inputs["bias"] = exact_array(draws, {3, 6, 35, 21});
  given = with_reference(given);
  // In f16, room for part of the queries, for two key heads, for two batch entries, and for all.
  for (const std::size_t limit : {8'000, 25'000, 70'000, 1'000'000}) {
    const TestDevice device({.plans = {.workspace_limit = limit, .barred = {"own kernel"}}});
    for (const DType dtype : floating_dtypes) {
      check_case(device.gpu, given, dtype);
    }
  }
}

TEST_CASE("Deterministic attention repeats its gradients bit for bit", "[device][attention]") {
  const TestDevice device({.plans = {.deterministic = true}});
  Draws draws(1);
  const std::int64_t keys = backend() == Backend::cuda ? 1024 : 16;
  const OperationCase given =
      backward_of(draws, attention_case(draws, {1, 4, 2, 128, keys, 64, 64}));
  const Arrays first = run_case(device.gpu, attention, given, DType::f16);
  for (int repeat = 0; repeat < 3; ++repeat) {
    for (const auto& [name, array] : run_case(device.gpu, attention, given, DType::f16)) {
      INFO(name);
      CHECK(std::ranges::equal(array.values, first.at(name).values));
    }
  }
}

TEST_CASE("cuDNN gets the simplest mask, and none that it is known to get wrong", "[attention]") {
  using Slot = detail::AttentionSlot;
  const auto settings = [](std::int64_t queries, std::int64_t keys, const AttentionMask& mask,
                           bool lengths = false, std::size_t version = 91900) {
    detail::Arguments arguments{.tensors = {Slot::dy, {.present = false}}};
    for (const std::size_t slot : {Slot::q, Slot::k, Slot::v, Slot::y}) {
      const std::int64_t rows = slot == Slot::k || slot == Slot::v ? keys : queries;
      arguments.tensors[slot] = {detail::Layout::packed({1, 1, rows, 64}), nullptr, DType::f16};
    }
    arguments.tensors[Slot::key_lengths] = {detail::Layout::packed({1}), nullptr, DType::i32,
                                            lengths};
    const auto given = detail::attention_parameters(AttentionForward<Half>{.mask = mask});
    const auto bytes = std::as_bytes(std::span(&given, 1));
    arguments.parameter_bytes.assign(bytes.begin(), bytes.end());
    return detail::attention::cudnn_settings(arguments, version);
  };
  const auto causal = AttentionMask::causal(Anchor::bottom_right);
  const auto square = settings(64, 64, causal).value();
  CHECK((!square.bottom_right && square.after == 0 && !square.before && !square.repairs));
  const auto padded = settings(64, 64, causal, true).value();
  CHECK((padded.bottom_right && padded.lengths && padded.repairs));
  CHECK(!settings(1, 64, causal, true).value().after);
  CHECK(settings(8, 64, AttentionMask::window(Anchor::top_left, 6, 62)).value().before == 6);
  const auto wide = settings(8, 64, AttentionMask::window(Anchor::top_left, 7, 63)).value();
  CHECK((!wide.before && !wide.after));

  const auto window = AttentionMask::window(Anchor::bottom_right, 8, 8);
  check_error(settings(65, 64, causal), ErrorCode::unsupported, "a query without keys");
  check_error(settings(1, 64, window), ErrorCode::unsupported, "one query");
  check_error(settings(64, 2048, window, false, 91400), ErrorCode::unsupported, "9.14.0");
  CHECK(settings(64, 2048, window).has_value());
}

}  // namespace
}  // namespace cuactor::test::attention_plans_tests
