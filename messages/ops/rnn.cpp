#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/rnn/problem.hpp>
#include <cuactor/kernels/rnn/rnn.hpp>
#include <cuactor/messages/ops/ranges.hpp>
#include <cuactor/messages/ops/rnn.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

using rnn::Part;
using rnn::Slot;

constexpr std::array part_names{"weight_ih", "weight_hh", "bias_ih", "bias_hh"};

Result<void> check_options(const RnnParameters& given) {
  if (given.cell < RnnCell::relu || given.cell > RnnCell::gru_reset_before) {
    return invalid("cell is {}, which is no RnnCell", static_cast<std::int64_t>(given.cell));
  }
  if (given.weight_sets == 0) {
    return invalid("weights is empty, but there must be at least one layer");
  }
  if (given.weight_sets % given.directions != 0) {
    return invalid("weights has size {}, but a bidirectional network needs two for each layer",
                   given.weight_sets);
  }
  if (given.gradient_sets != 0 && given.gradient_sets != given.weight_sets) {
    return invalid("dweights has size {}, but must be empty or have the size of weights, {}",
                   given.gradient_sets, given.weight_sets);
  }
  return check_fraction("dropout", given.dropout);
}

/// Inputs with strides of zero can describe a network whose workspace would overflow 64 bits.
bool is_too_large(const rnn::Sizes& sizes) {
  const auto size = [](std::int64_t value) { return static_cast<double>(value) + 1; };
  const double rows = (size(sizes.steps) * size(sizes.batch)) + size(sizes.gates);
  const double columns = size(sizes.input) + size(sizes.hidden) + 16;
  constexpr double most_bytes_each = 256;
  return size(sizes.layers) * rows * columns * most_bytes_each > 0x1p62;
}

Result<rnn::Sizes> check_sizes(const RnnParameters& given, const Dims& x, const Dims& weight_hh,
                               DType dtype) {
  if (x.size() != 3) {
    return invalid("x has shape {}, but must be [steps, batch, input]", x);
  }
  const int gates = rnn::gate_count(given.cell);
  if (weight_hh.size() != 2 || weight_hh[0] != gates * weight_hh[1]) {
    return invalid(
        "weights[0].weight_hh has shape {}, but must be [{} * hidden, hidden] for this cell",
        weight_hh, gates);
  }
  const rnn::Sizes sizes(given, x, weight_hh, dtype);
  if (is_too_large(sizes)) {
    return invalid("x has shape {} and the hidden size is {}, so the workspace's size overflows", x,
                   sizes.hidden);
  }
  return sizes;
}

Result<void> check_weights(const rnn::Operands& operands, const rnn::Sizes& sizes) {
  const RnnParameters& given = operands.given();
  for (std::int64_t set = 0; set < given.weight_sets; ++set) {
    for (const Part part : {Part::weight_ih, Part::weight_hh, Part::bias_ih, Part::bias_hh}) {
      const char* name = part_names[static_cast<std::size_t>(part)];
      const Dims wanted = sizes.shape_of(part, set / sizes.directions);
      const auto check = [&](const char* list, const TensorView& tensor) -> Result<void> {
        if (tensor.present && tensor.shape != wanted) {
          return invalid("{}[{}].{} has shape {}, but must be {}", list, set, name, tensor.shape,
                         wanted);
        }
        return {};
      };
      if (wanted.size() == 2 && !operands.weight(set, part).present) {
        return invalid("weights[{}].{} is not set", set, name);
      }
      CUACTOR_TRY(check("weights", operands.weight(set, part)));
      if (given.gradient_sets > 0) {
        CUACTOR_TRY(check("dweights", operands.gradient(set, part)));
      }
    }
  }
  return {};
}

