#include <algorithm>
#include <cmath>
#include <numeric>

#include <cuactor/messages/ops/vision/resize.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::resize_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  const auto numbers = [&](const std::string& name) {
    const auto& parameters = call.given.parameters;
    return parameters.contains(name) ? parameters.at(name) : std::vector<double>{};
  };
  return sender.send(
      Resize<Any>{.x = call.tensor("x"),
                  .y = call.tensor("y"),
                  .sizes = call.dims("sizes"),
                  .scales = numbers("scales"),
                  .axes = call.dims("axes"),
                  .interpolation = static_cast<Interpolation>(call.integer("interpolation")),
                  .coordinates = static_cast<ResizeCoordinates>(call.integer("coordinates")),
                  .rounding = static_cast<NearestRounding>(call.integer("rounding")),
                  .cubic_coefficient = call.number("cubic_coefficient", -0.75),
                  .exclude_outside = call.flag("exclude_outside"),
                  .antialias = call.flag("antialias"),
                  .crop_start = numbers("crop_start"),
                  .crop_end = numbers("crop_end"),
                  .extrapolation_value = call.number("extrapolation_value")});
}

const Family family{"resize", send};

OperationCase draw_case(Draws& draws) {
  OperationCase given{"Resize"};
  const auto add = [&](const char* name, auto value) {
    given.parameters[name].push_back(static_cast<double>(value));
    return value;
  };
  const bool nearest = add("interpolation", draws.between(0, 2)) == 0;
  const bool crops = add("coordinates", draws.between(0, 6)) == 6;
  add("rounding", draws.between(0, 3));
  add("exclude_outside", draws.between(0, 1));
  add("antialias", draws.between(0, 1));
  add("extrapolation_value", 1);

  Dims x;
  for (std::int64_t rank = draws.between(1, max_rank), left = rank; left > 0; --left) {
    x.push_back(draws.between(1, std::max<std::int64_t>(12 / rank, 2)));
  }
  Dims y = x;
  const bool by_scale = draws.between(0, 1) == 0;
  const std::int64_t step = draws.between(1, 3);
  for (std::int64_t axis = std::ssize(x) - 1, left = 3; axis >= 0 && left > 0;
       axis -= step, --left) {
    std::int64_t& size = y[static_cast<std::size_t>(add("axes", axis))];
    if (by_scale) {
      const double scale = add("scales", draws.one_of(std::array{0.6, 1.0, 1.3, 1.5, 2.0}));
      size = static_cast<std::int64_t>(scale * static_cast<double>(size));
    } else {
      size = add("sizes", draws.between(1, 5));
    }
    if (crops) {
      add("crop_start", static_cast<double>(draws.between(-2, 12)) / 10);
      add("crop_end", static_cast<double>(draws.between(-2, 12)) / 10);
    }
  }
  given.inputs["x"] = random_integers(draws, x, 0, 100);
  given.outputs["y"] = {y};
  given.scale = 100;
  given.dtypes = nearest ? std::vector(all_dtypes.begin(), all_dtypes.end())
                         : std::vector{DType::f32, DType::f64, DType::f16, DType::bf16, DType::u8};
  return given;
}

OperationCase image_case(Draws& draws, const Dims& x, std::int64_t height, std::int64_t width,
                         Interpolation interpolation) {
  OperationCase given{"Resize",
                      {{"sizes", converted<double>(std::vector{height, width})},
                       {"interpolation", {static_cast<double>(interpolation)}}},
                      {{"x", random_array(draws, x)}},
                      {{"y", {{x[0], x[1], height, width}}}}};
  if (interpolation == Interpolation::nearest) {
    given.inputs["x"] = random_integers(draws, x, 0, 100);
    given.dtypes = {DType::u8, DType::f16, DType::f32, DType::i64};
  }
  return given;
}

/// The element that nearest must choose, from integers alone.
std::int64_t exact_choice(ResizeCoordinates coordinates, NearestRounding rounding, std::int64_t in,
                          std::int64_t out, std::int64_t index) {
  std::int64_t above = 2 * index * in;
  std::int64_t below = 2 * out;
  if (coordinates == ResizeCoordinates::align_corners ||
      coordinates == ResizeCoordinates::tf_crop_and_resize) {
    above = index * (in - 1);
    below = out - 1;
  } else if (coordinates != ResizeCoordinates::asymmetric) {
    above += coordinates == ResizeCoordinates::tf_half_pixel_for_nn ? in : in - out;
  }
  const std::int64_t rest = std::max<std::int64_t>(above, 0) % below;
  const std::array up{2 * rest > below, 2 * rest >= below, false, rest > 0};
  return std::min((std::max<std::int64_t>(above, 0) / below) +
                      (up.at(static_cast<std::size_t>(rounding)) ? 1 : 0),
                  in - 1);
}

