#include <cfloat>
#include <cmath>

#include <cuactor/kernels/sampling/sampling.hpp>
#include <cuactor/messages/ops/random/sample.hpp>
#include <cuactor/messages/ops/ranges.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> shape_of_tokens(const Dims& logits) {
  if (logits.size() != 2 || logits[1] < 1 || logits[1] > INT32_MAX) {
    return invalid(
        "logits has shape {}, but must be [rows, vocabulary], with a vocabulary from 1 to {}",
        logits, INT32_MAX);
  }
  return Dims{logits[0]};
}

Result<void> check_sample(const Arguments& arguments) {
  const Result<Dims> rows = shape_of_tokens(arguments.tensors[0].shape);
  CUACTOR_TRY(rows);
  std::size_t index = 1;
  for (const char* name : {"y", "temperatures", "top_ks", "top_ps", "seeds", "offsets"}) {
    if (const TensorView& tensor = arguments.tensors[index++]; tensor.present) {
      CUACTOR_TRY(check_shape_is(name, tensor.shape, *rows));
    }
  }
  const auto given = arguments.parameters<SampleParameters>();
  if (std::isnan(given.temperature) || given.temperature < 0 || given.temperature > FLT_MAX) {
    return invalid("temperature is {}, but must be finite in f32 and not negative",
                   given.temperature);
  }
  if (given.top_k < 0) {
    return invalid("top_k is {}, but must not be negative (0 keeps all tokens)", given.top_k);
  }
  return check_fraction("top_p", given.top_p);
}

}  // namespace

const RequestKind sample_kind{.name = "Sample",
                              .check = check_sample,
                              .kernel = &sample_kernel,
                              .linear = true,
                              .draws = true};
const RequestKind seeded_sample_kind{
    .name = "Sample", .check = check_sample, .kernel = &sample_kernel, .linear = true};

Result<Dims> sampled_shape(const TensorRef& logits) {
  return output_shape_of(sample_kind, {{"logits", logits}},
                         [&] { return shape_of_tokens(logits.layout.shape); });
}

}  // namespace cuactor::detail