/// `prefix` turns the name of y or a state into that of the request's field.
Result<void> check_rnn(const Arguments& arguments, std::string_view prefix) {
  const rnn::Operands operands(arguments);
  CUACTOR_TRY(check_options(operands.given()));
  const TensorView& x = operands[Slot::x];
  const TensorView& first = operands.weight(0, Part::weight_hh);
  if (!first.present) {
    return invalid("weights[0].weight_hh is not set");
  }
  const Result<rnn::Sizes> sizes = check_sizes(operands.given(), x.shape, first.shape, x.dtype);
  CUACTOR_TRY(sizes);
  CUACTOR_TRY(check_weights(operands, *sizes));

  const auto check = [&](Slot slot, std::string_view start, const char* name, const Dims& wanted,
                         const char* meaning) -> Result<void> {
    if (operands[slot].present && operands[slot].shape != wanted) {
      return invalid("{}{} has shape {}, but must be {}, which is {}", start, name,
                     operands[slot].shape, wanted, meaning);
    }
    return {};
  };
  CUACTOR_TRY(
      check(Slot::y, prefix, "y", sizes->output_shape(), "[steps, batch, directions * hidden]"));
  CUACTOR_TRY(check(Slot::lengths, "", "lengths", {sizes->batch}, "[batch]"));
  for (const auto& [slot, name] :
       {std::pair{Slot::h0, "h0"}, {Slot::c0, "c0"}, {Slot::hn, "hn"}, {Slot::cn, "cn"}}) {
    if (operands[slot].present && (slot == Slot::c0 || slot == Slot::cn) &&
        sizes->cell != RnnCell::lstm) {
      return invalid("{}{} is set, but only an LSTM has a cell state", prefix, name);
    }
    CUACTOR_TRY(
        check(slot, prefix, name, sizes->state_shape(), "[layers * directions, batch, hidden]"));
  }
  CUACTOR_TRY(check(Slot::saved, "", "saved", sizes->saved_shape(), "saved_shape()"));
  if (const TensorView& saved = operands[Slot::saved];
      saved.present && (!saved.is_packed() || saved.offset % vector_bytes != 0)) {
    return invalid(
        "saved has strides {} and offset {}, but must have no gaps, and an offset that "
        "is a multiple of {}",
        saved.strides, saved.offset, vector_bytes);
  }
  return {};
}

Result<void> check_rnn_forward(const Arguments& arguments) {
  return check_rnn(arguments, "");
}

Result<void> check_rnn_backward(const Arguments& arguments) {
  const rnn::Operands operands(arguments);
  if (operands.given().cell == RnnCell::gru_reset_before) {
    return invalid("cell is gru_reset_before, which has only a forward pass");
  }
  CUACTOR_TRY(check_rnn(arguments, "d"));
  const TensorView& dx = operands[Slot::dx];
  if (dx.present && dx.shape != operands[Slot::x].shape) {
    return invalid("dx has shape {}, but x has {}", dx.shape, operands[Slot::x].shape);
  }
  const auto dweights =
      std::span(arguments.tensors)
          .last(static_cast<std::size_t>(operands.given().gradient_sets * rnn::parts_per_set));
  if (!dx.present && !operands[Slot::h0].present && !operands[Slot::c0].present &&
      std::ranges::none_of(dweights, &TensorView::present)) {
    return invalid("none of dx, dh0, dc0 and dweights is set");
  }
  return {};
}

}  // namespace

const RequestKind rnn_forward_kind{
    .name = "RnnForward", .check = check_rnn_forward, .kernel = &rnn_forward_kernel, .draws = true};
const RequestKind rnn_backward_kind{.name = "RnnBackward",
                                    .check = check_rnn_backward,
                                    .kernel = &rnn_backward_kernel,
                                    .draws = true};

Result<Dims> rnn_shape(Dims RnnShapes::* which, const RnnParameters& given, const TensorRef& x,
                       const TensorRef& first_weight_hh) {
  const Result<Dims> shape = [&]() -> Result<Dims> {
    CUACTOR_TRY(check_options(given));
    CUACTOR_TRY(check_usable("x", x));
    CUACTOR_TRY(check_usable("weights[0].weight_hh", first_weight_hh));
    const Result<rnn::Sizes> sizes =
        check_sizes(given, x.layout.shape, first_weight_hh.layout.shape, x.dtype);
    CUACTOR_TRY(sizes);
    return RnnShapes{sizes->output_shape(), sizes->state_shape(), sizes->saved_shape()}.*which;
  }();
  return shape ? shape : within(rnn_forward_kind.name, shape.error());
}

Future<void> submit_rnn(SubmitQueue& queue, const RequestKind& kind, std::vector<Field> fields,
                        const RnnParameters& given, std::uint64_t seed, std::uint64_t offset) {
  TensorRef random{
      .layout = {{0, 0}, {static_cast<std::int64_t>(seed), static_cast<std::int64_t>(offset)}}};
  fields.insert(fields.begin(), Field{{"random"}, &random}.optional());
  return submit_call(queue, kind, std::span<const Field>(fields),
                     std::span<const std::byte>(std::as_bytes(std::span(&given, 1))));
}

}  // namespace cuactor::detail
