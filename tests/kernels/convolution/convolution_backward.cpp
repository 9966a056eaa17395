#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "kernels/convolution/convolution_case.hpp"
#include "support/family.hpp"

namespace cuactor::test::convolution_backward_tests {
namespace {

using Parameters = decltype(OperationCase::parameters);

constexpr const char* forward = "ConvForward";
constexpr const char* data = "ConvBackwardData";
constexpr const char* filter = "ConvBackwardFilter";

Future<void> send(const Sender& sender, const Call& call) {
  const auto finish = [&](auto request) {
    request.padding = Padding::ends(call.dims("before"), call.dims("after"));
    request.stride = call.dims("stride");
    request.dilation = call.dims("dilation");
    request.groups = call.integer("groups", 1);
    request.alpha = call.number("alpha", 1);
    request.beta = call.number("beta");
    return sender.send(request);
  };
  return detail::visit_floating(call.dtype, [&]<class T>() {
    const auto at = [&](const char* name) { return call.tensor<T>(name); };
    if (call.is(data)) {
      return finish(ConvBackwardData<T>{.dy = at("dy"), .w = at("w"), .dx = at("dx")});
    }
    if (call.is(filter)) {
      return finish(ConvBackwardFilter<T>{
          .x = at("x"), .dy = at("dy"), .dw = at("dw"), .dbias = at("dbias")});
    }
    return finish(
        ConvForward<T>{.x = at("x"),
                       .w = at("w"),
                       .y = at("y"),
                       .bias = at("bias"),
                       .residual = at("residual"),
                       .activation = call.flag("relu") ? Activation::relu : Activation::identity});
  });
}

const Family family{"convolution", send};

struct Geometry {
  Dims x{};
  Dims w{};
  Dims y{};
  Parameters parameters{};
};

Geometry draw_geometry(Draws& draws, std::int64_t rank, std::int64_t least_size) {
  const auto size = [&](std::int64_t most) {
    return draws.between(0, 19) == 0 ? least_size : draws.between(1, most);
  };
  const std::int64_t groups = draws.one_of(std::array{1, 1, 2, 3});
  const std::int64_t images = size(3);
  const std::int64_t wider = least_size == 0 && draws.between(0, 3) == 0 ? 8 : 1;
  const std::int64_t channels = size(2) * wider;
  const std::int64_t filters = size(3) * wider * groups;
  Geometry made{{images, channels * groups},
                {filters, channels},
                {images, filters},
                {{"groups", {static_cast<double>(groups)}}}};
  const auto figure = [&](const char* name, std::int64_t least, std::int64_t most) {
    const std::int64_t value = draws.between(least, most);
    made.parameters[name].push_back(static_cast<double>(value));
    return value;
  };
  const bool equal_ends = draws.between(0, 3) > 0;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t window = draws.between(1, 3);
    const std::int64_t span = ((window - 1) * figure("dilation", 1, 2)) + 1;
    std::int64_t padding = figure("before", 0, 2);
    padding += equal_ends ? figure("after", padding, padding) : figure("after", 0, 2);
    const std::int64_t input = std::max(size(12 / rank), span - padding);
    made.x.push_back(input);
    made.w.push_back(window);
    made.y.push_back(((input + padding - span) / figure("stride", 1, 3)) + 1);
  }
  return made;
}

OperationCase make_case(Draws& draws, const std::string& operation, const Geometry& shapes,
                        double alpha = 1, double beta = 0, bool dbias = true) {
  OperationCase given{operation, shapes.parameters};
  given.parameters["alpha"] = {alpha};
  given.parameters["beta"] = {beta};
  const auto add = [&](const char* name, const Dims& shape, bool written) {
    if (written) {
      given.outputs[name] = {shape};
    }
    if (!written || beta != 0) {
      given.inputs[name] = random_array(draws, shape);
    }
  };
  add(operation == data ? "dx" : "x", shapes.x, operation == data);
  add(operation == filter ? "dw" : "w", shapes.w, operation == filter);
  add(operation == forward ? "y" : "dy", shapes.y, operation == forward);
  if (operation == filter && dbias) {
    add("dbias", {shapes.w[0]}, true);
  }
  const std::int64_t terms = detail::Layout{operation == filter ? shapes.y : shapes.w}.count() /
                             std::max<std::int64_t>(shapes.w[0], 1);
  given.scale = 1 + (std::sqrt(static_cast<double>(terms)) / 4);
  return given;
}

/// Shapes for which cuDNN has engines.
Geometry common_geometry() {
  return {{2, 32, 8, 8}, {32, 32, 3, 3}, {2, 32, 8, 8}, {{"before", {1, 1}}, {"after", {1, 1}}}};
}

/// A stride that cuDNN is not given, so that every dtype takes our own kernels.
Geometry beyond_cudnn(std::int64_t width) {
  return {{2, 8, 2, width + 2}, {3, 8, 2, 3}, {2, 3, 1, width}, {{"stride", {0x1p31, 1}}}};
}

TEST_CASE("Convolution matches PyTorch in all three directions", "[device][convolution]") {
  check_fixtures(family);
}

TEST_CASE("Convolution matches the mock in all three directions, with alpha and beta",
          "[device][convolution]") {
  check_random_cases(
      family,
      [](Draws& draws) {
        const Geometry shapes = draw_geometry(draws, draws.between(1, 3), 0);
        const char* operation = draws.one_of(std::array{forward, data, data, filter, filter});
        const double alpha = draws.one_of(std::array{1.0, 1.0, -0.3});
        const double beta = draws.one_of(std::array{0.0, 0.0, 0.7});
        return make_case(draws, operation, shapes, alpha, beta, draws.between(0, 1) == 1);
      },
      400);
}

TEST_CASE("Convolution gradients match finite differences", "[device][convolution]") {
  Draws draws(1);
  for (const std::int64_t rank : {1, 2, 2, 3}) {
    const Geometry shapes = draw_geometry(draws, rank, 1);
    OperationCase given = make_case(draws, forward, shapes);
    given.inputs["bias"] = random_array(draws, {shapes.w[0]});
    check_gradients(family, given, data, {"y"}, {"x"});
    check_gradients(family, given, filter, {"y"}, {"w", "bias"});
  }
}

TEST_CASE("Convolution gradients take long sums and empty ones", "[device][convolution]") {
  Draws draws(1);
  std::vector<OperationCase> cases;
  for (const Geometry& shapes :
       {beyond_cudnn(700), Geometry{{2, 0, 4}, {3, 0, 2}, {2, 3, 3}},
        Geometry{{2, 3, 4}, {0, 3, 2}, {2, 0, 3}},
        Geometry{{1, 2, 0}, {2, 2, 1}, {1, 2, 2}, {{"before", {1}}, {"after", {1}}}}}) {
    cases.push_back(make_case(draws, data, shapes));
    cases.push_back(make_case(draws, filter, shapes, 0.5, 2));
  }
  check_against_mock(family, cases);
}

TEST_CASE("The mock's convolution gradients are exact over many tiles", "[convolution]") {
  const TestDevice device;
  constexpr std::size_t sites = 1000;
  const Array ones{{1, 1, sites + 1}, std::vector<double>(sites + 1, 1)};
  const Arrays inputs{{"x", ones},
                      {"w", {{1, 1, 2}, {1, 2}}},
                      {"dy", {{1, 1, sites}, std::vector<double>(sites, 1)}}};
  std::vector<double> dx(sites + 1, 3);
  dx.front() = 1;
  dx.back() = 2;
  CHECK(run_case(device.gpu, family, {data, {}, inputs, {{"dx", ones}}}, DType::f32)
            .at("dx")
            .values == dx);
  CHECK(run_case(device.gpu, family, {filter, {}, inputs, {{"dw", {{1, 1, 2}}}}}, DType::f32)
            .at("dw")
            .values == std::vector<double>(2, sites));
}

TEST_CASE("Each route of a convolution gradient is reached, and repeats itself",
          "[device][convolution]") {
  const char* operation = GENERATE(data, filter);
  ConvBench bench({.deterministic = true});
  Draws draws(1);
  const OperationCase plain = make_case(draws, operation, common_geometry());
  const OperationCase blended = make_case(draws, operation, common_geometry(), 0.5, 1);
  const OperationCase own = make_case(draws, operation, beyond_cudnn(40));
  Geometry lopsided = common_geometry();
  lopsided.parameters = {{"before", {2, 0}}, {"after", {0, 2}}};
  const OperationCase evened = make_case(draws, operation, lopsided);
  const auto reaches = [&](const OperationCase& given, DType dtype, Placement placement,
                           const std::string& route) {
    const Arrays first = run_case(bench.gpu(), family, given, dtype, placement);
    const std::string plans = bench.take_plans();
    INFO(given << ", in " << to_string(dtype) << ", for " << route << '\n' << plans);
    CHECK(plans.find(backend() == Backend::cuda ? "ms (" + route : operation) != std::string::npos);
    for (const auto& [name, again] : run_case(bench.gpu(), family, given, dtype, placement)) {
      CHECK(again.values == first.at(name).values);
    }
  };
  reaches(plain, DType::f16, Placement::channels_last, "cuDNN, whole;");
  reaches(plain, DType::f32, Placement::row_major, "cuDNN, whole;");
  reaches(plain, DType::bf16, Placement::strided, "cuDNN, whole, repacked;");
  reaches(evened, DType::f16, Placement::channels_last, "cuDNN, whole, repacked;");
  reaches(blended, DType::f32, Placement::row_major, "cuDNN, own epilogue");
  reaches(blended, DType::f16, Placement::channels_last, "cuDNN, own");
  reaches(plain, DType::f64, Placement::row_major, "cuDNN, whole;");
  reaches(own, DType::f16, Placement::channels_last, "own kernel");
  check_against_mock(family, {plain, blended, evened});
}

TEST_CASE("Our own kernels scale a gradient before they round it", "[device][convolution]") {
  const TestDevice device;
  Draws draws(1);
  OperationCase given = make_case(draws, filter, beyond_cudnn(512), 1.0 / 1024);
  for (auto& [name, array] : given.inputs) {
    std::ranges::fill(array.values, 128);
  }
  const Arrays outputs = run_case(device.gpu, family, given, DType::f16);
  CHECK(outputs.at("dw").values == std::vector<double>(144, 128 * 128));
  CHECK(outputs.at("dbias").values == std::vector<double>(3, 128));
}

TEST_CASE("A bad convolution gradient is refused with its reason", "[device][convolution]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const auto& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  using Data = ConvBackwardData<float>;
  using Filter = ConvBackwardFilter<float>;
  const Tensor<float> x = zeros({1, 2, 5});
  const Tensor<float> w = zeros({4, 2, 3});
  const Tensor<float> dy = zeros({1, 4, 3});
  refuses(Data{dy, w}, "ConvBackwardData: dx is not set");
  refuses(
      Data{dy, w, zeros({1, 2, 6})},
      "dy has shape [1, 4, 3], but dx of shape [1, 2, 6] and w of shape [4, 2, 3] give [1, 4, 4]");
  refuses(Data{dy, w, zeros({0, 3, 5})}, "with dx as x: w has 2 input channels, but x has 3");
  refuses(Data{.dy = dy, .w = w, .dx = zeros({1, 2, 5}), .stride = {0}}, "stride is [0]");
  refuses(Filter{x, {}, zeros({4, 2, 3})}, "ConvBackwardFilter: dy is not set");
  refuses(Filter{x, dy, zeros({4, 2})}, "with dw as w: w has shape [4, 2], but must have 3 axes");
  refuses(Filter{.x = x, .dy = dy, .dw = zeros({4, 2, 3}), .groups = 0}, "groups is 0");
  refuses(Filter{.x = x, .dy = dy, .dw = zeros({4, 2, 3}), .dbias = zeros({2})},
          "dbias has shape [2], but dw has 4 output channels");
  refuses(Data{x, zeros({2, 2, 1}), x}, "overlaps dy");
  refuses(Filter{.x = zeros({1, 2, 5}), .dy = dy, .dw = w, .dbias = w.buffer().view({4}, {1}, 0)},
          "overlaps dbias");
}

TEST_CASE("A convolution gradient reads its output only with a beta", "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> two = gpu.upload<float>({1, 1, 1}, {2});
  const Tensor<float> out = gpu.zeros<float>({1, 1, 1});
  const auto check_reading = [&](auto request) {
    request.groups = 0;
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument);
    request.groups = 1;
    request.beta = 1;
    check_error(gpu.send(request).get(), ErrorCode::dependency_failed);
    request.beta = 0;
    gpu.send(request);
    CHECK(holds_only(gpu, out, 4.0F));
  };
  check_reading(ConvForward<float>{two, two, out});
  check_reading(ConvBackwardData<float>{two, two, out});
  check_reading(ConvBackwardFilter<float>{two, two, out});
}

}  // namespace
}  // namespace cuactor::test::convolution_backward_tests
