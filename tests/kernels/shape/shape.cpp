// The shape operations against NumPy, PyTorch and their definitions.

#include <algorithm>
#include <string>

#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/messages/ops/shape/flip.hpp>
#include <cuactor/messages/ops/shape/pad.hpp>
#include <cuactor/messages/ops/shape/tile.hpp>

#include "support/family.hpp"

namespace cuactor::test::shape_tests {
namespace {

std::string input_name(std::size_t index) {
  return "x" + std::to_string(index);
}

Future<void> send(const Sender& sender, const Call& call) {
  const AnyTensor x = call.tensor("x");
  const AnyTensor y = call.tensor("y");
  if (call.is("Pad")) {
    return sender.send(Pad<Any>{x, y, call.dims("before"), call.dims("after"),
                                static_cast<PadMode>(call.integer("mode")), call.number("value")});
  }
  if (call.is("Tile")) {
    return sender.send(Tile<Any>{x, y, call.dims("repeats")});
  }
  if (call.is("Flip")) {
    return sender.send(Flip<Any>{x, y, call.dims("axes")});
  }
  Concatenate<Any> request{.y = y, .axis = call.integer("axis")};
  while (request.inputs.size() < call.given.inputs.size()) {
    request.inputs.push_back(call.tensor(input_name(request.inputs.size())));
  }
  return sender.send(request);
}

const Family family{"shape", send};

/// Lengths in multiples of `step` let up to 16 bytes move at once.
Dims draw_shape(Draws& draws, std::int64_t least_rank, std::int64_t step) {
  const std::int64_t rank =
      draws.between(0, 9) == 0 ? draws.between(least_rank, max_rank) : draws.between(1, 4);
  Dims shape;
  while (std::ssize(shape) < rank) {
    shape.push_back(draws.between(1, rank > 4 ? 2 : 7 - rank));
  }
  if (rank > 0) {
    shape[static_cast<std::size_t>(draws.between(0, 1) == 0 || rank < 2 ? rank - 1 : 1)] *= step;
  }
  return shape;
}

OperationCase draw_concatenate(Draws& draws, std::int64_t step) {
  const std::int64_t count = draws.one_of(std::array{1, 2, 2, 3, 4, 5, 9});
  Dims y = draw_shape(draws, 1, step);
  const std::int64_t rank = std::ssize(y);
  const auto axis = static_cast<std::size_t>(draws.between(0, rank - 1));
  const std::int64_t named = static_cast<std::int64_t>(axis) - (draws.between(0, 1) * rank);
  OperationCase given{"Concatenate", {{"axis", {static_cast<double>(named)}}}};
  const std::int64_t unit = y[axis] % step == 0 ? step : 1;
  y[axis] = 0;
  while (std::ssize(given.inputs) < count) {
    Dims shape = y;
    shape[axis] = unit * draws.between(0, 3);
    y[axis] += shape[axis];
    given.inputs.emplace(input_name(given.inputs.size()), random_integers(draws, shape, 0, 99));
  }
  given.outputs["y"] = {y};
  return given;
}

OperationCase draw_remapping(Draws& draws, const std::string& operation, std::int64_t step) {
  Dims y = draw_shape(draws, 0, step);
  OperationCase given{operation, {}, {{"x", random_integers(draws, y, 0, 99)}}};
  const auto add = [&](const char* name, std::int64_t value) {
    given.parameters[name].push_back(static_cast<double>(value));
    return value;
  };
  add("mode", draws.between(0, 3));
  add("value", draws.between(0, 1) * 101);
  for (std::size_t axis = 0; axis < y.size(); ++axis) {
    const bool touched = draws.between(0, std::max<std::int64_t>(std::ssize(y) / 2, 1)) == 0;
    if (operation == "Tile") {
      y[axis] *= add("repeats", touched ? draws.between(1, 3) : 1);
    } else if (operation == "Pad") {
      const std::int64_t unit = y[axis] % step == 0 ? step : 1;
      for (const char* end : {"before", "after"}) {
        // Two crops leave at least one element.
        const std::int64_t most_cropped = (given.inputs["x"].shape[axis] / unit - 1) / 2;
        y[axis] += add(end, touched ? unit * draws.between(-most_cropped, unit == 1 ? 5 : 2) : 0);
      }
    } else if (touched) {
      add("axes", static_cast<std::int64_t>(axis) - (draws.between(0, 1) * std::ssize(y)));
    }
  }
  given.outputs["y"] = {y};
  return given;
}

OperationCase draw_case(Draws& draws) {
  const std::string operation =
      draws.one_of(std::array{"Concatenate", "Pad", "Pad", "Tile", "Flip"});
  const std::int64_t step = draws.one_of(std::array{1, 1, 2, 4, 8, 16});
  OperationCase given = operation == "Concatenate" ? draw_concatenate(draws, step)
                                                   : draw_remapping(draws, operation, step);
  given.scale = 0;
  given.dtypes = {DType::u8, DType::bf16, DType::i32, DType::f64};
  return given;
}

/// Where a position outside [0, size) finds its element, one fold at a time.
std::int64_t folded(std::int64_t position, std::int64_t size, PadMode mode) {
  if (mode == PadMode::edge || size == 1) {
    return std::clamp<std::int64_t>(position, 0, size - 1);
  }
  while (position < 0 || position >= size) {
    if (mode == PadMode::wrap) {
      position += position < 0 ? size : -size;
    } else {
      position = position < 0 ? -position : (2 * (size - 1)) - position;
    }
  }
  return position;
}

/// One element of y, by the definition of the operation.
double element_at(const Call& call, Dims at) {
  const auto from_start = [&](std::int64_t axis) {
    return static_cast<std::size_t>((axis + std::ssize(at)) % std::ssize(at));
  };
  const Array* x = &call.given.inputs.at(call.is("Concatenate") ? "x0" : "x");
  if (call.is("Concatenate")) {
    const std::size_t axis = from_start(call.integer("axis"));
    for (std::size_t next = 1; at[axis] >= x->shape[axis]; ++next) {
      at[axis] -= x->shape[axis];
      x = &call.given.inputs.at(input_name(next));
    }
  } else if (call.is("Flip")) {
    for (const std::int64_t axis : call.dims("axes")) {
      at[from_start(axis)] = x->shape[from_start(axis)] - 1 - at[from_start(axis)];
    }
  } else if (call.is("Tile")) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      at[axis] %= x->shape[axis];
    }
  } else {
    const auto mode = static_cast<PadMode>(call.integer("mode"));
    const Dims before = call.dims("before");
    const Dims after = call.dims("after");
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      const std::int64_t first = std::max<std::int64_t>(-before[axis], 0);
      const std::int64_t kept = x->shape[axis] - first + std::min<std::int64_t>(after[axis], 0);
      const std::int64_t position = at[axis] - before[axis] - first;
      if (mode == PadMode::constant && (position < 0 || position >= kept)) {
        return call.number("value");
      }
      at[axis] = first + folded(position, kept, mode);
    }
  }
  return x->values.at(row_major_index(at, x->shape));
}

