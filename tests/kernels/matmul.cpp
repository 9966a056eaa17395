#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/random/random_fill.hpp>

#include "kernels/activation_options.hpp"
#include "support/family.hpp"

namespace cuactor::test::matmul_tests {
namespace {

using detail::Layout;

/// Drawn cases leave out `thresholded_relu`, whose jump would magnify a sum's rounding.
constexpr auto last_activation = static_cast<std::int64_t>(Activation::softsign);
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Future<void> send(const Sender& sender, const Call& call) {
  return detail::visit_floating(call.dtype, [&]<class T>() {
    return sender.send(Matmul<T>{call.tensor<T>("a"), call.tensor<T>("b"), call.tensor<T>("y"),
                                 call.tensor<T>("bias"), Activation{call.integer("activation")},
                                 call.number("alpha", 1), call.number("beta"),
                                 activation_options_of(call)});
  });
}

/// The default options, and on a GPU those that lead elsewhere.
std::vector<Family> families() {
  std::vector<Family> all{{"matmul", send}};
  if (backend() == Backend::cuda) {
    all.push_back({.name = "matmul", .send = send, .plans = {.barred = {"cuBLASLt"}}});
    all.push_back({.name = "matmul", .send = send, .plans = {.time_engines = true}});
  }
  return all;
}

struct Case {
  Layout a{};
  Layout b{};
  Layout y{};
  std::optional<Layout> bias{};
  Activation activation = Activation::identity;
  double alpha = 1;
};

Layout packed(const Dims& shape) {
  return Layout::packed(shape);
}

Layout transposed(const Dims& shape) {
  return layout_of(shape, Placement::transposed);
}

Layout strided(const Dims& shape) {
  return layout_of(shape, Placement::strided);
}

Layout misaligned(const Dims& shape) {
  return layout_of(shape, Placement::misaligned);
}

struct Inputs {
  Operand a{};
  Operand b{};
  Operand bias{};
  Activation activation = Activation::identity;
  double alpha = 1;
};

/// On a GPU, it also checks the route, if one is given.
std::vector<double> multiply(const Device& gpu, const Inputs& in, const Layout& layout,
                             const std::string& route = {}) {
  const Operand y =
      make_operand(gpu, in.a.ref.dtype, layout,
                   std::vector<double>(static_cast<std::size_t>(layout.count()), nan));
  const auto [prepared, outcome] = detail::visit_floating(y.ref.dtype, [&]<class T>() {
    const Matmul<T> request{in.a.as<T>(),    in.b.as<T>(),  y.as<T>(),
                            in.bias.as<T>(), in.activation, in.alpha};
    return std::pair{gpu.prepare(request).get(), gpu.send(request).get()};
  });
  check_success(outcome);
  if (backend() == Backend::cuda && !route.empty()) {
    INFO((prepared ? prepared->passed_over : prepared.error().message));
    CHECK((prepared ? prepared->route : "") == route);
  }
  return outcome ? read(gpu, y) : std::vector<double>{};
}

/// Where the matrix that serves the output at `at` starts among the input's values.
std::size_t matrix_start(const Operand& input, const Dims& at) {
  const Dims& shape = input.ref.layout.shape;
  Dims start = Dims::filled(shape.size(), 0);
  for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) {
    start[axis] = shape[axis] == 1 ? 0 : at[axis + at.size() - shape.size()];
  }
  return row_major_index(start, shape);
}

std::size_t last_of(const Dims& dims, std::size_t skipped = 0) {
  return static_cast<std::size_t>(dims[dims.size() - 1 - skipped]);
}

std::vector<double> reference(const Inputs& in, const Dims& shape) {
  const std::size_t depth = last_of(in.a.ref.layout.shape);
  std::vector<double> y;
  for (const Dims& at : all_coordinates(shape)) {
    const std::size_t a = matrix_start(in.a, at) + (last_of(at, 1) * depth);
    const std::size_t b = matrix_start(in.b, at) + last_of(at);
    double sum = in.bias.values.empty() ? 0 : in.bias.values[last_of(at)];
    for (std::size_t step = 0; step < depth; ++step) {
      sum += in.a.values[a + step] * in.b.values[b + (step * last_of(shape))];
    }
    y.push_back(in.alpha * detail::activate(in.activation, sum));
  }
  return y;
}

std::string describe(const Layout& layout) {
  return to_string(layout.shape) + " by " + to_string(layout.strides) + " at " +
         std::to_string(layout.offset);
}

void check_case(const Device& gpu, DType dtype, const Case& given, const std::string& route) {
  INFO("a " << describe(given.a) << ", b " << describe(given.b) << ", y " << describe(given.y)
            << ", bias " << (given.bias ? describe(*given.bias) : "none"));
  CAPTURE(to_string(dtype), given.activation, given.alpha);
  const auto random = [&](const Layout& layout, std::uint32_t seed) {
    const auto count = static_cast<std::size_t>(layout.count());
    return make_operand(gpu, dtype, layout, random_values(count, seed));
  };
  const Inputs inputs{random(given.a, 3), random(given.b, 4),
                      given.bias ? random(*given.bias, 5) : Operand{}, given.activation,
                      given.alpha};
  const double typical = std::sqrt(static_cast<double>(last_of(given.a.shape) + 1)) / 3;
  check_elements(multiply(gpu, inputs, given.y, route), reference(inputs, given.y.shape), dtype,
                 typical);
}

Operand constant(const Device& gpu, DType dtype, const Dims& shape, double value) {
  const auto count = static_cast<std::size_t>(packed(shape).count());
  return make_operand(gpu, dtype, packed(shape), std::vector<double>(count, value));
}

OperationCase draw_case(Draws& draws) {
  Dims a;
  Dims b;
  Dims y;
  for (std::int64_t axis = draws.between(0, 3); axis > 0; --axis) {
    const std::int64_t size = draws.between(1, 3);
    const std::int64_t broadcast = draws.between(0, 3);
    y.push_back(size);
    if (broadcast != 0 || !a.empty()) {
      a.push_back(broadcast == 0 ? 1 : size);
    }
    if (broadcast != 1 || !b.empty()) {
      b.push_back(broadcast == 1 ? 1 : size);
    }
  }
  const auto size = [&] {
    return draws.between(0, 29) == 0 ? 0 : draws.one_of(std::array{1, 1, 2, 3, 8, 16, 17, 40});
  };
  const auto matrices = [](Dims shape, std::int64_t rows, std::int64_t columns) {
    shape.push_back(rows);
    shape.push_back(columns);
    return shape;
  };
  const std::int64_t m = size();
  const std::int64_t n = size();
  const std::int64_t k = size();
  const std::int64_t activation = draws.between(0, 1) == 0 ? 0 : draws.between(1, last_activation);
  const double beta = draws.one_of(std::array{0.0, 0.0, 0.7});
  OperationCase given{.operation = "Matmul",
                      .parameters = {{"activation", {static_cast<double>(activation)}},
                                     {"alpha", {draws.one_of(std::array{1.0, 1.0, -0.3})}},
                                     {"beta", {beta}},
                                     {"unusual", {static_cast<double>(draws.between(0, 1))}}},
                      .inputs = {{"a", random_array(draws, matrices(a, m, k))},
                                 {"b", random_array(draws, matrices(b, k, n))}},
                      .outputs = {{"y", {matrices(y, m, n)}}},
                      .scale = 1 + (std::sqrt(static_cast<double>(k)) / 3)};
  if (draws.between(0, 1) == 1) {
    given.inputs["bias"] = random_array(draws, {n});
  }
  if (beta != 0) {
    given.inputs["y"] = random_array(draws, matrices(y, m, n));
  }
  return given;
}

TEST_CASE("Matmul matches PyTorch", "[device][matmul]") {
  for (const Family& family : families()) {
    CAPTURE(family.plans.barred, family.plans.time_engines);
    check_fixtures(family);
  }
}

TEST_CASE("Matmul matches the mock on random cases", "[device][matmul]") {
  for (const Family& family : families()) {
    CAPTURE(family.plans.barred, family.plans.time_engines);
    check_random_cases(family, draw_case, family.plans.time_engines ? 20 : 150);
  }
}

TEST_CASE("Each of matmul's routes gives the right answer", "[device][matmul]") {
  constexpr Activation relu = Activation::relu;
  const Layout a = packed({24, 40});
  const Layout b = packed({40, 16});
  const Layout y = packed({24, 16});
  const Layout bias = packed({16});
  const std::vector<std::pair<std::string, Case>> cases{
      {"cuBLASLt", {a, b, y}},
      {"cuBLASLt", {a, b, y, bias, relu}},
      {"cuBLASLt", {transposed({24, 40}), b, y, bias}},
      {"cuBLASLt", {a, transposed({40, 16}), y, bias}},
      {"cuBLASLt", {transposed({24, 40}), transposed({40, 16}), transposed({24, 16})}},
      {"cuBLASLt", {misaligned({24, 40}), misaligned({40, 16}), misaligned({24, 16})}},
      {"cuBLASLt", {{{24, 40}, {48, 1}}, {{40, 16}, {1, 56}}, {{24, 16}, {32, 1}}, bias, relu}},
      {"cuBLASLt", {packed({1, 512}), transposed({512, 1000}), packed({1, 1000}), packed({1000})}},
      // Batches: plain, with one b, with one a, with strides that break alignment, interleaved.
      {"cuBLASLt", {packed({2, 3, 24, 40}), packed({2, 3, 40, 16}), packed({2, 3, 24, 16}), bias}},
      {"cuBLASLt", {packed({70, 2, 3, 40}), b, packed({70, 2, 3, 16}), bias, relu}},
      {"cuBLASLt", {a, packed({5, 40, 16}), packed({5, 24, 16})}},
      {"cuBLASLt", {{{3, 24, 40}, {961, 40, 1}}, b, {{3, 24, 16}, {385, 16, 1}}}},
      {"cuBLASLt", {{{3, 24, 40}, {40, 120, 1}}, packed({3, 40, 16}), {{3, 24, 16}, {16, 48, 1}}}},
      {"cuBLASLt in 2 calls",
       {packed({5, 1, 24, 40}), packed({2, 40, 16}), packed({5, 2, 24, 16}), bias}},
      {"cuBLASLt", {a, b, y, {}, Activation::identity, 0.5}},
      {"cuBLASLt, own epilogue", {a, b, strided({24, 16}), strided({16}), relu, 0.5}},
      {"cuBLASLt, repacking a", {strided({24, 40}), b, y}},
      {"cuBLASLt, repacking a", {{{24, 40}, {0, 1}}, b, y}},
      {"cuBLASLt, repacking b", {transposed({3, 24, 40}), strided({40, 16}), packed({3, 24, 16})}},
      {"cuBLASLt, repacking y", {a, b, transposed({24, 16}), bias, relu}},
      {"cuBLASLt, repacking bias", {a, b, y, misaligned({16})}},
      {"cuBLASLt, repacking a, b, y, bias",
       {strided({2, 24, 40}), strided({40, 16}), strided({2, 24, 16}), strided({16}), relu}},
      {"cuBLASLt, repacking all",
       {packed({65, 1, 2, 8}), packed({66, 8, 2}), packed({65, 66, 2, 2})}},
      {"own kernel", {packed({35, 0}), packed({0, 40}), packed({35, 40})}},
      {"own kernel", {packed({2, 24, 0}), packed({0, 16}), strided({2, 24, 16}), bias, relu}},
      {"own kernel",
       {strided({256, 1, 1, 35}), transposed({257, 35, 1}), packed({256, 257, 1, 1}), packed({1}),
        relu}},
  };
  const TestDevice device({.plans = {.barred = {"few rows"}}});
  for (const DType dtype : floating_dtypes) {
    for (const auto& [route, given] : cases) {
      check_case(device.gpu, dtype, given, route);
    }
  }
}

/// Compares a product of 16 bits with that of the same values in f32, and gives its route.
std::string check_against_f32(const Device& gpu, const Matmul<Any>& request) {
  const auto widened = [&](const AnyTensor& tensor) {
    return tensor.is_set() ? gpu.compute(Cast<Any, float>{tensor}) : Tensor<float>();
  };
  const Tensor<float> wanted = gpu.compute(
      Matmul<float>{widened(request.a), widened(request.b), widened(request.y),
                    widened(request.bias), request.activation, request.alpha, request.beta});
  const Tensor<float> got = widened(gpu.compute(request));
  check_elements(converted<double>(read(gpu, got)), converted<double>(read(gpu, wanted)),
                 request.a.dtype(),
                 1 + (std::sqrt(static_cast<double>(last_of(request.a.shape()))) / 3));
  return gpu.prepare(request).get().value().route;
}

AnyTensor random_tensor(const Device& gpu, DType dtype, const Dims& shape, std::uint64_t seed) {
  return gpu.compute(
      RandomFill<Any>{.y = gpu.uninitialized(dtype, shape), .low = -1, .seed = seed});
}

TEST_CASE("A few rows times 16-bit weights are right however they are divided",
          "[device][matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  std::vector<std::array<std::int64_t, 3>> sizes{
      {1, 8, 1}, {1, 72, 13}, {3, 584, 70}, {9, 136, 33}, {17, 264, 65}};
  if (backend() == Backend::cuda) {
    sizes.insert(sizes.end(), {{1, 576, 960},
                               {8, 4104, 515},
                               {2, 1032, 5001},
                               {5, 4104, 8201},
                               {16, 2056, 515},
                               {23, 576, 960},
                               {32, 8, 2047},
                               {32, 1544, 515}});
  }
  for (const DType dtype : {DType::f16, DType::bf16}) {
    for (const auto [m, k, n] : sizes) {
      CAPTURE(to_string(dtype), m, k, n);
      const AnyTensor a = random_tensor(gpu, dtype, {m, k + 8}, 1).slice(1, 8, k + 8);
      const AnyTensor b = random_tensor(gpu, dtype, {n, k}, 2).permute({1, 0});
      const AnyTensor bias = random_tensor(gpu, dtype, {n, 2}, 3).select(1, 1);
      const std::string route = check_against_f32(gpu, {a, b, gpu.zeros(dtype, {m, n})});
      if (backend() == Backend::cuda && gpu.properties().compute_capability == 90) {
        CHECK(route == "own kernel, few rows");
      }
      check_against_f32(gpu,
                        {.a = a, .b = b, .y = random_tensor(gpu, dtype, {m, n}, 4), .beta = 1});
      check_against_f32(gpu, {a, b, random_tensor(gpu, DType::f32, {n, m}, 5).permute({1, 0}), bias,
                              Activation::gelu, -0.5, 0.7});
    }
  }
}

