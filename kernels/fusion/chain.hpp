#pragma once

// A fusion of elementwise nodes alone, as one kernel. Compiling a kernel for each chain would take
// far longer than a model may take to load. So one kernel interprets them all: a thread loads a
// vector of each input, and applies the formulas in turn. Nothing here needs CUDA, so a test runs
// it on the host.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/elementwise/vector_operand.hpp>
#include <cuactor/kernels/fusion/chain_formulas.hpp>
#include <cuactor/kernels/fusion/parameters.hpp>

namespace cuactor::detail::chain {

/// Where a formula finds an operand: in the slot with this number, or as these two say.
using Source = std::int8_t;
inline constexpr Source last_result = -1;
inline constexpr Source own_number = -2;

/// One node.
struct Link {
  elementwise::Formula formula{};
  Source a = own_number;
  Source b = own_number;
  /// The slot for its result, if a link other than the next one reads that.
  Source kept_in = last_result;
  float number = 0;
};

/// The kernel's argument.
struct Program {
  /// Computes vector number `index`. `slots` has `store(slot, vector)` and `load(slot, vector)`,
  /// and input n starts in slot n. All is read first, so an input may be the output.
  template <class Slots>
  CUACTOR_HOST_DEVICE void run(std::int64_t index, Slots& slots) const {
    const std::uint32_t first = static_cast<std::uint32_t>(index) * width;
    visit_dtype([&]<class T>() { load_inputs<T>(first, slots); });
    Vector result{};
    for (int next = 0; next < link_count; ++next) {
      const Link& link = links[next];
      Vector operands[2];
      fetch(link.a, link.number, result, slots, operands[0]);
      fetch(link.b, link.number, result, slots, operands[1]);
      apply_formula(link.formula, operands, result);
      if (link.kept_in >= 0) {
        slots.store(link.kept_in, result);
      }
    }
    visit_dtype([&]<class T>() { output.store<T, width>(first, result); });
  }

  DType dtype = DType::f32;
  int input_count = 0;
  int link_count = 0;
  int slot_count = 0;
  std::array<elementwise::VectorOperand, most_inputs> inputs{};
  elementwise::VectorOperand output{};
  std::array<Link, most_links> links{};

 private:
  template <class Function>
  CUACTOR_HOST_DEVICE void visit_dtype(const Function& function) const {
    if (dtype == DType::f16) {
      function.template operator()<Half>();
    } else if (dtype == DType::bf16) {
      function.template operator()<BFloat16>();
    } else {
      function.template operator()<float>();
    }
  }

  /// Several loads are started before the first is waited for. An unused input loads nothing.
  template <class T, class Slots>
  CUACTOR_HOST_DEVICE void load_inputs(std::uint32_t first, Slots& slots) const {
    constexpr int together = 3;
    static_assert(most_inputs % together == 0);
    static_for<most_inputs / together>([&](int group) {
      const int start = group * together;
      if (start >= input_count) {
        return;
      }
      elementwise::PackedVector<T, width> packed[together];
      static_for<together>(
          [&](int which) { packed[which] = inputs[start + which].load<T, width>(first); });
      static_for<together>([&](int which) {
        if (start + which < input_count) {
          Vector values;
          inputs[start + which].unpack<T, width>(packed[which], values);
          slots.store(start + which, values);
        }
      });
    });
  }

  template <class Slots>
  CUACTOR_HOST_DEVICE static void fetch(Source source, float number, const Vector& last,
                                        const Slots& slots, Vector& values) {
    if (source >= 0) {
      slots.load(source, values);
    } else {
      static_for<width>([&](int at) { values[at] = source == own_number ? number : last[at]; });
    }
  }
};

/// What a plan keeps of a fusion: its program, but for the tensors' addresses.
class Chain {
 public:
  /// Gives `unsupported`, with the reason, for a fusion that the kernel does not take.
  static Result<Chain> of(std::span<const FusionNode> nodes, std::span<const TensorView> tensors);

  /// For tensors that are laid out and aligned like those that it was made for.
  [[nodiscard]] Result<Program> program_for(std::span<const TensorView> tensors) const;
  [[nodiscard]] std::int64_t vector_count() const { return vector_count_; }

 private:
  Program program_;
  /// These two are indices of the request's tensors.
  std::array<std::size_t, most_inputs> inputs_{};
  std::size_t output_ = 0;
  std::int64_t vector_count_ = 0;
};

/// Runs the program for `count` vectors.
Result<void> launch_on_cuda(DeviceStream& stream, const Program& program, std::int64_t count);

}  // namespace cuactor::detail::chain