void check_definition(const Sender& sender, const OperationCase& given, DType dtype,
                      Placement placement) {
  INFO(given << ", in " << to_string(dtype) << ", " << placement);
  const Call call{given, dtype};
  std::vector<double> expected;
  for (const Dims& at : all_coordinates(given.outputs.at("y").shape)) {
    expected.push_back(element_at(call, at));
  }
  check_elements(run_case(sender, family, given, dtype, placement).at("y").values, expected, dtype,
                 0);
}

TEST_CASE("Shape operations match NumPy and PyTorch", "[device][shape]") {
  check_fixtures(family);
}

TEST_CASE("Shape operations match the mock on random cases", "[device][shape]") {
  check_random_cases(family, draw_case);
}

TEST_CASE("Shape operations match their definitions on random cases", "[device][shape]") {
  const TestDevice device;
  Draws draws(3);
  for (int count = 0; count < 150; ++count) {
    const OperationCase given = draw_case(draws);
    const DType dtype = draws.one_of(given.dtypes);
    check_definition(device.gpu, given, dtype,
                     draws.one_of(std::array{Placement::row_major, Placement::channels_last,
                                             draws.one_of(placements)}));
  }
}

TEST_CASE("Flip reverses a row in units of every width", "[device][shape]") {
  const TestDevice device;
  Draws draws(1);
  for (const std::int64_t length : {2, 6, 12, 16, 24, 48}) {
    const Dims shape{2, length};
    const OperationCase given{
        "Flip", {{"axes", {1}}}, {{"x", random_integers(draws, shape, 0, 99)}}, {{"y", {shape}}}};
    for (const DType dtype : {DType::u8, DType::f16, DType::f32, DType::f64}) {
      check_definition(device.gpu, given, dtype, Placement::row_major);
    }
  }
}

TEST_CASE("Concatenate takes hundreds of inputs", "[device][shape]") {
  const TestDevice device;
  Draws draws(1);
  for (const std::size_t count : {32, 33, 300}) {
    OperationCase given{"Concatenate", {{"axis", {1}}}};
    Dims y{2, 0};
    for (std::size_t index = 0; index < count; ++index) {
      // One input among them is long enough for several warps.
      const std::int64_t size = index == 20 ? 700 : draws.between(count > 33 ? 0 : 1, 4);
      given.inputs[input_name(index)] = random_integers(draws, {2, size}, 0, 99);
      y[1] += size;
    }
    given.outputs["y"] = {y};
    check_definition(device.gpu, given, DType::f16, Placement::row_major);
  }
}

}  // namespace
}  // namespace cuactor::test::shape_tests
