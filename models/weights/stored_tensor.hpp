#pragma once

#include <optional>
#include <string>
#include <vector>

#include <cuactor/base/async/future.hpp>
#include <cuactor/messages/tensor/tensor.hpp>
#include <cuactor/models/files/shared_bytes.hpp>

namespace cuactor {

class Sender;

/// A tensor on the host, as a file stores it: row-major and little-endian, with any alignment.
struct StoredTensor {
  /// For messages.
  std::string name{};
  DType dtype = DType::f32;
  Dims shape{};
  SharedBytes bytes{};
};

/// One tensor for `load_tensors`.
struct TensorToLoad {
  StoredTensor stored{};
  /// Its dtype on the device, if that is another. Both must then be floating.
  std::optional<DType> dtype{};
};

/// Puts tensors on a device, and gives them in the same order. They outlast restarts, since each
/// restart reads their bytes again. It returns at once, on any thread, and the future settles when
/// all are on the device, or with the first error when none is any more.
[[nodiscard]] Future<std::vector<AnyTensor>> load_tensors(const Sender& sender,
                                                          std::vector<TensorToLoad> tensors);

}  // namespace cuactor
