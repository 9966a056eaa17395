#pragma once

// What the tests of requests with indices share.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/messages/ops/indexing/index_status.hpp>

#include "support/family.hpp"

namespace cuactor::test {

inline const std::vector<DType> every_dtype(all_dtypes.begin(), all_dtypes.end());

inline DType draw_index_dtype(Draws& draws) {
  return draws.one_of(std::array{DType::i32, DType::i64});
}

/// Gives the case a clear status, whose contents are then compared like any output's.
inline void add_status(OperationCase& given) {
  given.inputs["status"] = given.outputs["status"] = {{2}, {0, 0}, DType::i64};
}

/// Indices for an axis of that size. In one draw of four, some are outside it.
inline Array draw_indices(Draws& draws, const Dims& shape, std::int64_t size) {
  const std::int64_t beyond = size == 0 || draws.between(0, 3) == 0 ? 2 : 0;
  return random_integers(draws, shape, -size - beyond, size - 1 + beyond, draw_index_dtype(draws));
}

/// A device with a status.
struct Indexing : TestDevice {
  Tensor<std::int64_t> status = index_status(gpu);

  [[nodiscard]] Tensor<std::int64_t> indices(const std::vector<std::int64_t>& values) const {
    return gpu.upload<std::int64_t>({std::ssize(values)}, values);
  }
  [[nodiscard]] Tensor<std::int32_t> zero_indices(const Dims& shape) const {
    return gpu.zeros<std::int32_t>(shape);
  }

  void check_reported(std::int64_t index, std::int64_t axis_size) const {
    check_error(check_indices(gpu, status).get(), ErrorCode::invalid_argument,
                to_string(BadIndex{index, axis_size}));
  }
  void check_none_reported() const { check_success(check_indices(gpu, status).get()); }

  template <class R>
  void refused(const R& request, std::string_view reason) const {
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, reason);
  }
};

}  // namespace cuactor::test
