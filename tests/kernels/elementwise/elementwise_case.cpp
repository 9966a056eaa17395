#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string_view>

#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/kernels/elementwise/rows.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/elementwise/checks.hpp>

#include "kernels/elementwise/elementwise_case.hpp"

namespace cuactor::test {

using detail::elementwise::RowInfo;
using detail::elementwise::Signature;

std::vector<RowInfo> requested_rows() {
  std::vector<RowInfo> found;
  for (const RowInfo& row : detail::elementwise::rows) {
    if (row.op.signature != Signature::activation &&
        (found.empty() || std::string_view(found.back().name) != row.name)) {
      found.push_back(row);
    }
  }
  return found;
}

RowInfo elementwise_row_of(const Call& call) {
  for (const RowInfo& row : detail::elementwise::rows) {
    if (call.given.operation == row.name) {
      return row;
    }
  }
  throw std::runtime_error("the table has no row " + call.given.operation);
}

Future<void> send_elementwise(const Sender& sender, const Call& call) {
  const auto input = [&](const char* name) {
    return call.given.parameters.contains(name) ? TensorOrNumber<Any>(call.number(name))
                                                : call.tensor(name);
  };
  const AnyTensor y = call.tensor("y");
  const auto send_checked = [&](const auto& request) {
    CHECK((call.spoilt || request.output_shape().value() == y.shape()));
    return sender.send(request);
  };
  const auto [signature, code] = elementwise_row_of(call).op;
  switch (signature) {
    case Signature::unary:
      return sender.send(Unary<Any>{UnaryOp{code}, call.tensor("x"), y});
    case Signature::predicate:
      return sender.send(Predicate<Any>{PredicateOp{code}, call.tensor("x"), y.as<Boolean>()});
    case Signature::binary:
      return send_checked(Binary<Any>{BinaryOp{code}, input("a"), input("b"), y});
    case Signature::compare:
      return send_checked(Compare<Any>{CompareOp{code}, input("a"), input("b"), y.as<Boolean>()});
    case Signature::where:
      return send_checked(Where<Any>{call.tensor<Boolean>("condition"), input("a"), input("b"), y});
    default:
      return send_checked(Gated<Any>{call.tensor("gate"), call.tensor("x"), y,
                                     Activation{call.integer("activation")},
                                     activation_options_of(call)});
  }
}

OperationCase elementwise_case(Draws& draws, const RowInfo& row, DType dtype,
                               const std::vector<std::optional<Dims>>& inputs, const Dims& y) {
  const Signature signature = row.op.signature;
  OperationCase given{.operation = row.name, .outputs = {{"y", {y}}}, .dtypes = {dtype}};
  if (gives_bool(signature)) {
    given.outputs["y"].dtype = DType::boolean;
  }
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    const std::string name = input_name(signature, slot);
    if (!inputs[slot]) {
      given.parameters[name] = {
          static_cast<double>(draws.between(0, dtype == DType::boolean ? 1 : 4))};
    } else if (name == "condition" || dtype == DType::boolean) {
      given.inputs[name] = random_integers(draws, *inputs[slot], 0, 1, DType::boolean);
    } else if (detail::dtypes::floating.contains(dtype) && !gives_bool(signature)) {
      given.inputs[name] = random_array(draws, *inputs[slot], 2);
    } else {
      given.inputs[name] = random_integers(draws, *inputs[slot], -9, 9);
    }
  }
  if (signature == Signature::predicate) {
    for (double& value : given.inputs["x"].values) {
      value = std::abs(value) < 3 ? std::nan("") : std::abs(value) > 6 ? value * HUGE_VAL : value;
    }
  }
  return given;
}

