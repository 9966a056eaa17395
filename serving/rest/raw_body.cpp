#include <algorithm>
#include <limits>

#include <fmt/ranges.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/protocol/tensors.hpp>
#include <cuactor/serving/rest/infer_body.hpp>

namespace cuactor::detail::serving {

Result<RestInferRequest> parse_raw_body(std::string_view body, const std::string& name,
                                        std::string_view datatype,
                                        std::vector<std::int64_t> shape) {
  constexpr std::int64_t varies = -1;
  constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();
  const std::vector<std::int64_t> declared = shape;
  if (std::ranges::count(shape, varies) > 1 && shape.front() == varies) {
    shape.front() = 1;
  }
  if (std::ranges::count(shape, varies) > 1) {
    return invalid("the size of a raw binary request cannot decide the shape {} of the tensor {}",
                   declared, printable(name));
  }
  if (const auto axis = std::ranges::find(shape, varies); axis != shape.end()) {
    *axis = 1;
    const Result<TensorHeader> step = check_tensor(name, datatype, shape, no_limit);
    CUACTOR_TRY(step);
    if (step->bytes == 0 || body.size() % step->bytes != 0) {
      return invalid("the tensor {}: it has {} bytes, but {} {} takes a multiple of {}",
                     printable(name), body.size(), datatype, declared, step->bytes);
    }
    *axis = static_cast<std::int64_t>(body.size() / step->bytes);
  }
  const Result<TensorHeader> header = check_tensor(name, datatype, shape, no_limit);
  CUACTOR_TRY(header);
  const Result<HostArray> array = from_raw(name, *header, body);
  CUACTOR_TRY(array);
  return RestInferRequest{{.inputs = {{name, *array}}}, {.by_default = true}};
}

}  // namespace cuactor::detail::serving
