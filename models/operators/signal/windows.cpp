// Weights for spectral analysis: windows over time, and mel filters over frequency. They are
// computed in f64, and then rounded to the node's `output_datatype`.

#include <cmath>
#include <numbers>
#include <utility>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/signal/fourier.hpp>

namespace cuactor::detail::ir {
namespace {

/// The filters' edges are computed on the host.
constexpr std::int64_t most_mel_bins = 65536;

DType spectral_weights_dtype(const Attributes& attributes) {
  return dtype_from_onnx(attributes.integer("output_datatype", onnx_number_of(DType::f32))).value();
}

void check_spectral_weights(const Node& node) {
  static_cast<void>(spectral_weights_dtype(node.attributes));
}

void set_spectral_weights(OperatorCall& call, const AnyTensor& weights) {
  call.set_output(0, as_dtype(call, weights, spectral_weights_dtype(call.attributes())));
}

std::int64_t count_input(const OperatorCall& call, std::size_t index, const char* name,
                         std::int64_t least) {
  const Scalar count = scalar_input(call, index);
  if (!count.is_integer() || count.integer() < least) {
    reject("{} is {}, but must be an integer of at least {}", name, count.real(), least);
  }
  return count.integer();
}

/// 0, 1, 2 and so on.
AnyTensor sample_numbers(OperatorCall& call, std::int64_t count) {
  return call.compute(Range<Any>{.limit = count}, {.dtype = DType::f64});
}

/// Sample `n` is the sum of `coefficients[k] * cos(2 π k n / period)`.
void lower_cosine_window(OperatorCall& call, std::initializer_list<double> coefficients) {
  const std::int64_t size = count_input(call, 0, "size", 0);
  const std::int64_t period = call.attributes().flag("periodic", true) ? size : size - 1;
  const AnyTensor turns =
      call.compute(Binary<Any>{BinaryOp::divide, sample_numbers(call, size), period});
  AnyTensor sum = filled_with(call, DType::f64, {}, 0);
  double frequency = 0;
  for (const double coefficient : coefficients) {
    const AnyTensor term = call.compute(Binary<Any>{BinaryOp::multiply, turns, frequency});
    call.send(Unary<Any>{UnaryOp::cos, term, term});
    call.send(Binary<Any>{BinaryOp::multiply, term, coefficient, term});
    sum = call.compute(Binary<Any>{BinaryOp::add, sum, term});
    frequency += 2 * std::numbers::pi;
  }
  set_spectral_weights(call, sum);
}

void lower_hann_window(OperatorCall& call) {
  lower_cosine_window(call, {0.5, -0.5});
}

void lower_blackman_window(OperatorCall& call) {
  lower_cosine_window(call, {0.42, -0.5, 0.08});
}

void lower_hamming_window_17(OperatorCall& call) {
  lower_cosine_window(call, {25.0 / 46, -21.0 / 46});
}

void lower_hamming_window(OperatorCall& call) {
  lower_cosine_window(
      call, {call.attributes().real("alpha", 0.54), -call.attributes().real("beta", 0.46)});
}

/// The frequency bins at which the triangular filters start, peak and end, evenly spaced in mels.
/// Filter `i` has those from `i` to `i + 2`.
std::vector<double> mel_filter_edges(const OperatorCall& call, std::int64_t filters,
                                     std::int64_t length) {
  const auto rate = static_cast<double>(count_input(call, 2, "sample_rate", 1));
  const double lower = scalar_input(call, 3).real();
  const double upper = scalar_input(call, 4).real();
  const auto bin_of = [&](double hertz) {
    return std::floor((static_cast<double>(length) + 1) * hertz / rate);
  };
  // Mels are proportional to this logarithm.
  constexpr double corner = 700;
  const double first = std::log1p(lower / corner);
  const double step = (std::log1p(upper / corner) - first) / static_cast<double>(filters + 2);
  std::vector<double> edges;
  edges.reserve(static_cast<std::size_t>(filters + 2));
  for (std::int64_t index = 0; index < filters + 2; ++index) {
    edges.push_back(bin_of(corner * std::expm1(first + (step * static_cast<double>(index)))));
  }
  if (!(lower >= 0 && lower <= upper && 2 * (edges.back() - 1) <= static_cast<double>(length))) {
    reject("the edges are {} and {} Hz, but must rise from 0 to half the sample rate", lower,
           upper);
  }
  return edges;
}

void lower_mel_weight_matrix(OperatorCall& call) {
  const std::int64_t filters = count_input(call, 0, "num_mel_bins", 0);
  if (filters > most_mel_bins) {
    decline("num_mel_bins is {}, but at most {} is supported", filters, most_mel_bins);
  }
  const std::int64_t length = count_input(call, 1, "dft_length", 0);
  const AnyTensor edges =
      uploaded(call, HostArray({filters + 2}, mel_filter_edges(call, filters, length)));
  const auto apply = [&](BinaryOp op, TensorOrNumber<Any> a, TensorOrNumber<Any> b) {
    return call.compute(Binary<Any>{op, std::move(a), std::move(b)});
  };
  const AnyTensor peaks = edges.slice(0, 1, filters + 1);
  const AnyTensor bins = sample_numbers(call, (length / 2) + 1).reshape({-1, 1});
  const AnyTensor past_peak = apply(BinaryOp::subtract, bins, peaks);
  // A side falls from 1 to 0 over its width. One without width ends at the next bin.
  const AnyTensor widths = apply(
      BinaryOp::max,
      apply(BinaryOp::subtract, edges.slice(0, 1, filters + 2), edges.slice(0, 0, filters + 1)), 1);
  const AnyTensor left = apply(BinaryOp::divide, past_peak, widths.slice(0, 0, filters));
  const AnyTensor right = apply(BinaryOp::divide, past_peak, widths.slice(0, 1, filters + 1));
  const AnyTensor lower_side =
      apply(BinaryOp::min, apply(BinaryOp::add, 1, left), apply(BinaryOp::subtract, 1, right));
  set_spectral_weights(call, apply(BinaryOp::max, lower_side, 0));
}

Operator window_row(std::string_view type, std::int64_t since, void (*lower)(OperatorCall&),
                    std::string_view attributes = "output_datatype periodic") {
  return {.type = type,
          .since = since,
          .lower = lower,
          .attributes = attributes,
          .host_inputs = {0},
          .check = check_spectral_weights};
}

}  // namespace

std::vector<Operator> signal_operators() {
  std::vector<Operator> rows{
      window_row("BlackmanWindow", 17, lower_blackman_window),
      window_row("HammingWindow", 17, lower_hamming_window_17),
      window_row("HammingWindow", 29, lower_hamming_window, "alpha beta output_datatype periodic"),
      window_row("HannWindow", 17, lower_hann_window),
      {.type = "MelWeightMatrix",
       .since = 17,
       .lower = lower_mel_weight_matrix,
       .inputs = 5,
       .attributes = "output_datatype",
       .host_inputs = {0, 1, 2, 3, 4},
       .check = check_spectral_weights,
       .limits = "At most 65,536 mel bins."},
  };
  for (Operator& row : fourier_rows()) {
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace cuactor::detail::ir
