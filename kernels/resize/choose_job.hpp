#pragma once

// Which job makes a resized tensor. The mock chooses as CUDA does, so it tests the same code.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/resize/any_axes.hpp>
#include <cuactor/kernels/resize/filter_images.hpp>
#include <cuactor/kernels/resize/images.hpp>

namespace cuactor::detail {

template <class Run>
void run_image_resize(const TensorView& x, const TensorView& y, const ImageResizing& images,
                      Interpolation interpolation, const Run& run) {
  const auto run_as = [&]<class T, int width, Interpolation kind>() {
    const auto* from = static_cast<const T*>(x.data);
    auto* to = static_cast<T*>(y.data);
    if (images.is_volume) {
      run(images.jobs, ResizeImages<T, width, kind, true>{images, from, to});
    } else {
      run(images.jobs, ResizeImages<T, width, kind, false>{images, from, to});
    }
  };
  if (interpolation == Interpolation::linear) {
    visit_floating(x.dtype, [&]<class T>() {
      if constexpr (std::is_same_v<T, double>) {
        throw_unexpected(x.dtype);
      } else if (images.vectorized) {
        run_as.template operator()<T, full_width<T>, Interpolation::linear>();
      } else {
        run_as.template operator()<T, 1, Interpolation::linear>();
      }
    });
  } else if (images.vectorized) {
    run_as.template operator()<std::uint32_t, full_width<std::uint32_t>, Interpolation::nearest>();
  } else {
    visit_width(x.dtype,
                [&]<class T>() { run_as.template operator()<T, 1, Interpolation::nearest>(); });
  }
}

template <class Run>
void run_image_filter(const TensorView& x, const TensorView& y, const ImageResizing& images,
                      const ResizeFiltered<float>& general, const Run& run) {
  visit_floating(x.dtype, [&]<class T>() {
    if constexpr (std::is_same_v<T, double>) {
      throw_unexpected(x.dtype);
    } else {
      run(images.jobs,
          FilterImages<T>{images, general, static_cast<const T*>(x.data), static_cast<T*>(y.data)});
    }
  });
}

/// Calls `run(count, job)` once, for the arguments of `resize_kernel`.
template <class Run>
void run_resize(const Arguments& arguments, const Run& run) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const auto given = arguments.parameters<ResizeParameters>();
  const auto geometry = ResizeGeometry::of(x, y, given);
  const bool rounds = !dtypes::floating.contains(y.dtype);
  const double outside = rounds ? std::rint(given.extrapolation_value) : given.extrapolation_value;
  const auto filtered = [&](auto coefficient) {
    return ResizeFiltered<decltype(coefficient)>{geometry,       {given.interpolation, coefficient},
                                                 AnyElements(x), AnyElements(y),
                                                 outside,        rounds};
  };
  const auto images = ImageResizing::of(x, y, geometry);
  if (images && images->has_wide_filter) {
    run_image_filter(x, y, *images, filtered(static_cast<float>(given.cubic_coefficient)), run);
  } else if (images) {
    run_image_resize(x, y, *images, geometry.interpolation, run);
  } else if (geometry.interpolation == Interpolation::nearest) {
    run(geometry.count,
        ResizeNearest{geometry, x.data, y.data, size_of(x.dtype), AnyElements(y), outside});
  } else if (x.dtype == DType::f64) {
    run(geometry.count, filtered(given.cubic_coefficient));
  } else {
    run(geometry.count, filtered(static_cast<float>(given.cubic_coefficient)));
  }
}

}  // namespace cuactor::detail
