#pragma once

// The tensors of a `Sample`, row by row.

#include <cfloat>
#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/philox.hpp>
#include <cuactor/kernels/sampling/parameters.hpp>

namespace cuactor::detail {

/// A setting that is one number for all rows, or a tensor with a number for each.
template <class T>
class RowSetting {
 public:
  RowSetting(const TensorView& tensor, T for_all)
      : elements_(tensor),
        stride_(tensor.present ? tensor.strides[0] : 0),
        for_all_(for_all),
        per_row_(tensor.present) {}

  [[nodiscard]] CUACTOR_HOST_DEVICE bool per_row() const { return per_row_; }
  [[nodiscard]] CUACTOR_HOST_DEVICE T of(std::int64_t row) const {
    return per_row_ ? elements_.load<T>(row * stride_) : for_all_;
  }

 private:
  AnyElements elements_;
  std::int64_t stride_;
  T for_all_;
  bool per_row_;
};

struct LogitRow {
  [[nodiscard]] CUACTOR_HOST_DEVICE bool has_valid_settings() const {
    return temperature >= 0 && temperature <= FLT_MAX && top_k >= 0 && top_p >= 0 && top_p <= 1;
  }

  /// Token `i` has element `start + i * stride` of `data`.
  void* data;
  DType dtype;
  std::int64_t start;
  std::int64_t stride;
  std::uint32_t vocabulary;

  float temperature;
  std::int64_t top_k;
  float top_p;
  /// 64 random bits.
  std::uint64_t random;
};

/// It can be passed to a CUDA kernel.
class TokenBatch {
 public:
  explicit TokenBatch(const Arguments& arguments)
      : TokenBatch(arguments, arguments.parameters<SampleParameters>()) {}

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t rows() const { return rows_; }

  [[nodiscard]] CUACTOR_HOST_DEVICE LogitRow row(std::int64_t number) const {
    // What a row brings along is final, so that it does not depend on how often a graph has run.
    const Reseeding added = reseeding_ == nullptr ? Reseeding{} : *reseeding_;
    const PhiloxWords words = philox(
        static_cast<std::uint64_t>(seed_.of(number)) + (seed_.per_row() ? 0 : added.seed), 0,
        static_cast<std::uint64_t>(offset_.of(number)) + (offset_.per_row() ? 0 : added.offset));
    return {.data = logits_,
            .dtype = dtype_,
            .start = number * row_stride_,
            .stride = token_stride_,
            .vocabulary = vocabulary_,
            .temperature = temperature_.of(number),
            .top_k = top_k_.of(number),
            .top_p = top_p_.of(number),
            .random = (std::uint64_t{words[0]} << 32U) | words[1]};
  }

  CUACTOR_HOST_DEVICE void store(std::int64_t number, std::int32_t token) const {
    y_.store(number * y_stride_, token);
  }

 private:
  TokenBatch(const Arguments& arguments, const SampleParameters& given)
      : logits_(arguments.tensors[0].data),
        dtype_(arguments.tensors[0].dtype),
        vocabulary_(static_cast<std::uint32_t>(arguments.tensors[0].shape[1])),
        rows_(arguments.tensors[0].shape[0]),
        row_stride_(arguments.tensors[0].strides[0]),
        token_stride_(arguments.tensors[0].strides[1]),
        y_(arguments.tensors[1]),
        y_stride_(arguments.tensors[1].strides[0]),
        temperature_(arguments.tensors[2], static_cast<float>(given.temperature)),
        top_k_(arguments.tensors[3], given.top_k),
        top_p_(arguments.tensors[4], static_cast<float>(given.top_p)),
        seed_(arguments.tensors[5], static_cast<std::int64_t>(given.seed)),
        offset_(arguments.tensors[6], static_cast<std::int64_t>(given.offset)),
        reseeding_(arguments.reseeding) {}

  void* logits_;
  DType dtype_;
  std::uint32_t vocabulary_;
  std::int64_t rows_;
  std::int64_t row_stride_;
  std::int64_t token_stride_;
  AnyElements y_;
  std::int64_t y_stride_;
  RowSetting<float> temperature_;
  RowSetting<std::int64_t> top_k_;
  RowSetting<float> top_p_;
  RowSetting<std::int64_t> seed_;
  RowSetting<std::int64_t> offset_;
  const Reseeding* reseeding_;
};

}  // namespace cuactor::detail
