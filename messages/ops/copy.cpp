#include <cstring>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/fill/fill.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_copy(const Arguments& arguments) {
  const Dims& source = arguments.tensors[0].shape;
  const Dims& destination = arguments.tensors[1].shape;
  if (source != destination) {
    return invalid("source has shape {}, but destination has {}", source, destination);
  }
  return {};
}

}  // namespace

const RequestKind copy_kind{.name = "Copy",
                            .check = check_copy,
                            .kernel = &copy_kernel,
                            .linear = true,
                            .accepts = dtypes::all};
const RequestKind cast_kind{.name = "Cast",
                            .check = check_copy,
                            .kernel = &copy_kernel,
                            .linear = true,
                            .accepts = dtypes::all};
const RequestKind fill_kind{.name = "Fill",
                            .check = nullptr,
                            .kernel = &fill_kernel,
                            .linear = true,
                            .accepts = dtypes::all};

FillParameters fill_parameters(DType dtype, const Scalar& value) {
  FillParameters parameters;
  visit_element(dtype, [&]<class T>() {
    const T element = convert_scalar<T>(value);
    std::memcpy(&parameters.pattern, &element, sizeof element);
  });
  return parameters;
}

}  // namespace cuactor::detail