TEST_CASE("Resize matches PyTorch and ONNX's reference", "[device][resize]") {
  check_fixtures(family);
}

TEST_CASE("Resize matches the mock on random cases", "[device][resize]") {
  check_random_cases(family, draw_case);
}

TEST_CASE("Images are resized alike in every layout", "[device][resize]") {
  // Channels that fill vectors, and planes that do and do not fill the last group of four.
  Draws draws(3);
  std::vector<OperationCase> cases;
  for (const Interpolation interpolation : {Interpolation::nearest, Interpolation::linear}) {
    cases.push_back(image_case(draws, {2, 32, 2, 3}, 4, 5, interpolation));
    cases.push_back(image_case(draws, {2, 5, 3, 7}, 8, 4, interpolation));
  }
  check_against_mock(family, cases);
  check_random_cases(
      family,
      [](Draws& more) {
        const Dims x{more.between(1, 2), more.one_of(std::array{1, 3, 6, 8, 16}),
                     more.between(1, 6), more.between(1, 6)};
        const std::int64_t height = more.between(1, 9);
        const std::int64_t width = more.between(1, 9);
        OperationCase given =
            image_case(more, x, height, width, static_cast<Interpolation>(more.between(0, 1)));
        given.parameters["coordinates"] = {static_cast<double>(more.between(0, 5))};
        given.parameters["rounding"] = {static_cast<double>(more.between(0, 3))};
        return given;
      },
      40);
}

TEST_CASE("Volumes and wide filters are resized alike in every layout", "[device][resize]") {
  Draws draws(4);
  std::vector<OperationCase> cases;
  for (const Interpolation interpolation : {Interpolation::nearest, Interpolation::linear}) {
    for (const std::int64_t channels : {5, 8}) {
      cases.push_back(
          {"Resize",
           {{"sizes", {3, 5, 2}}, {"interpolation", {static_cast<double>(interpolation)}}},
           {{"x", random_array(draws, {2, channels, 2, 3, 4})}},
           {{"y", {{2, channels, 3, 5, 2}}}}});
    }
  }
  for (const Interpolation interpolation : {Interpolation::linear, Interpolation::cubic}) {
    cases.push_back(image_case(draws, {2, 5, 7, 17}, 3, 4, interpolation));
    cases.back().parameters["antialias"] = {1};
  }
  check_against_mock(family, cases);
}

TEST_CASE("Nearest chooses the right element exactly at a boundary", "[device][resize]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  // In the first three, dividing by the rounded scale would miss a whole or halfway position.
  for (const auto& [in, out] : {std::pair{14, 18}, {49, 63}, {28, 34}, {2, 98}, {186, 33}}) {
    std::vector<std::int64_t> numbers(static_cast<std::size_t>(in));
    std::iota(numbers.begin(), numbers.end(), 0);
    const auto x = gpu.upload<std::int64_t>({1, in}, numbers);
    for (int mode = 0; mode < 7 * 4; ++mode) {
      const auto coordinates = static_cast<ResizeCoordinates>(mode / 4);
      const auto rounding = static_cast<NearestRounding>(mode % 4);
      std::vector<std::int64_t> expected(static_cast<std::size_t>(out));
      for (std::size_t index = 0; index < expected.size(); ++index) {
        expected[index] =
            exact_choice(coordinates, rounding, in, out, static_cast<std::int64_t>(index));
      }
      // With two rows, it is an image, which has other arithmetic.
      for (const std::int64_t rows : {1, 2}) {
        CAPTURE(in, out, mode, rows);
        const auto y = gpu.compute(Resize<std::int64_t>{
            .x = x, .sizes = {rows, out}, .coordinates = coordinates, .rounding = rounding});
        CHECK(read(gpu, y.slice(0, 0, 1)) == expected);
      }
    }
  }
}

TEST_CASE("A crop that ends at the edge of x stays inside", "[device][resize]") {
  const TestDevice device;
  const Tensor<float> x = filled<float>(device.gpu, {1}, 1).expand({23});
  for (int tenths = 1; tenths < 10; ++tenths) {
    const Resize<float> crop{.x = x,
                             .sizes = {12},
                             .coordinates = ResizeCoordinates::tf_crop_and_resize,
                             .crop_start = {tenths / 10.0}};
    CHECK(holds_only(device.gpu, device.gpu.compute(crop), 1.0F));
  }
  const Resize<float> far{.x = x,
                          .sizes = {5},
                          .interpolation = Interpolation::cubic,
                          .coordinates = ResizeCoordinates::tf_crop_and_resize,
                          .crop_start = {-1e308},
                          .crop_end = {1e308},
                          .extrapolation_value = 7};
  CHECK(holds_only(device.gpu, device.gpu.compute(far), 7.0F));
}