TEST_CASE("NaN and infinity reach only their own row or column of a product of few rows",
          "[device][matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<double> a(2 * 40, 1);
  std::vector<double> b(40 * 3, 1);
  a.back() = nan;
  b.back() = infinity;
  const std::vector<double> y = multiply(gpu,
                                         {make_operand(gpu, DType::f16, packed({2, 40}), a),
                                          make_operand(gpu, DType::f16, transposed({40, 3}), b)},
                                         packed({2, 3}));
  CHECK((y[0] == 40 && y[1] == 40 && y[2] == infinity));
  CHECK((std::isnan(y[3]) && std::isnan(y[4]) && std::isnan(y[5])));
}

TEST_CASE("A large product of 16 bits takes the last of an odd number of columns apart",
          "[device][matmul]") {
  if (backend() != Backend::cuda) {
    return;
  }
  const auto route_of = [](const Device& gpu, std::int64_t n, DType output, Activation activation,
                           double beta) {
    return check_against_f32(gpu, {random_tensor(gpu, DType::f16, {35, 4096}, 1),
                                   random_tensor(gpu, DType::f16, {n, 4096}, 2).permute({1, 0}),
                                   random_tensor(gpu, output, {35, n}, 3),
                                   random_tensor(gpu, DType::f16, {n}, 4), activation, 1, beta});
  };
  const std::string apart = "cuBLASLt, last columns apart";
  const TestDevice device;
  CHECK(route_of(device.gpu, 8193, DType::f16, Activation::relu, 0) == apart);
  CHECK(route_of(device.gpu, 8199, DType::f16, Activation::identity, 1) == apart);
  CHECK(route_of(device.gpu, 8195, DType::f32, Activation::identity, 0) == apart);
  CHECK(route_of(device.gpu, 8194, DType::f16, Activation::identity, 0) == "cuBLASLt");
  const TestDevice limited({.plans = {.workspace_limit = 0}});
  CHECK(route_of(limited.gpu, 8193, DType::f16, Activation::relu, 0) == "cuBLASLt");
}

