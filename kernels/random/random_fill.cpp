#include <algorithm>
#include <limits>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/random/random_fill.hpp>

namespace cuactor::detail {
namespace {

/// The next lower value of the type.
template <Floating T>
T floating_predecessor(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::nextafter(value, -std::numeric_limits<T>::infinity());
  } else {
    const unsigned bits = value.bits();
    return T::from_bits(static_cast<std::uint16_t>(value > 0 ? bits - 1 : (bits | 0x8000U) + 1));
  }
}

void random_fill_on_host(const Arguments& arguments) {
  const auto fill = [](const auto& quads) {
    for (std::int64_t quad = 0; quad < quads.count(); ++quad) {
      quads(quad);
    }
  };
  if (arguments.tensors[0].dtype == DType::f64) {
    fill(RandomQuads<double>::of(arguments));
  } else {
    fill(RandomQuads<float>::of(arguments));
  }
}

}  // namespace

template <class Real>
RandomQuads<Real> RandomQuads<Real>::of(const Arguments& arguments) {
  const auto given = arguments.parameters<RandomFillParameters>();
  const TensorView& tensor = arguments.tensors[0];
  const bool is_normal = given.distribution == Distribution::normal;
  Real highest = std::numeric_limits<Real>::infinity();
  Real lowest = -highest;
  if (!is_normal) {
    visit_floating(tensor.dtype, [&]<class T>() {
      lowest = convert<Real>(convert<T>(given.low));
      highest = std::max(lowest, convert<Real>(floating_predecessor(convert<T>(given.high))));
    });
  }
  const Layout row_major = Layout::packed(tensor.shape);
  return {.offset_calc = OffsetCalculator<2>({&row_major, &tensor}),
          .y = tensor.data,
          .dtype = tensor.dtype,
          .vectorized = false,
          .normal = is_normal,
          .scale = static_cast<Real>(is_normal ? given.deviation : given.high - given.low),
          .shift = static_cast<Real>(is_normal ? given.mean : given.low),
          .least = lowest,
          .most = highest,
          .seed = given.seed,
          .offset = given.offset,
          .reseeding = arguments.reseeding};
}

template RandomQuads<float> RandomQuads<float>::of(const Arguments& arguments);
template RandomQuads<double> RandomQuads<double>::of(const Arguments& arguments);

const Kernel random_fill_kernel{.mock = {.launch = launch_on_host<random_fill_on_host>},
                                .cuda = {.launch = CUACTOR_IF_CUDA(random_fill_on_cuda)},
                                .name = "random_fill"};

}  // namespace cuactor::detail
