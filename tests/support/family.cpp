#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <cuactor/messages/graph/graph.hpp>

#include "support/family.hpp"

namespace cuactor::test {
namespace {

using detail::Layout;
using Placer = std::function<Layout(const Dims& shape)>;

/// The backend under test, and the mock beside it.
struct Devices : TestDevice {
  explicit Devices(const Family& family) : TestDevice({.plans = family.plans}) {}
  Device mock = runtime.open({.backend = Backend::mock}).value();
};

DType dtype_for(const Family& family, const std::string& name, const Array& array, DType dtype) {
  return array.dtype.value_or(dtype != DType::f64 && family.wide.contains(name) ? DType::f32
                                                                                : dtype);
}

std::vector<DType> dtypes_of(const OperationCase& given) {
  return given.dtypes.empty() ? std::vector(floating_dtypes.begin(), floating_dtypes.end())
                              : given.dtypes;
}

std::vector<double> rounded(const std::vector<double>& values, DType dtype) {
  return detail::visit_element(dtype,
                               [&]<class T>() { return converted<double>(converted<T>(values)); });
}

Placer all_in(Placement placement) {
  return [placement](const Dims& shape) { return layout_of(shape, placement); };
}

/// Axes in any order, with gaps here and there, at any offset.
Layout random_layout(Draws& draws, const Dims& shape) {
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  Layout layout{shape, shape, draws.one_of(std::array{0, 0, 1, 2, 4, 8})};
  for (std::int64_t stride = draws.one_of(std::array{1, 1, 1, 2}); !axes.empty();) {
    const auto next = axes.begin() + draws.between(0, std::ssize(axes) - 1);
    layout.strides[*next] = stride;
    stride *= std::max<std::int64_t>(shape[*next], 1);
    stride += draws.one_of(std::array{0, 0, 1, 8});
    axes.erase(next);
  }
  return layout;
}

Call upload(const Sender& sender, const Family& family, const OperationCase& given, DType dtype,
            const Placer& place) {
  Call call{given, dtype};
  for (const auto& [name, array] : given.inputs) {
    call.operands[name] = make_operand(sender, dtype_for(family, name, array, dtype),
                                       place(array.shape), array.values);
  }
  for (const auto& [name, array] : given.outputs) {
    if (given.in_place.contains(name)) {
      call.operands[name] = call.operands.at(given.in_place.at(name));
    } else if (!given.inputs.contains(name)) {
      const Layout layout = place(array.shape);
      const DType held = dtype_for(family, name, array, dtype);
      call.operands[name] =
          make_operand(sender, held, layout,
                       std::vector(static_cast<std::size_t>(layout.count()), poison(held)));
    }
  }
  return call;
}

Result<void> replay(const Sender& sender, const Family& family, const Call& call) {
  const Result<Graph> graph =
      sender.record_graph([&](const Recorder& r) { family.send(r, call); }).get();
  const Result<Replay> replayed = graph ? sender.send(*graph).get() : graph.error();
  return replayed ? Result<void>{} : replayed.error();
}

Arrays run(const Sender& sender, const Family& family, const OperationCase& given, DType dtype,
           const Placer& place, bool as_graph = false) {
  const Call call = upload(sender, family, given, dtype, place);
  const Result<void> outcome =
      as_graph ? replay(sender, family, call) : family.send(sender, call).get();
  check_success(outcome);
  Arrays outputs;
  for (const auto& [name, array] : given.outputs) {
    outputs[name] = {array.shape,
                     outcome ? read(sender, call.operands.at(name)) : std::vector<double>{},
                     array.dtype};
  }
  return outputs;
}

/// Checks a run against the values of the case's outputs.
void check_run(const Sender& sender, const Family& family, const OperationCase& given, DType dtype,
               const Placer& place, bool as_graph = false) {
  INFO(given << ", in " << to_string(dtype) << (as_graph ? ", as a graph" : ""));
  std::string layouts;
  const Arrays outputs = run(
      sender, family, given, dtype,
      [&](const Dims& shape) {
        const Layout layout = place(shape);
        layouts += " " + to_string(layout.strides) + "+" + std::to_string(layout.offset);
        return layout;
      },
      as_graph);
  INFO("strides and offsets:" << layouts);
  for (const auto& [name, array] : given.outputs) {
    INFO("output " << name);
    const DType held = dtype_for(family, name, array, dtype);
    // Rounded, so that what overflows the dtype is expected to.
    check_elements(outputs.at(name).values, rounded(array.values, held), held, given.scale);
  }
}

/// Sends the case with a drawn fault in a drawn output.
void check_spoilt(const Device& gpu, const Family& family, const OperationCase& given, DType dtype,
                  Draws& draws) {
  Call call = upload(gpu, family, given, dtype, all_in(Placement::row_major));
  call.spoilt = true;
  const std::string& name =
      std::next(given.outputs.begin(), draws.between(0, std::ssize(given.outputs) - 1))->first;
  Layout layout = call.operands.at(name).ref.layout;
  const auto axis = static_cast<std::size_t>(draws.between(0, std::ssize(layout.shape)));
  if (layout.count() > 0 && axis < layout.rank() && layout.shape[axis] > 1) {
    layout.strides[axis] = 0;
  } else {
    Dims shape = layout.shape;
    if (shape.size() < max_rank) {
      shape.push_back(2);
    } else {
      shape = Dims{2};
    }
    layout = Layout::packed(shape);
  }
  INFO(given << ", whose " << name << " has shape " << to_string(layout.shape) << " and strides "
             << to_string(layout.strides));
  call.operands[name] = make_operand(gpu, call.operands.at(name).ref.dtype, layout,
                                     std::vector<double>(static_cast<std::size_t>(layout.count())));
  check_error(family.send(gpu, call).get(), ErrorCode::invalid_argument);
  check_success(gpu.status());
}

/// The case with its inputs rounded to `dtype`, and the outputs that the mock makes of them: in f64
/// if `dtype` is floating.
OperationCase solved(const Sender& mock, const Family& family, OperationCase given, DType dtype) {
  INFO(given << ", on the mock");
  for (auto& [name, array] : given.inputs) {
    array.values = rounded(array.values, dtype_for(family, name, array, dtype));
  }
  given.outputs =
      run_case(mock, family, given, detail::dtypes::floating.contains(dtype) ? DType::f64 : dtype);
  return given;
}

}  // namespace

const Operand& Call::operand(const std::string& name) const {
  static const Operand left_out;
  const auto found = operands.find(name);
  return found == operands.end() ? left_out : found->second;
}

double Call::number(const std::string& name, double otherwise) const {
  return given.parameters.contains(name) ? given.parameters.at(name).at(0) : otherwise;
}

std::int64_t Call::integer(const std::string& name, std::int64_t otherwise) const {
  return given.parameters.contains(name) ? static_cast<std::int64_t>(number(name)) : otherwise;
}

Dims Call::dims(const std::string& name) const {
  return given.parameters.contains(name) ? Dims(converted<std::int64_t>(given.parameters.at(name)))
                                         : Dims{};
}

Array random_array(Draws& draws, const Dims& shape, double spread, double mean) {
  Array array{shape, random_values(static_cast<std::size_t>(Layout{.shape = shape}.count()),
                                   static_cast<std::uint32_t>(draws.between(0, 1 << 30)))};
  for (double& value : array.values) {
    value = mean + (spread * value);
  }
  return array;
}

Array random_integers(Draws& draws, const Dims& shape, std::int64_t least, std::int64_t most,
                      std::optional<DType> dtype) {
  Array array{shape, std::vector<double>(static_cast<std::size_t>(Layout{.shape = shape}.count())),
              dtype};
  for (double& value : array.values) {
    value = static_cast<double>(draws.between(least, most));
  }
  return array;
}

Dims random_shape(Draws& draws, std::int64_t least, std::int64_t most) {
  constexpr std::array<std::int64_t, 5> largest{0, 2000, 64, 16, 7};
  const auto rank = static_cast<std::size_t>(draws.between(least, most));
  Dims shape;
  while (shape.size() < rank) {
    const std::int64_t size = draws.between(1, rank < largest.size() ? largest[rank] : 4);
    const std::int64_t kind = draws.between(0, 59);
    shape.push_back(kind == 0 ? 0 : kind < 8 ? 1 : kind < 24 ? (size + 7) / 8 * 8 : size);
  }
  return shape;
}

Arrays run_case(const Sender& sender, const Family& family, const OperationCase& given, DType dtype,
                Placement placement) {
  return run(sender, family, given, dtype, all_in(placement));
}

void check_fixtures(const Family& family, const std::string& only) {
  const TestDevice device({.plans = family.plans});
  std::vector<OperationCase> cases = read_fixtures(family.name);
  std::erase_if(cases, [&](const OperationCase& one) { return !one.operation.starts_with(only); });
  CHECK(!cases.empty());
  for (std::size_t number = 0; number < cases.size(); ++number) {
    INFO("fixture " << number << " of " << family.name);
    for (const DType dtype : dtypes_of(cases[number])) {
      for (const Placement placement : placements) {
        check_run(device.gpu, family, cases[number], dtype, all_in(placement));
      }
    }
  }
}

void check_against_mock(const Family& family, const std::vector<OperationCase>& cases) {
  const Devices devices(family);
  for (const OperationCase& given : cases) {
    for (const DType dtype : dtypes_of(given)) {
      const OperationCase expected = solved(devices.mock, family, given, dtype);
      for (const Placement placement : placements) {
        check_run(devices.gpu, family, expected, dtype, all_in(placement));
      }
    }
  }
}

void check_random_cases(const Family& family, const std::function<OperationCase(Draws&)>& draw,
                        int count) {
  const Devices devices(family);
  Draws draws(1);
  Draws faults(2);
  for (int number = 0; number < (backend() == Backend::mock ? count : 5 * count); ++number) {
    INFO("random case " << number << " of " << family.name);
    const DType floating = draws.one_of(floating_dtypes);
    const OperationCase given = draw(draws);
    const DType dtype = given.dtypes.empty() ? floating : draws.one_of(given.dtypes);
    const OperationCase expected = solved(devices.mock, family, given, dtype);
    if (number % 4 == 0) {
      check_spoilt(devices.gpu, family, expected, dtype, faults);
    }
    // The fast paths need tensors that are laid out alike.
    const std::array<Placer, 4> placers{
        all_in(Placement::row_major), all_in(draws.one_of(placements)),
        [&](const Dims& shape) { return layout_of(shape, draws.one_of(placements)); },
        [&](const Dims& shape) { return random_layout(draws, shape); }};
    check_run(devices.gpu, family, expected, dtype, draws.one_of(placers), number % 4 == 3);
  }
}

void check_gradients(const Family& family, const OperationCase& forward,
                     const std::string& backward, const std::vector<std::string>& of,
                     const std::vector<std::string>& by) {
  INFO(backward << " of " << forward);
  const Devices devices(family);
  Draws draws(2);
  OperationCase reverse{backward, forward.parameters,
                        run_case(devices.gpu, family, forward, DType::f64)};
  reverse.inputs.insert(forward.inputs.begin(), forward.inputs.end());
  for (const std::string& name : of) {
    reverse.inputs["d" + name] = random_array(draws, forward.outputs.at(name).shape);
  }
  for (const std::string& name : by) {
    reverse.outputs["d" + name] = {forward.inputs.at(name).shape};
  }
  const Arrays gradients = run_case(devices.gpu, family, reverse, DType::f64);

  const auto loss = [&](const std::string& input, std::size_t index, double shift) {
    OperationCase shifted = forward;
    shifted.inputs.at(input).values[index] += shift;
    const Arrays outputs = run_case(devices.mock, family, shifted, DType::f64);
    double sum = 0;
    for (const std::string& name : of) {
      const std::vector<double>& values = outputs.at(name).values;
      sum = std::inner_product(values.begin(), values.end(),
                               reverse.inputs.at("d" + name).values.begin(), sum);
    }
    return sum;
  };
  for (const std::string& name : by) {
    INFO("d" << name);
    constexpr double step = 1e-6;
    std::vector<double> slopes(forward.inputs.at(name).values.size());
    for (std::size_t index = 0; index < slopes.size(); ++index) {
      slopes[index] = (loss(name, index, step) - loss(name, index, -step)) / (2 * step);
    }
    CHECK(relative_error(gradients.at("d" + name).values, slopes) < 1e-6);
  }
}

}  // namespace cuactor::test
