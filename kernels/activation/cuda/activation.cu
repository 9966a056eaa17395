#include <algorithm>
#include <array>
#include <optional>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/activation/formulas.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/map.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>

namespace cuactor::detail {
namespace {

constexpr int activated_packs_each = 2;

/// With `erf` and the offset calculator, GELU is bound by arithmetic rather than memory.
struct NarrowGelu {
  template <std::size_t width>
  __device__ void operator()(std::array<float, width>& values) const {
    static_for<width>([&](int component) { values[component] = narrow_gelu(values[component]); });
  }
};

/// The curves that are built on the sigmoid are bound by arithmetic too. The hardware's own
/// exponential and reciprocal are exact to the rounding of f16 and bf16.
struct NarrowSigmoids {
  static bool has(Activation kind) {
    return kind == Activation::sigmoid || kind == Activation::swish ||
           kind == Activation::approximate_gelu;
  }

  template <std::size_t width>
  __device__ void operator()(std::array<float, width>& values) const {
    static_for<width>([&](int component) {
      const float x = values[component];
      const float logit =
          kind == Activation::approximate_gelu ? Curves<float>::cubic_logit(x) : slope * x;
      float gate = 1 + __expf(-logit);
      // Unlike `__fdividef`, this keeps the tiny results that bf16 can hold.
      asm("rcp.approx.f32 %0, %0;" : "+f"(gate));
      values[component] = kind == Activation::sigmoid ? gate : x * gate;
    });
  }

  Activation kind;
  /// Swish's factor, and otherwise one.
  float slope;
};

template <class T, class Function>
__global__ void activate_packs(T* y, const T* x, std::int64_t packs, Function function) {
  const std::int64_t first =
      (static_cast<std::int64_t>(blockIdx.x) * block_threads * activated_packs_each) + threadIdx.x;
  follow_earlier_kernels();
  Pack<T> held[activated_packs_each];
  static_for<activated_packs_each>([&](int turn) {
    if (const std::int64_t pack = first + (turn * block_threads); pack < packs) {
      held[turn] = Pack<T>::load(x + (pack * full_width<T>));
    }
  });
  static_for<activated_packs_each>([&](int turn) {
    auto values = held[turn].widened();
    function(values);
    if (const std::int64_t pack = first + (turn * block_threads); pack < packs) {
      Pack<T>::store(y + (pack * full_width<T>), values);
    }
  });
}

/// Whether both tensors are one run of whole, aligned vectors.
bool are_flat_packs(const TensorView& x, const TensorView& y) {
  return y.bytes() % vector_bytes == 0 && std::min(x.alignment(), y.alignment()) == vector_bytes &&
         OffsetCalculator<2>({&y, &x}).is_flat();
}

template <class T, class Function>
Result<void> enqueue_packs(DeviceStream& stream, const TensorView& x, const TensorView& y,
                           const Function& function) {
  const std::int64_t packs = y.count() / full_width<T>;
  const auto blocks = static_cast<unsigned>(divide_up(packs, block_threads * activated_packs_each));
  launch_kernel(stream, activate_packs<T, Function>, {.blocks = blocks, .early = true},
                static_cast<T*>(y.data), static_cast<const T*>(x.data), packs, function);
  return check_launch("the activation kernel for whole vectors");
}

/// For f16 and bf16.
template <class Function>
Result<void> enqueue_narrow_packs(DeviceStream& stream, const TensorView& x, const TensorView& y,
                                  const Function& function) {
  return y.dtype == DType::f16 ? enqueue_packs<Half>(stream, x, y, function)
                               : enqueue_packs<BFloat16>(stream, x, y, function);
}

Result<void> enqueue_forward(DeviceStream& stream, std::span<const TensorView> tensors,
                             const ActivationParameters& given) {
  const TensorView& x = tensors[0];
  const TensorView& y = tensors[1];
  const bool narrow = size_of(y.dtype) == sizeof(Half);
  const std::optional<CheapActivation> cheap = CheapActivation::of(given.activation);
  const Activation kind = given.activation.kind;
  if (given.blend.alpha == 1 && given.blend.beta == 0 && are_flat_packs(x, y)) {
    if (cheap && y.dtype == DType::f32) {
      return enqueue_packs<float>(stream, x, y, *cheap);
    }
    if (narrow && cheap) {
      return enqueue_narrow_packs(stream, x, y, *cheap);
    }
    if (narrow && kind == Activation::gelu) {
      return enqueue_narrow_packs(stream, x, y, NarrowGelu{});
    }
    if (narrow && NarrowSigmoids::has(kind)) {
      const auto slope = static_cast<float>(kind == Activation::swish ? given.activation.first : 1);
      return enqueue_narrow_packs(stream, x, y, NarrowSigmoids{kind, slope});
    }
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
    if constexpr (sizeof(T) == sizeof(Half)) {
      if (given.activation.kind == Activation::approximate_gelu) {
        map_on_cuda<T>(stream, arguments.tensors, ApproximateGeluGradient{given.activation},
                       given.blend);
        return;
      }
    }
    map_on_cuda<T>(stream, arguments.tensors, ActivationGradient{given.activation}, given.blend);
  });
  return check_launch("the activation's backward kernel");
}

}  // namespace cuactor::detail
