#pragma once

// A row of 197 elements, or of 50,257, starts anywhere between two multiples of 16 bytes. So it is
// cut in three: a head up to the first such boundary, whole packs, and a tail. The head and the
// tail are each shorter than a pack, and a thread takes at most one element of either.

#include <array>
#include <cstdint>

#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/softmax/rows.hpp>

namespace cuactor::detail {

/// As `StridedSoftmaxRow`, without `alpha` and `beta`. The tensors' rows must start equally far
/// from a boundary. If there is a head or a tail, the group needs a thread for each element of a
/// pack.
template <class T, class Real, int inputs, class Group>
class ContiguousSoftmaxRow {
 public:
  __device__ ContiguousSoftmaxRow(const SoftmaxRows& rows, const OffsetCalculator<3>::Offsets& at,
                                  const Group& group)
      : group_(group), output_(static_cast<T*>(rows.data[0]) + at[0]) {
    const auto length = static_cast<int>(rows.length);
    head_ = min(elements_to_boundary(output_), length);
    packs_ = (length - head_) / width;
    const int member = group.first();
    const int in_tail = head_ + (packs_ * width) + member;
    ends_ = {member < head_ ? member : -1, in_tail < length ? in_tail : -1};
    static_for<inputs>([&](int input) {
      inputs_[input] = static_cast<const T*>(rows.data[input + 1]) + at[input + 1];
      // Loaded now, so that they arrive with the first packs.
      static_for<2>([&](int end) {
        end_elements_[end][input] = ends_[end] < 0 ? T{} : inputs_[input][ends_[end]];
      });
    });
  }

  template <class Function>
  __device__ __forceinline__ void for_each(const Function& function) const {
    for_each_pack([&](int /*first*/, const Packs& packs) {
      static_for<width>([&](int component) { apply(function, packs, component); });
    });
    static_for<2>([&](int end) {
      if (ends_[end] >= 0) {
        apply_at_end(function, end);
      }
    });
  }

  template <class Function>
  __device__ __forceinline__ void write(const Function& function) const {
    for_each_pack([&](int first, const Packs& packs) {
      typename Pack<T>::Widened results;
      static_for<width>(
          [&](int component) { results[component] = apply(function, packs, component); });
      Pack<T>::store(output_ + first, results);
    });
    static_for<2>([&](int end) {
      if (ends_[end] >= 0) {
        output_[ends_[end]] = convert<T>(apply_at_end(function, end));
      }
    });
  }

 private:
  static constexpr int width = full_width<T>;
  using Packs = std::array<Pack<T>, inputs>;

  template <class Function>
  __device__ __forceinline__ static auto apply(const Function& function, const Packs& packs,
                                               int component) {
    if constexpr (inputs == 1) {
      return function(packs[0].widened()[component]);
    } else {
      return function(packs[0].widened()[component], packs[1].widened()[component]);
    }
  }

  template <class Function>
  __device__ __forceinline__ auto apply_at_end(const Function& function, int end) const {
    if constexpr (inputs == 1) {
      return function(widen(end_elements_[end][0]));
    } else {
      return function(widen(end_elements_[end][0]), widen(end_elements_[end][1]));
    }
  }

  /// Calls `function(the index of their first element, the inputs' packs)`.
  template <class Function>
  __device__ __forceinline__ void for_each_pack(const Function& function) const {
    group_.template share_loads<4 / inputs>(
        packs_,
        [&](int pack) {
          Packs packs;
          static_for<inputs>([&](int input) {
            packs[input] = Pack<T>::load(inputs_[input] + head_ + (pack * width));
          });
          return packs;
        },
        [&](int pack, const Packs& packs) { function(head_ + (pack * width), packs); });
  }

  Group group_;
  T* output_;
  std::array<const T*, inputs> inputs_;
  int head_;
  int packs_;
  /// The index of this thread's element of the head and of the tail, or -1.
  std::array<int, 2> ends_;
  T end_elements_[2][inputs];
};

}  // namespace cuactor::detail
