#pragma once

#include <cstdint>
#include <memory>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/order_key.hpp>
#include <cuactor/kernels/common/stored_type.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/top_k/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, values, indices.
extern const Kernel top_k_kernel;

Result<std::unique_ptr<Plan>> build_top_k_on_cuda(Context& context, const Arguments& arguments);

/// An element of a line, in a form that sorts as the outputs do: the least comes first. No two of a
/// line are equal, so every way of sorting them gives the same result.
template <class Word>
struct alignas(2 * sizeof(Word)) TopKEntry {
  /// Fills the places that have no element, and comes after all that do.
  CUACTOR_HOST_DEVICE static TopKEntry padding() { return {~Word{0}, ~Word{0}}; }

  CUACTOR_HOST_DEVICE bool operator<(const TopKEntry& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }

  Word key;
  Word index;
};

/// The lines of x, and where their results go. It can be passed to a CUDA kernel.
struct TopKLines {
  using Start = OffsetCalculator<3>::Offsets;

  static TopKLines of(const Arguments& arguments);

  /// `Word` must be wide enough for x's elements, and for its length.
  template <class Word>
  [[nodiscard]] CUACTOR_HOST_DEVICE TopKEntry<Word> read(const Start& start,
                                                         std::int64_t index) const {
    TopKEntry<Word> entry{};
    visit_x([&](const auto* elements) {
      entry = entry_of<Word>(elements[start[0] + (index * steps[0])], index);
    });
    return entry;
  }

  template <class Word, class T>
  [[nodiscard]] CUACTOR_HOST_DEVICE TopKEntry<Word> entry_of(T element, std::int64_t index) const {
    const auto key = static_cast<Word>(order_key(widen(element)));
    return {largest ? ~key : key, static_cast<Word>(index)};
  }

  /// Gives element `index` of a line this place in the outputs. It is read again, since a key has
  /// lost the sign of a zero.
  CUACTOR_HOST_DEVICE void write(const Start& start, std::int64_t place, std::int64_t index) const {
    indices[start[2] + (place * steps[2])] = index;
    visit_x([&]<class T>(const T* elements) {
      static_cast<T*>(values)[start[1] + (place * steps[1])] =
          elements[start[0] + (index * steps[0])];
    });
  }

  template <class Function>
  CUACTOR_HOST_DEVICE void visit_x(const Function& function) const {
    if (floating) {
      visit_stored<double>(dtype, x, function);
    } else {
      visit_stored<std::int64_t>(dtype, x, function);
    }
  }

  /// These two are for x, values and indices.
  OffsetCalculator<3> starts;
  Start steps;
  std::int64_t length;
  std::int64_t k;
  void* x;
  void* values;
  std::int64_t* indices;
  DType dtype;
  bool floating;
  bool largest;
};

}  // namespace cuactor::detail
