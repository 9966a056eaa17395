#include <algorithm>
#include <array>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/activation/formulas.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/map.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>

namespace cuactor::detail {
namespace {

constexpr int gelu_packs_each = 2;

/// With `erf` and the offset calculator, GELU is bound by arithmetic rather than memory.
template <class T>
__global__ void gelu_of_packs(T* y, const T* x, std::int64_t packs) {
  const std::int64_t first =
      (static_cast<std::int64_t>(blockIdx.x) * block_threads * gelu_packs_each) + threadIdx.x;
  follow_earlier_kernels();
  Pack<T> held[gelu_packs_each];
  static_for<gelu_packs_each>([&](int turn) {
    if (const std::int64_t pack = first + (turn * block_threads); pack < packs) {
      held[turn] = Pack<T>::load(x + (pack * full_width<T>));
    }
  });
  static_for<gelu_packs_each>([&](int turn) {
    auto values = held[turn].widened();
    static_for<full_width<T>>(
        [&](int component) { values[component] = narrow_gelu(values[component]); });
    if (const std::int64_t pack = first + (turn * block_threads); pack < packs) {
      Pack<T>::store(y + (pack * full_width<T>), values);
    }
  });
}

bool is_gelu_of_packs(const TensorView& x, const TensorView& y, const ActivationParameters& given) {
  return given.activation.kind == Activation::gelu && given.blend.alpha == 1 &&
         given.blend.beta == 0 && size_of(y.dtype) == sizeof(Half) &&
         y.count() % full_width<Half> == 0 &&
         std::min(x.alignment(), y.alignment()) == vector_bytes &&
         OffsetCalculator<2>({&y, &x}).is_flat();
}

template <class T>
void launch_gelu(DeviceStream& stream, const TensorView& x, const TensorView& y) {
  const std::int64_t packs = y.count() / full_width<T>;
  const auto blocks = static_cast<unsigned>(((packs - 1) / (block_threads * gelu_packs_each)) + 1);
  launch_kernel(stream, gelu_of_packs<T>, {.blocks = blocks, .early = true},
                static_cast<T*>(y.data), static_cast<const T*>(x.data), packs);
}

Result<void> enqueue_forward(DeviceStream& stream, std::span<const TensorView> tensors,
                             const ActivationParameters& given) {
  if (is_gelu_of_packs(tensors[0], tensors[1], given)) {
    const auto launch = tensors[0].dtype == DType::f16 ? launch_gelu<Half> : launch_gelu<BFloat16>;
    launch(stream, tensors[0], tensors[1]);
    return check_launch("the GELU kernel");
  }
  visit_floating_or_int8(tensors[0].dtype, [&]<class T>() {
    map_on_cuda<T>(stream, tensors, Activate{given.activation}, given.blend);
  });
  return check_launch("the activation kernel");
}

}  // namespace

Result<void> activation_forward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return enqueue_forward(stream, arguments.tensors, arguments.parameters<ActivationParameters>());
}

Result<void> activate_on_cuda(DeviceStream& stream, const TensorView& y,
                              const ActivationFunction& activation) {
  return enqueue_forward(stream, std::array{y, y}, {activation});
}

Result<void> activation_backward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const auto given = arguments.parameters<ActivationParameters>();
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    map_on_cuda<T>(stream, arguments.tensors, ActivationGradient{given.activation}, given.blend);
  });
  return check_launch("the activation's backward kernel");
}

}  // namespace cuactor::detail
