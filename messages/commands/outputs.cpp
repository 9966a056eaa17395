#include <memory>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/commands/alloc.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {

Format OutputMaker::format_like(const TensorRef& like, const Result<Dims>& shape) {
  const Layout& layout = like.layout;
  const bool follows = shape && layout.rank() >= 4 && layout.rank() == shape->size() &&
                       layout.is_packed(Format::channels_last) && !layout.is_packed();
  return follows ? Format::channels_last : Format::row_major;
}

TensorRef OutputMaker::allocate(const Result<Dims>& shape, DType dtype, Format format) {
  if (!shape) {
    // An input's own defect is handed on as it is, so that it does not grow with each layer.
    const Error& error = shape.error();
    return {.dtype = dtype,
            .defect = error.cause ? error.cause : std::make_shared<const Error>(error)};
  }
  return made_.emplace_back(
      submit_alloc(*queue_, dtype, *shape, options_.format.value_or(format), false));
}

void OutputMaker::finish(Future<void> written) {
  if (made_.size() == 1) {
    extend_ready(made_[0], std::move(written));
    return;
  }
  for (const TensorRef& tensor : made_) {
    extend_ready(tensor, written);
  }
}

Result<Dims> shape_of_input(const char* name, const TensorRef& input) {
  CUACTOR_TRY(check_usable(name, input));
  return input.layout.shape;
}

}  // namespace cuactor::detail
