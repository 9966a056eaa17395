#include <algorithm>
#include <cmath>
#include <limits>

#include <cuactor/messages/ops/vision/grid_sample.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::grid_sample_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(GridSample<Any>{call.tensor("x"), call.tensor("grid"), call.tensor("y"),
                                     static_cast<Interpolation>(call.integer("interpolation")),
                                     static_cast<GridPadding>(call.integer("padding")),
                                     call.flag("align_corners")});
}

const Family family{"grid_sample", send};

/// `mode` counts through the interpolations, the paddings and the two alignments.
OperationCase case_in_mode(std::int64_t mode) {
  const std::int64_t padding = mode / 3 % 3;
  return {"GridSample",
          {{"interpolation", {static_cast<double>(mode % 3)}},
           {"padding", {static_cast<double>(padding)}},
           {"align_corners", {mode < 9 ? 0.0 : 1.0}}}};
}
constexpr int modes = 18;

TEST_CASE("GridSample matches PyTorch and ONNX's reference", "[device][grid_sample]") {
  check_fixtures(family);
}

TEST_CASE("GridSample matches the mock on random cases", "[device][grid_sample]") {
  check_random_cases(family, [](Draws& draws) {
    OperationCase given = case_in_mode(draws.between(0, modes - 1));
    Dims x{draws.between(1, 2), draws.one_of(std::array{0, 1, 3, 3, 8, 9, 20})};
    Dims y = x;
    Dims grid{x[0]};
    const std::int64_t rank = draws.between(1, 3);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      x.push_back(draws.between(1, 12 / rank));
      y.push_back(draws.between(1, 9 / rank));
      grid.push_back(y[y.size() - 1]);
    }
    grid.push_back(rank);
    // In steps that every dtype holds, so that all choose the same nearest element.
    const std::int64_t reach = draws.one_of(std::array{32, 48, 200});
    Array& points = given.inputs["grid"] = random_integers(draws, grid, -reach, reach);
    for (double& value : points.values) {
      value /= 32;
    }
    if (draws.between(0, 1) == 0) {
      points.dtype = draws.one_of(floating_dtypes);
    }
    given.inputs["x"] = random_array(draws, x);
    given.outputs["y"] = {y};
    return given;
  });
}

TEST_CASE("No value in a grid leads outside x", "[device][grid_sample]") {
  const TestDevice device;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> wild{-1,   std::nan(""), infinity, -infinity, 1e300,
                                 3e38, -3e38,        1e19,     -5e9,      65504};
  const std::int64_t count = std::ssize(wild);
  Array grid{{1, count, count, 2}};
  for (const Dims& at : all_coordinates(grid.shape)) {
    grid.values.push_back(wild[static_cast<std::size_t>(at[at[3] == 0 ? 2 : 1])]);
  }
  for (int mode = 0; mode < modes; ++mode) {
    OperationCase given = case_in_mode(mode);
    given.inputs = {{"x", {{1, 1, 2, 3}, std::vector(6, 1.0)}}, {"grid", grid}};
    given.outputs["y"] = {{1, 1, count, count}};
    for (const DType dtype : floating_dtypes) {
      CAPTURE(mode, dtype);
      // x is surrounded by NaN, so a stray read would show.
      const auto y = run_case(device.gpu, family, given, dtype, Placement::strided).at("y").values;
      std::vector expected(y.size(), given.parameters.at("padding")[0] == 0 ? 0.0 : 1.0);
      // NaN counts as -1.
      expected[0] = expected[1] = expected[wild.size()] = expected[wild.size() + 1] = y.at(0);
      check_elements(y, expected, dtype);
    }
  }
}

TEST_CASE("GridSample shares one grid over a batch, also in a graph", "[device][grid_sample]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto grid = gpu.upload<float>({1, 1, 2, 2}, {0, 0, 1, -1});
  GridSample<float> sample{.x = gpu.upload<float>({2, 1, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}),
                           .grid = grid.expand({2, 1, 2, 2}),
                           .align_corners = true};
  sample.y = gpu.compute(sample);
  CHECK(read(gpu, sample.y) == std::vector<float>{2.5, 2, 6.5, 6});
  const Graph graph = recorded(gpu, [&](const Recorder& to) { to.send(sample); });
  gpu.send(Fill<float>{grid, 1});
  gpu.send(graph);
  CHECK(read(gpu, sample.y) == std::vector<float>{4, 4, 8, 8});
}

TEST_CASE("A bad grid sampling is refused with its reason", "[device][grid_sample]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const GridSample<float>& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<float> x = zeros({1, 2, 4, 4});
  const Tensor<float> grid = zeros({1, 3, 5, 2});
  const Tensor<float> y = zeros({1, 2, 3, 5});
  refuses({zeros({4, 4}), grid, y}, "GridSample: x has shape [4, 4]");
  refuses({zeros({1, 2, 0, 4}), grid, y}, "its spatial axes must not be empty");
  refuses({x, zeros({1, 3, 5, 3}), y}, "so it must be [1, ..., 2] with 4 axes");
  refuses({x, zeros({2, 3, 5, 2}), y}, "grid has shape [2, 3, 5, 2]");
  refuses({x, zeros({}), y}, "grid has shape []");
  refuses({x, device.gpu.zeros<std::int32_t>({1, 3, 5, 2}), y}, "grid holds i32");
  refuses({x, grid, zeros({1, 2, 5, 3})}, "y has shape [1, 2, 5, 3], but must have [1, 2, 3, 5]");
  refuses({x, grid, y, Interpolation{-1}}, "interpolation is -1");
  refuses({.x = x, .grid = grid, .y = y, .padding = GridPadding{3}}, "padding is 3");
  check_error(GridSample<float>{x}.output_shape(), ErrorCode::invalid_argument, "grid is not set");
}

}  // namespace
}  // namespace cuactor::test::grid_sample_tests