TEST_CASE("A matmul whose batch is too long for cuBLASLt is right across many tiles",
          "[device][matmul]") {
  // To keep the test small, every batch repeats its inputs, and only its last matrix is read.
  const TestDevice device;
  const Device& gpu = device.gpu;
  const std::int64_t batch = backend() == Backend::cuda ? 65536 : 3;
  const Inputs inputs{random_operand(gpu, DType::f32, {35, 70}, Placement::transposed, 1),
                      random_operand(gpu, DType::f32, {70, 33}, Placement::row_major, 2),
                      random_operand(gpu, DType::f32, {33}, Placement::strided, 3),
                      Activation::relu};
  const Matmul<float> request{inputs.a.as<float>().buffer().view({batch, 35, 70}, {0, 1, 35}, 0),
                              inputs.b.as<float>(), gpu.zeros<float>({batch, 35, 33}),
                              inputs.bias.as<float>(), inputs.activation};
  gpu.send(request);
  check_elements(converted<double>(read(gpu, request.y.slice(0, batch - 1, batch))),
                 reference(inputs, {35, 33}), DType::f32);
  if (backend() == Backend::cuda) {
    const PlanInfo plan = gpu.prepare(request).get().value();
    CAPTURE(plan.passed_over);
    CHECK(plan.route == "own kernel");
    CHECK(plan.passed_over.find("b is too large to repack") != std::string::npos);
  }
}

