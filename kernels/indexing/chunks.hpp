#pragma once

// Kernels that only move elements reach the speed of memory by moving up to 16 bytes at once. Such
// a run of neighbouring elements is called a chunk. Its size is a value, so one kernel serves every
// dtype and alignment.

#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>

namespace cuactor::detail {

/// The most elements in a chunk, such that `tensor` divides into aligned chunks along `axis`.
std::int64_t chunk_length(const TensorView& tensor, std::size_t axis);

/// Makes a step along `axis` one chunk of `length` elements. Strides still count elements.
void step_by_chunks(Layout& layout, std::size_t axis, std::int64_t length);

/// A layout of `shape` in which an element's offset is its coordinate along `axis`.
Layout coordinate_along(const Dims& shape, std::size_t axis);

/// What one thread moves: a chunk, or a bundle of `bundle_size` chunks of 16 bytes. It loads all of
/// a bundle before it stores any, so that it waits for memory only once.
struct Chunks {
  static constexpr int bundle_size = 4;

  /// In elements. With zero, nothing is moved.
  int length = 1;
  /// The elements from one chunk of a bundle to the next, or zero for a single chunk.
  std::int64_t spacing = 0;
};

/// Moves chunks between two tensors of one dtype. Offsets count elements. It can be passed to a
/// CUDA kernel.
class ChunkMover {
 public:
  ChunkMover(const TensorView& to, const TensorView& from, const Scalar& fill_value = {});

  CUACTOR_HOST_DEVICE void move(std::int64_t to, std::int64_t from, const Chunks& chunks) const {
    if (chunks.spacing == 0) {
      return visit(chunks.length, [&](auto chunk) {
        using Chunk = decltype(chunk);
        *at<Chunk>(to_, to) = *at<Chunk>(from_, from);
      });
    }
    Widest bundle[Chunks::bundle_size];
    static_for<Chunks::bundle_size>(
        [&](int which) { bundle[which] = *at<Widest>(from_, from + (which * chunks.spacing)); });
    static_for<Chunks::bundle_size>(
        [&](int which) { *at<Widest>(to_, to + (which * chunks.spacing)) = bundle[which]; });
  }

  CUACTOR_HOST_DEVICE void fill(std::int64_t to, const Chunks& chunks) const {
    if (chunks.spacing == 0) {
      return visit(chunks.length, [&](auto chunk) { *at<decltype(chunk)>(to_, to) = chunk; });
    }
    static_for<Chunks::bundle_size>([&](int which) {
      *at<Widest>(to_, to + (which * chunks.spacing)) = {{pattern_, pattern_}};
    });
  }

 private:
  using Widest = AlignedVector<std::uint64_t, 2>;

  template <class Chunk>
  [[nodiscard]] CUACTOR_HOST_DEVICE Chunk* at(void* data, std::int64_t offset) const {
    return reinterpret_cast<Chunk*>(static_cast<std::byte*>(data) + (offset << element_shift_));
  }

  /// Calls `function` with a chunk of that length that is full of the fill value.
  template <class Function>
  CUACTOR_HOST_DEVICE void visit(int length, const Function& function) const {
    switch (length << element_shift_) {
      case 1:
        return function(static_cast<std::uint8_t>(pattern_));
      case 2:
        return function(static_cast<std::uint16_t>(pattern_));
      case 4:
        return function(static_cast<std::uint32_t>(pattern_));
      case 8:
        return function(pattern_);
      case 16:
        return function(Widest{{pattern_, pattern_}});
      default:
        return;
    }
  }

  void* to_;
  void* from_;
  int element_shift_;
  /// The fill value, repeated.
  std::uint64_t pattern_ = 0;
};

}  // namespace cuactor::detail
