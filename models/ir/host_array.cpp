#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/messages/transfer/transfer.hpp>
#include <cuactor/models/ir/host_array.hpp>

namespace cuactor {
namespace {

template <Element To>
std::vector<To> converted_elements(const HostArray& array) {
  std::vector<To> result(array.size());
  if (!result.empty()) {
    detail::visit_element(array.dtype(), [&]<class From>() {
      std::ranges::transform(array.view<From>().value(), result.begin(), detail::convert<To, From>);
    });
  }
  return result;
}

}  // namespace

Result<void> HostArray::check() const {
  return detail::check_byte_count(shape_, dtype_, bytes_.size());
}

std::vector<std::int64_t> HostArray::to_integers() const {
  return converted_elements<std::int64_t>(*this);
}

std::vector<double> HostArray::to_reals() const {
  return converted_elements<double>(*this);
}

Error HostArray::wrong_dtype(DType wanted) const {
  return detail::invalid("HostArray: it holds {}, not {}", to_string(dtype_), to_string(wanted));
}

}  // namespace cuactor
