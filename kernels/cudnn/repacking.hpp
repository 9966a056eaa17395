#pragma once

// cuDNN only ever sees aligned tensors without gaps, all in one format. The others are repacked
// through the workspace.

#include <cstddef>
#include <initializer_list>
#include <optional>

#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/core/workspace.hpp>

namespace cuactor::detail {

inline bool fits_engines(const TensorView& tensor, Format format) {
  // What cuDNN's fast engines ask of an address.
  constexpr std::size_t alignment = 16;
  return tensor.is_packed(format) && tensor.alignment() >= alignment;
}

/// The format that leaves less to repack.
inline Format choose_format(std::initializer_list<const TensorView*> tensors) {
  const auto repacked = [&](Format format) {
    std::size_t bytes = 0;
    for (const TensorView* tensor : tensors) {
      bytes += tensor->present && !fits_engines(*tensor, format) ? tensor->bytes() : 0;
    }
    return bytes;
  };
  return repacked(Format::row_major) < repacked(Format::channels_last) ? Format::row_major
                                                                       : Format::channels_last;
}

/// A tensor as cuDNN sees it. One that is not `present` is not in the graph.
struct CudnnOperand : TensorView {
  [[nodiscard]] const TensorView& view() const { return *this; }

  /// Points this at the caller's tensor, or at its place in the workspace.
  void locate(const TensorView& tensor, void* workspace) {
    data = place ? after(workspace, *place) : tensor.data;
  }

  /// Locates an input, and enqueues its repacking. One that the caller left out becomes zeros.
  Result<void> load(DeviceStream& stream, const TensorView& tensor, void* workspace) {
    locate(tensor, workspace);
    if (!place) {
      return {};
    }
    return tensor.present ? enqueue_copy(stream, tensor, *this) : stream.zero(data, bytes());
  }

  /// Where it lies in the workspace, if it is not the caller's tensor.
  std::optional<std::size_t> place{};
};

/// Hands out the start of a plan's workspace.
class Repacking {
 public:
  /// With `always`, even a tensor that fits gets a place.
  CudnnOperand admit(const TensorView& tensor, Format format, DType dtype, bool always = false) {
    CudnnOperand operand{{Layout::packed(tensor.shape, format), nullptr, dtype}};
    if (always || dtype != tensor.dtype || !fits_engines(tensor, format)) {
      operand.place = bytes_;
      bytes_ += aligned_size(operand.bytes());
    }
    return operand;
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace cuactor::detail
