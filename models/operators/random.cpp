#include <bit>
#include <random>

#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/random/random_fill.hpp>
#include <cuactor/messages/ops/random/sample.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {
namespace math {
namespace {

/// Nodes without a seed share one that differs from process to process. Their offsets keep them
/// apart.
std::uint64_t seed_of_node(const OperatorCall& call) {
  if (call.attributes().has("seed")) {
    return std::bit_cast<std::uint64_t>(call.attributes().real("seed"));
  }
  static const std::uint64_t automatic = [] {
    std::random_device source;
    return std::uniform_int_distribution<std::uint64_t>()(source);
  }();
  return automatic;
}

DType drawn_dtype(const Attributes& attributes, DType if_absent) {
  return attributes.has("dtype") ? dtype_from_onnx(attributes.integer("dtype")).value() : if_absent;
}

void check_drawn_dtype(const Node& node) {
  drawn_dtype(node.attributes, DType::f32);
}

Dims drawn_shape(const Attributes& attributes) {
  if (!attributes.has("shape")) {
    reject("the attribute shape is missing");
  }
  return to_dims(attributes.integers("shape"));
}

/// It takes the distribution's numbers from the node, where that has them.
AnyTensor drawn(OperatorCall& call, Distribution distribution, DType dtype, const Dims& shape) {
  const Attributes& given = call.attributes();
  return call.compute(RandomFill<Any>{.shape = shape,
                                      .distribution = distribution,
                                      .low = given.real("low", 0),
                                      .high = given.real("high", 1),
                                      .mean = given.real("mean", 0),
                                      .deviation = given.real("scale", 1),
                                      .seed = seed_of_node(call),
                                      .offset = call.random_offset()},
                      {.dtype = dtype});
}

Operator random_row(std::string_view type, std::int64_t since, void (*lower)(OperatorCall&),
                    std::string_view attributes, std::string_view limits = {}) {
  return {.type = type,
          .since = since,
          .lower = lower,
          .attributes = attributes,
          .check = check_drawn_dtype,
          .is_pure = false,
          .limits = limits};
}

template <Distribution distribution>
void lower_random_like(OperatorCall& call) {
  const DType dtype = drawn_dtype(call.attributes(), call.dtype(0));
  call.set_output(0, drawn(call, distribution, dtype, call.shape(0)));
}

/// For an operator that has its shape in an attribute, and no input.
template <Distribution distribution>
Operator shaped_random_row(std::string_view type, std::string_view attributes) {
  const auto lower = [](OperatorCall& call) {
    const DType dtype = drawn_dtype(call.attributes(), DType::f32);
    call.set_output(0, drawn(call, distribution, dtype, drawn_shape(call.attributes())));
  };
  Operator row = random_row(type, 1, lower, attributes);
  row.inputs = 0;
  row.check = [](const Node& node) {
    check_drawn_dtype(node);
    drawn_shape(node.attributes);
  };
  return row;
}

void lower_bernoulli(OperatorCall& call) {
  const DType dtype = drawn_dtype(call.attributes(), dtype_among(call, 0, dtypes::floating));
  const AnyTensor chance = widened(call, call.input(0));
  const AnyTensor draws = drawn(call, Distribution::uniform, chance.dtype(), chance.shape());
  call.set_output(0, as_dtype(call, compare(call, CompareOp::less, draws, chance), dtype));
}

void lower_multinomial(OperatorCall& call) {
  const Dims& shape = shape_with_rank(call, 0, 2, 2);
  const std::int64_t samples = call.attributes().integer("sample_size", 1);
  if (samples < 0) {
    reject("sample_size is {}, but must not be negative", samples);
  }
  // `Sample` draws once from each row, so each row is repeated for each of its samples.
  const std::int64_t rows = count_of({shape[0], samples});
  const AnyTensor repeated =
      reshaped(call, call.input(0), {shape[0], 1, shape[1]}).expand({shape[0], samples, shape[1]});
  // Rows draw independently only with different seeds. The offset stays a number, which a graph
  // advances in each replay.
  const AnyTensor seeds = call.sender().uninitialized(DType::i64, {rows});
  call.send(Range<Any>{.y = seeds, .start = static_cast<std::int64_t>(seed_of_node(call))});
  const AnyTensor classes =
      call.compute(Sample<Any>{.logits = reshaped(call, repeated, {rows, shape[1]}),
                               .offset = call.random_offset(),
                               .seeds = seeds},
                   {.dtype = drawn_dtype(call.attributes(), DType::i32)});
  call.set_output(0, reshaped(call, classes, {shape[0], samples}));
}

}  // namespace
}  // namespace math

std::vector<Operator> random_operators() {
  using enum Distribution;
  return {
      math::shaped_random_row<normal>("RandomNormal", "dtype mean scale seed shape"),
      math::shaped_random_row<uniform>("RandomUniform", "dtype high low seed shape"),
      math::random_row("RandomNormalLike", 1, math::lower_random_like<normal>,
                       "dtype mean scale seed"),
      math::random_row("RandomUniformLike", 1, math::lower_random_like<uniform>,
                       "dtype high low seed"),
      math::random_row("Bernoulli", 15, math::lower_bernoulli, "dtype seed"),
      math::random_row("Multinomial", 7, math::lower_multinomial, "dtype sample_size seed",
                       "A row with NaN, plus infinity or no finite value gives -1."),
  };
}

}  // namespace cuactor::detail::ir