TEST_CASE("A few rows times permuted weights are right at every ragged size", "[device][matmul]") {
  const TestDevice device;
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const auto [m, k, n] : std::vector<std::array<std::int64_t, 3>>{
             {1, 32, 4}, {1, 67, 11}, {2, 33, 3}, {5, 38, 13}, {16, 35, 8}, {17, 35, 5}}) {
      check_case(device.gpu, dtype,
                 {{{m, k}, {k + 3, 1}, 1}, {{k, n}, {1, k + 1}, 3}, packed({m, n}), packed({n})},
                 {});
    }
  }
}

TEST_CASE("On the mock, one of a few rows gives the same bits as it does alone", "[matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto x = random_operand(gpu, DType::f32, {7, 90}, Placement::row_major, 1).as<float>();
  const auto w = random_operand(gpu, DType::f32, {90, 9}, Placement::transposed, 2).as<float>();
  const Tensor<float> together = gpu.compute(Matmul<float>{x, w});
  for (std::int64_t row = 0; row < 7; ++row) {
    CHECK(read(gpu, gpu.compute(Matmul<float>{x.slice(0, row, row + 1), w})) ==
          read(gpu, together.slice(0, row, row + 1)));
  }
}

TEST_CASE("Only the options that its activation reads give a matmul a new plan",
          "[device][matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> three = gpu.upload<float>({1, 1}, {3});
  const auto clipped = [&](const ActivationOptions& options) {
    return read(
        gpu, gpu.compute(Matmul<float>{three, three, {}, {}, Activation::clip, 1, 0, options}))[0];
  };
  CHECK(clipped({.max = 6}) == 6);
  CHECK(clipped({.max = 6, .threshold = 2}) == 6);
  CHECK(gpu.statistics().plans_built == 1);
  CHECK(clipped({.max = 5}) == 5);
}