OperationCase draw_elementwise(Draws& draws) {
  // The signature comes first, so that those with one row come up too.
  const Signature signature = draws.one_of(
      std::array{Signature::unary, Signature::binary, Signature::binary, Signature::compare,
                 Signature::predicate, Signature::where, Signature::gated});
  std::vector<RowInfo> rows = requested_rows();
  std::erase_if(rows, [&](const RowInfo& row) { return row.op.signature != signature; });
  const RowInfo row = draws.one_of(rows);
  DType dtype = draws.one_of(floating_dtypes);
  while (!row.dtypes.contains(dtype) || draws.between(0, 2) == 0) {
    dtype = draws.one_of(all_dtypes);
  }

  // One input has y's shape. Each other may be a number, or lack some axes.
  const Dims y = random_shape(draws, 0, 6);
  std::vector<std::optional<Dims>> inputs(arity_of(signature));
  const auto whole = static_cast<std::size_t>(draws.between(0, std::ssize(inputs) - 1));
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    const bool may_be_number =
        signature != Signature::gated && (signature != Signature::where || slot > 0);
    if (slot != whole && may_be_number && draws.between(0, 3) == 0) {
      continue;
    }
    Dims& shape = inputs[slot].emplace();
    for (const std::int64_t size : y) {
      const bool repeated = slot != whole && draws.between(0, 2) == 0;
      if (!repeated || !shape.empty()) {
        shape.push_back(repeated ? 1 : size);
      }
    }
  }
  OperationCase given = elementwise_case(draws, row, dtype, inputs, y);
  if (signature == Signature::gated) {
    given.parameters["activation"] = {
        static_cast<double>(draws.between(0, static_cast<std::int64_t>(Activation::softsign)))};
  }
  if (!gives_bool(signature) && (signature != Signature::where || whole > 0) &&
      draws.between(0, 3) == 0) {
    given.in_place["y"] = input_name(signature, whole);
  }
  return given;
}

std::vector<OperationCase> vectorized_elementwise_cases() {
  using detail::elementwise::GatedOp;
  Draws draws(1);
  std::vector<OperationCase> cases;
  const auto add = [&](detail::elementwise::Op op, const std::vector<std::optional<Dims>>& inputs,
                       const Dims& y, Activation activation = {}) {
    OperationCase& given =
        cases.emplace_back(elementwise_case(draws, known_row(op), DType::f32, inputs, y));
    given.dtypes = {DType::f32, DType::f64, DType::f16, DType::bf16};
    given.parameters["activation"] = {static_cast<double>(activation)};
  };
  const Dims image{2, 8, 2, 4};
  const Dims odd_image{2, 4, 3, 5};
  const Dims with_tail{1027};
  add(UnaryOp::exp, {with_tail}, with_tail);
  add(UnaryOp::sin, {image}, image);
  add(BinaryOp::subtract, {image, image}, image);
  add(BinaryOp::divide, {image, Dims{8, 1, 1}}, image);
  add(BinaryOp::add, {odd_image, Dims{4, 1, 1}}, odd_image);
  add(BinaryOp::multiply, {Dims{5}, odd_image}, odd_image);
  add(BinaryOp::max, {with_tail, std::nullopt}, with_tail);
  add(BinaryOp::mod, {Dims{3, 16}, Dims{16}}, {3, 16});
  add(CompareOp::less, {Dims{2, 1, 2, 1}, image}, image);
  add(PredicateOp::is_infinite, {image}, image);
  add(Signature::where, {Dims{2, 1, 2, 4}, image, std::nullopt}, image);
  add(Signature::where, {odd_image, Dims{}, odd_image}, odd_image);
  add(GatedOp::any, {image, image}, image, Activation::swish);
  add(GatedOp::any, {image, image}, image, Activation::mish);
  for (const DType dtype : {DType::i64, DType::i32, DType::boolean}) {
    const auto add_integers = [&](detail::elementwise::Op op,
                                  const std::vector<std::optional<Dims>>& inputs, const Dims& y) {
      if (known_row(op).dtypes.contains(dtype)) {
        cases.push_back(elementwise_case(draws, known_row(op), dtype, inputs, y));
      }
    };
    add_integers(UnaryOp::negate, {with_tail}, with_tail);
    add_integers(UnaryOp::logical_not, {image}, image);
    add_integers(BinaryOp::subtract, {Dims{1, 8}, Dims{3, 1}}, {3, 8});
    add_integers(BinaryOp::subtract, {Dims{1, 6}, Dims{3, 1}}, {3, 6});
    add_integers(BinaryOp::logical_and, {Dims{5}, odd_image}, odd_image);
    add_integers(CompareOp::less, {Dims{1, 8}, Dims{3, 1}}, {3, 8});
    add_integers(Signature::where, {image, Dims{2, 1, 2, 4}, std::nullopt}, image);
  }
  return cases;
}

}  // namespace cuactor::test
