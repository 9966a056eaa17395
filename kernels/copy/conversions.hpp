#pragma once

// A hundred pairs of dtypes would each be a kernel to compile. So only plain copies and the
// conversions that models run all the time get one, and the rest share three.
//
// Each conversion has the same members, so that a GPU thread can make several loads before it
// stores. `with_load(use)` calls `use(load)`, where `load(offset)` gives a `Value` of the source.
// `store(offset, value)` puts one in the destination.

#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/stored_type.hpp>

namespace cuactor::detail {

template <class Word>
struct MoveElement {
  using Value = Word;
  static constexpr bool converts = false;

  Word* to;
  const Word* from;

  template <class Use>
  CUACTOR_HOST_DEVICE void with_load(const Use& use) const {
    use([&](auto offset) { return from[offset]; });
  }
  CUACTOR_HOST_DEVICE void store(std::int64_t offset, const Value& value) const {
    to[offset] = value;
  }
};

/// Converts `width` neighbours at once. Offsets count such vectors.
template <Element To, Element From, int width = 1>
struct ConvertElement {
  using Value = AlignedVector<From, width>;
  using Vectorized = ConvertElement<To, From, full_width<float>>;
  static constexpr bool converts = true;

  To* to;
  const From* from;

  template <class Use>
  CUACTOR_HOST_DEVICE void with_load(const Use& use) const {
    use([&](std::int64_t offset) { return Value::load(from + (offset * width)); });
  }
  CUACTOR_HOST_DEVICE void store(std::int64_t offset, const Value& value) const {
    AlignedVector<To, width> converted;
    static_for<width>(
        [&](int component) { converted.values[component] = convert<To>(value.values[component]); });
    converted.store(to + (offset * width));
  }
};

/// `Exact` holds every value of the source's dtype.
template <Element Exact>
struct ConvertAnyElement {
  using Value = Exact;
  static constexpr bool converts = true;

  AnyElements to;
  void* from;
  DType from_dtype;

  template <class Use>
  CUACTOR_HOST_DEVICE void with_load(const Use& use) const {
    visit_stored<Exact>(from_dtype, from, [&](const auto* elements) {
      use([&](auto offset) { return convert<Exact>(elements[offset]); });
    });
  }
  CUACTOR_HOST_DEVICE void store(std::int64_t offset, Value value) const {
    to.store(offset, value);
  }
};

/// Calls `function` with whichever of the above copies one element of `source` to `destination`.
template <class Function>
void visit_conversion(const TensorView& source, const TensorView& destination,
                      const Function& function) {
  const auto converts = [&]<class To, class From>(To /*to*/, From /*from*/) {
    const bool matches = destination.dtype == dtype_of<To> && source.dtype == dtype_of<From>;
    if (matches) {
      function(ConvertElement<To, From>{static_cast<To*>(destination.data),
                                        static_cast<const From*>(source.data)});
    }
    return matches;
  };
  if (converts(float{}, Half{}) || converts(Half{}, float{}) || converts(float{}, BFloat16{}) ||
      converts(BFloat16{}, float{}) || converts(Half{}, std::uint8_t{}) ||
      converts(float{}, std::uint8_t{})) {
    return;
  }
  if (source.dtype == destination.dtype) {
    visit_width(source.dtype, [&]<class Word>() {
      function(MoveElement<Word>{static_cast<Word*>(destination.data),
                                 static_cast<const Word*>(source.data)});
    });
    return;
  }
  visit_compute_type(source.dtype, [&]<class Exact>() {
    function(ConvertAnyElement<Exact>{AnyElements(destination), source.data, source.dtype});
  });
}

}  // namespace cuactor::detail