/// Clang before 19 would not match a template with a second parameter, even a defaulted one.
template <template <class> class Request>
constexpr bool takes_one_type = true;
static_assert(takes_one_type<Matmul>);

TEST_CASE("One matmul plan serves tensors at other addresses", "[device][matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> a = gpu.upload<float>({4, 8}, std::vector<float>(32, 1));
  std::vector<Matmul<float>> requests;
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    requests.push_back({a, gpu.upload<float>({8, 4}, std::vector<float>(32, value)),
                        gpu.zeros<float>({4, 4}),
                        gpu.upload<float>({4}, std::vector<float>(4, 100 * value))});
  }
  for (const Matmul<float>& request : requests) {
    gpu.send(request);
  }
  CHECK(holds_only(gpu, requests[0].y, 108.0F));
  CHECK(holds_only(gpu, requests[1].y, 216.0F));
  CHECK(holds_only(gpu, requests[2].y, 324.0F));
  CHECK(gpu.statistics().plans_built == 1);
}

TEST_CASE("Matmul keeps its sums in full precision", "[device][matmul]") {
  const TestDevice device;
  // TF32 would drop the 2^-12.
  const Inputs fine{constant(device.gpu, DType::f32, {128, 128}, 1 + 0x1p-12),
                    constant(device.gpu, DType::f32, {128, 128}, 1)};
  CHECK(relative_error(multiply(device.gpu, fine, packed({128, 128})),
                       std::vector<double>(128 * 128, 128 + 0x1p-5)) == 0);

  // A K this long gets split, and the sum of any part overflows f16 before the halves cancel.
  constexpr std::size_t depth = 8192;
  std::vector<double> signs(depth * 8, 64);
  std::fill(signs.begin() + (depth * 4), signs.end(), -64);
  const Inputs split{constant(device.gpu, DType::f16, {8, depth}, 32),
                     make_operand(device.gpu, DType::f16, packed({depth, 8}), signs)};
  CHECK(multiply(device.gpu, split, packed({8, 8})) == std::vector<double>(64, 0));
}

