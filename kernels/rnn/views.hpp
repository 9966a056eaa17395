#pragma once

// The RNN's own matrices, and views of their parts. Addresses are computed as integers, since a
// plan is built, and `saved` is measured, before there is any memory.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail::rnn {

inline void* advanced(void* address, std::size_t bytes) {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(address) + bytes);
}

inline TensorView absent() {
  return {{}, nullptr, DType::f32, false};
}

/// `count` indices along `axis`, from `first` on.
inline TensorView sliced(TensorView view, std::size_t axis, std::int64_t first,
                         std::int64_t count) {
  if (view.present) {
    view.data = advanced(
        view.data, static_cast<std::size_t>(first * view.strides[axis]) * size_of(view.dtype));
    view.shape[axis] = count;
  }
  return view;
}

/// One index along `axis`, without that axis.
inline TensorView selected(const TensorView& view, std::size_t axis, std::int64_t index) {
  TensorView result{{}, sliced(view, axis, index, 1).data, view.dtype, view.present};
  for (std::size_t kept = 0; kept < view.rank(); ++kept) {
    if (kept != axis) {
      result.shape.push_back(view.shape[kept]);
      result.strides.push_back(view.strides[kept]);
    }
  }
  return result;
}

/// With a first axis of size one.
inline TensorView as_batch(const TensorView& view) {
  TensorView result{{{1}, {0}}, view.data, view.dtype};
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    result.shape.push_back(view.shape[axis]);
    result.strides.push_back(view.strides[axis]);
  }
  return result;
}

inline TensorView transposed(TensorView view) {
  transpose(view);
  return view;
}

/// [A, B, N], whose rows are evenly spaced, as [A * B, N].
inline TensorView as_matrix(const TensorView& view) {
  return {{{view.shape[0] * view.shape[1], view.shape[2]}, {view.strides[1], 1}},
          view.data,
          view.dtype};
}

/// Whether a caller's tensor is laid out as an `Arena` would do it, and so needs no copy.
inline bool has_aligned_rows(const TensorView& view) {
  const auto row_bytes =
      static_cast<std::size_t>(view.shape[view.rank() - 1]) * size_of(view.dtype);
  return view.is_packed() && view.alignment() == vector_bytes && row_bytes % vector_bytes == 0;
}

/// A tensor without gaps, with the usual strides along its axes of size one too.
inline TensorView as_packed(const TensorView& view) {
  return {Layout::packed(view.shape), view.data, view.dtype};
}

/// `count` elements, rounded up to a multiple of 16 bytes.
inline std::int64_t in_whole_vectors(std::int64_t count, DType dtype) {
  const auto width = static_cast<std::int64_t>(vector_bytes / size_of(dtype));
  return divide_up(count, width) * width;
}

/// A tensor of an `Arena`, with the gap after each row as part of the row.
inline TensorView with_gaps(TensorView view) {
  std::int64_t& row = view.shape[view.rank() - 1];
  row = in_whole_vectors(row, view.dtype);
  return view;
}

/// Hands out row-major tensors from a block of memory. Every row starts at a multiple of 16 bytes,
/// so that one plan serves all steps, and it can be a fast one.
class Arena {
 public:
  explicit Arena(void* start) : start_(start) {}

  TensorView take(DType dtype, const Dims& shape) {
    const Dims padded = with_gaps({{shape}, nullptr, dtype}).shape;
    TensorView view{Layout::packed(padded), advanced(start_, used_), dtype};
    used_ += aligned_size(view.bytes());
    peak_ = std::max(peak_, used_);
    view.shape = shape;
    return view;
  }

  [[nodiscard]] std::size_t used() const { return used_; }
  /// Takes back all that was handed out since `used()` gave this figure.
  void rewind(std::size_t used) { used_ = used; }
  [[nodiscard]] std::size_t peak() const { return peak_; }

 private:
  void* start_;
  std::size_t used_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace cuactor::detail::rnn
