#pragma once

// A hundred pairs of dtypes would each be a kernel to compile. So only plain copies and the
// conversions that models run all the time get one, and the rest share three.

#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>

namespace cuactor::detail {

template <class Word>
struct MoveElement {
  Word* to;
  const Word* from;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t to_offset, std::int64_t from_offset) const {
    to[to_offset] = from[from_offset];
  }
};

template <Element To, Element From>
struct ConvertElement {
  To* to;
  const From* from;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t to_offset, std::int64_t from_offset) const {
    to[to_offset] = convert<To>(from[from_offset]);
  }
};

/// `Exact` holds every value of the source's dtype.
template <Element Exact>
struct ConvertAnyElement {
  AnyElements to;
  AnyElements from;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t to_offset, std::int64_t from_offset) const {
    to.store(to_offset, from.load<Exact>(from_offset));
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
      converts(BFloat16{}, float{})) {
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
    function(ConvertAnyElement<Exact>{AnyElements(destination), AnyElements(source)});
  });
}

}  // namespace cuactor::detail