TEST_CASE("Resize takes scalars, empty tensors, long axes and any i64", "[device][resize]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto large = gpu.upload<std::int64_t>({2}, {INT64_MAX - 1, INT64_MIN + 1});
  CHECK(read(gpu, gpu.compute(Resize<std::int64_t>{.x = large, .scales = {1.5}})) ==
        std::vector<std::int64_t>{INT64_MAX - 1, INT64_MAX - 1, INT64_MIN + 1});
  const Tensor<float> scalar = filled<float>(gpu, {}, 3);
  CHECK(holds_only(gpu, gpu.compute(Resize<float>{.x = scalar}), 3.0F));
  const Resize<float> shrink{.x = scalar.expand({4, std::int64_t{1} << 40}),
                             .sizes = {2, 2},
                             .interpolation = Interpolation::linear};
  CHECK(holds_only(gpu, gpu.compute(shrink), 3.0F));
  const auto empty = gpu.compute(Resize<float>{.x = gpu.zeros<float>({3, 0}), .scales = {2, 2}});
  check_success(empty.ready().get());
  CHECK(empty.shape() == Dims{6, 0});
}

TEST_CASE("Resize keeps channels last, and works in a graph", "[device][resize]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto x = filled<float>(gpu, {1, 4, 2, 2}, 1, Format::channels_last);
  Resize<float> twice{.x = x, .scales = {2, 2}, .interpolation = Interpolation::linear};
  twice.y = gpu.compute(twice);
  CHECK(twice.y.is_contiguous(Format::channels_last));
  const Graph graph = recorded(gpu, [&](const Recorder& to) { to.send(twice); });
  gpu.send(Fill<float>{x, 5});
  gpu.send(graph);
  CHECK(holds_only(gpu, twice.y, 5.0F));
}

TEST_CASE("A bad resizing is refused with its reason", "[device][resize]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](Resize<Any> request, std::string_view text) {
    request.x = request.x.is_set() ? request.x : zeros({2, 4});
    check_error(request.output_shape(), ErrorCode::invalid_argument, text);
    request.y = request.x;
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  constexpr auto crop = ResizeCoordinates::tf_crop_and_resize;
  refuses({}, "Resize: sizes and scales are both empty");
  refuses({.sizes = {1, 2, 3}}, "sizes has length 3, but x has shape [2, 4]");
  refuses({.scales = std::vector(9, 1.0)}, "scales has length 9");
  refuses({.sizes = {4}, .scales = {1, 1}}, "scales has length 2, but sizes has 1");
  refuses({.sizes = {4}, .axes = {0, 1}}, "axes has length 2");
  refuses({.sizes = {4}, .axes = {2}}, "axis is 2");
  refuses({.sizes = {4, 4}, .axes = {1, -1}}, "axes is [1, -1], which names axis 1 twice");
  refuses({.sizes = {-1}}, "sizes is [-1]");
  refuses({.x = zeros({2, 0}), .sizes = {3}}, "x has no elements along axis 1");
  refuses({.x = zeros({1}).expand({std::int64_t{1} << 50}), .sizes = {3}}, "can be resized");
  refuses({.scales = {0.0}}, "scales holds 0");
  refuses({.scales = {std::nan("")}}, "scales holds nan");
  refuses({.scales = {1e300}}, "scales holds 1e+300");
  refuses({.sizes = {1}, .scales = {0.001}}, "sizes is [1], but a scale of 0.001 makes 0.004");
  refuses({.sizes = {4}, .interpolation = Interpolation{3}}, "interpolation is 3");
  refuses({.sizes = {4}, .coordinates = ResizeCoordinates{-1}}, "coordinates is -1");
  refuses({.sizes = {4}, .rounding = NearestRounding{4}}, "rounding is 4");
  refuses({.sizes = {4}, .cubic_coefficient = HUGE_VAL}, "cubic_coefficient is inf");
  refuses({.sizes = {4}, .crop_end = {0.5}}, "crop_end is set, but coordinates is not");
  refuses({.sizes = {4}, .coordinates = crop, .crop_start = {0, 0}}, "crop_start has length 2");
  refuses({.sizes = {4}, .coordinates = crop, .crop_end = {HUGE_VAL}}, "crop_end holds inf");
  refuses({.x = device.gpu.zeros<std::int32_t>({4}),
           .sizes = {4},
           .interpolation = Interpolation::linear},
          "x holds i32");
  check_error(device.gpu.send(Resize<float>{zeros({4}), zeros({4}), {8}}).get(),
              ErrorCode::invalid_argument, "y has shape [4], but must have [8]");
}

}  // namespace
}  // namespace cuactor::test::resize_tests