TEST_CASE("A matmul keeps to the device's plan options", "[device][matmul]") {
  // A K this long is best split, which takes a workspace.
  const auto plan_under = [](const PlanOptions& options) {
    const TestDevice device({.plans = options});
    const Device& gpu = device.gpu;
    const Matmul<float> request{constant(gpu, DType::f32, {16, 8192}, 1).as<float>(),
                                constant(gpu, DType::f32, {8192, 16}, 0.5).as<float>(),
                                gpu.zeros<float>({16, 16})};
    gpu.send(request);
    CHECK(holds_only(gpu, request.y, 4096.0F));
    return gpu.prepare(request).get().value();
  };
  const bool on_gpu = backend() == Backend::cuda;
  const std::string library = on_gpu ? "cuBLASLt" : "mock";
  CHECK(plan_under({.allow_tf32 = true, .time_engines = true}).route == library);
  CHECK(plan_under({.deterministic = true, .time_engines = true}).route == library);
  CHECK(plan_under({.workspace_limit = 0}).workspace_bytes == 0);
  CHECK(plan_under({.barred = {"cuBLASLt"}}).route == (on_gpu ? "own kernel" : "mock"));
}

TEST_CASE("Only a matmul with a beta depends on what y held", "[device][matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> two = gpu.upload<float>({1, 1}, {2});
  const Tensor<float> y = gpu.zeros<float>({1, 1});
  check_error(gpu.send(Matmul<float>{.y = y}).get(), ErrorCode::invalid_argument);
  check_error(gpu.send(Matmul<float>{.a = two, .b = two, .y = y, .beta = 1}).get(),
              ErrorCode::dependency_failed);
  gpu.send(Matmul<float>{.a = two, .b = two, .y = y, .alpha = 3});
  CHECK(holds_only(gpu, y, 12.0F));
}

TEST_CASE("A bad matmul is refused with its reason", "[device][matmul]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const Matmul<float>& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const auto refuses_factors = [&](const Dims& a, const Dims& b, std::string_view text) {
    const Matmul<float> request{zeros(a), zeros(b), zeros({2, 2})};
    check_error(request.output_shape(), ErrorCode::invalid_argument, text);
    refuses(request, text);
  };
  refuses_factors({2, 3}, {4, 2}, "Matmul: a has 3 columns, but b has 4 rows");
  refuses_factors({0, 3}, {4, 2}, "a has 3 columns, but b has 4 rows");
  refuses_factors({3}, {3, 2}, "a has shape [3], but must be [..., M, K]");
  refuses_factors({2, 3}, {3}, "b has shape [3], but must be [..., K, N]");
  refuses_factors({2, 2, 3}, {5, 3, 2}, "batch sizes 2 and 5 do not broadcast");
  refuses_factors({std::int64_t{1} << 40, 0}, {0, std::int64_t{1} << 40}, "overflows");

  const Tensor<float> square = zeros({2, 2});
  refuses({square, square, zeros({1, 2, 2})},
          "y has shape [1, 2, 2], but the product of [2, 2] and [2, 2] has [2, 2]");
  refuses({square, square, zeros({2, 2}), zeros({1, 2})}, "bias has shape [1, 2], but must be [2]");
  refuses({square, square, zeros({2, 2}), {}, Activation{99}}, "activation is 99");
  refuses({square, square, zeros({2, 2}), {}, Activation::clip, 1, 0, {.min = nan}},
          "Matmul: activation_options.min is nan");
  refuses({square, zeros({2, 2}), square}, "overlap");
}

}  // namespace
}  // namespace cuactor::test::matmul_tests
