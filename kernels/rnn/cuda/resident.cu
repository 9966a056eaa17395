// A thread keeps one unit of one sequence in its registers throughout, and all threads share the
// product. It goes to global memory only while the state is on its way to the other blocks.

#include <cstdint>
#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/rnn/cuda/resident.hpp>
#include <cuactor/kernels/rnn/cuda/resident_block.cuh>

namespace cuactor::detail::rnn {
namespace {

/// An element that is loaded a step before its use. One of 16 bits takes a register of its own,
/// since packing two into one would wait for the load.
template <class T>
class EarlyElement {
 public:
  __device__ void load(const T& element) {
    if constexpr (sizeof(T) == 2) {
      asm volatile("ld.global.u16 %0, [%1];"
                   : "=r"(held_)
                   : "l"(__cvta_generic_to_global(&element)));
    } else {
      held_ = element;
    }
  }

  [[nodiscard]] __device__ Accumulator<T> widened() const {
    if constexpr (sizeof(T) == 2) {
      return widen(T::from_bits(static_cast<std::uint16_t>(held_)));
    } else {
      return held_;
    }
  }

 private:
  std::conditional_t<sizeof(T) == 2, unsigned, T> held_ = 0;
};

/// Zero for a thread without a unit, which so never advances.
template <class T>
__device__ std::int64_t length_of_sequence(const ResidentBlock<T>& block, const Layer& layer) {
  if (!block.has_unit()) {
    return 0;
  }
  return layer.lengths ? layer.lengths.at<std::int32_t>({0, 0, block.unit()[1]}) : layer.steps;
}

/// Does what a `ForwardStep` does for each step.
template <class T>
__device__ void take_steps(const ForwardSteps& steps, const ResidentBlock<T>& block) {
  using Real = Accumulator<T>;
  const ForwardStep& job = steps.first;
  const Layer& layer = job.layer;
  const Position& unit = block.unit();
  const bool has_unit = block.has_unit();
  const int gates = gate_count(layer.cell);
  block.load_rows(layer, steps.weight_hh);
  const auto load_gates = [&](const Strided& from, const Position& at) {
    Gates<EarlyElement<T>> values{};
    static_for<most_gates>([&](int gate) {
      if (has_unit && from && gate < gates) {
        values[gate].load(from.at<T>(at, gate * layer.hidden));
      }
    });
    return values;
  };
  const auto load_inputs = [&](std::int64_t step) {
    return load_gates(job.from_input, layer.in_sequence(unit, step, gates * layer.hidden));
  };
  const auto bias_ih = load_gates(job.bias_ih[unit[0]], unit);
  const auto bias_hh = load_gates(job.bias_hh[unit[0]], unit);
  const std::int64_t length = length_of_sequence(block, layer);
  auto inputs = load_inputs(0);
  T h = has_unit ? job.h.at<T>(unit) : T{};
  Real carry = has_unit && job.carry ? job.carry.at<Real>(unit) : 0;
  if (has_unit) {
    block.set_state(0, 0, h);
  }
  block.send_state(0);

  for (std::int64_t step = 0; step < layer.steps; ++step) {
    const auto turn = static_cast<unsigned>(step);
    block.multiply(turn);
    const Position in_y = layer.in_sequence(unit, step, layer.hidden);
    const bool advances = in_y[0] < length;
    const T previous = h;
    Advanced<Real> next{};
    if (advances) {
      Terms<Real> terms{};
      static_for<most_gates>([&](int gate) {
        if (gate < gates) {
          terms.of_input[gate] = inputs[gate].widened() + bias_ih[gate].widened();
          terms.of_state[gate] =
              block.template product<ForwardSteps>(gate) + bias_hh[gate].widened();
        }
      });
      next = advance<Real>(layer.cell, terms.of_input, terms.of_state, carry);
      h = convert<T>(next.h);
      carry = next.carry;
    }
    if (step + 1 < layer.steps) {
      if (has_unit) {
        block.set_state(turn + 1, 0, h);
      }
      block.send_state(turn + 1);
      inputs = load_inputs(step + 1);
    }
    if (has_unit) {
      job.y.at<T>(in_y) = advances ? convert<T>(layer.dropped(next.h, in_y)) : T{};
      if (job.previous) {
        job.previous.at<T>(unit, step * steps.previous_stride) = advances ? previous : T{};
        static_for<most_notes>([&](int note) {
          if (advances && note < note_count(layer.cell)) {
            job.notes.at<Real>(unit, (step * steps.notes_stride) + (note * layer.hidden)) =
                next.notes[note];
          }
        });
      }
    }
  }

  if (has_unit) {
    job.h.at<T>(unit) = h;
    if (job.carry) {
      job.carry.at<Real>(unit) = carry;
    }
  }
}

/// Does what a `BackwardStep` does for each step, and for step -1.
template <class T>
__device__ void take_steps(const BackwardSteps& steps, const ResidentBlock<T>& block) {
  using Real = Accumulator<T>;
  const BackwardStep& job = steps.first;
  const Layer& layer = job.layer;
  const Position& unit = block.unit();
  const bool has_unit = block.has_unit();
  const int gates = gate_count(layer.cell);
  block.load_columns(layer, steps.weight_hh);
  const std::int64_t length = length_of_sequence(block, layer);
  Real dh = has_unit ? job.dh.at<Real>(unit) : 0;
  Real dc = has_unit && job.dc ? job.dc.at<Real>(unit) : 0;
  Notes<Real> notes{};
  EarlyElement<T> dy;
  const auto load_step = [&](std::int64_t step) {
    static_for<most_notes>([&](int note) {
      if (has_unit && note < note_count(layer.cell)) {
        notes[note] = job.notes.at<Real>(unit, (step * steps.notes_stride) + (note * layer.hidden));
      }
    });
    if (has_unit && job.dy) {
      dy.load(job.dy.at<T>(layer.in_sequence(unit, step, layer.hidden)));
    }
  };
  load_step(layer.steps - 1);

  unsigned turn = 0;
  for (std::int64_t step = layer.steps - 1; step >= 0; --step, ++turn) {
    const Position in_y = layer.in_sequence(unit, step, layer.hidden);
    const bool retreats = in_y[0] < length;
    Retreated<Real> result{};
    if (retreats) {
      result = retreat<Real>(layer.cell, notes, dh + layer.dropped(dy.widened(), in_y), dc);
      dh = job.dc ? 0 : result.dcarry;
      dc = result.dcarry;
    }
    static_for<most_gates>([&](int gate) {
      if (has_unit && gate < gates) {
        block.set_state(turn, gate, convert<T>(result.dh[gate]));
      }
    });
    block.send_state(turn);
    if (step > 0) {
      load_step(step - 1);
    }
    if (has_unit) {
      job.store_gates<T>(unit, step, step * steps.dfrom_state_stride, result);
    }
    block.multiply(turn);
    if (retreats) {
      dh += block.template product<BackwardSteps>(0);
    }
  }

  if (has_unit) {
    job.dh.at<Real>(unit) = dh;
    if (job.dc) {
      job.dc.at<Real>(unit) = dc;
    }
  }
}

template <class T, class Steps>
__global__ void __launch_bounds__(resident_threads, 1)
    run_resident_steps(const __grid_constant__ Steps steps,
                       const __grid_constant__ Residence residence) {
  extern __shared__ __align__(16) char resident_memory[];
  take_steps(steps, ResidentBlock<T>(residence, steps.first.layer, resident_memory));
  leave_cluster(static_cast<int>(residence.blocks));
}

template <class Steps>
auto resident_kernel(DType dtype) {
  return visit_floating(dtype, [&]<class T>() { return run_resident_steps<T, Steps>; });
}

}  // namespace

template <class Steps>
Result<void> ResidentKernel<Steps>::prepare(DType dtype, std::size_t shared_bytes, bool clusters) {
  const auto allow = [&](cudaFuncAttribute attribute, std::size_t value) {
    return check(
        cudaFuncSetAttribute(resident_kernel<Steps>(dtype), attribute, static_cast<int>(value)),
        "cudaFuncSetAttribute");
  };
  const Result<void> allowed = allow(cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  return allowed && clusters ? allow(cudaFuncAttributeNonPortableClusterSizeAllowed, 1) : allowed;
}

template <class Steps>
int ResidentKernel<Steps>::concurrent_clusters(DType dtype, const Residence& residence) {
  cudaLaunchAttribute size{.id = cudaLaunchAttributeClusterDimension};
  size.val.clusterDim = {residence.blocks, 1, 1};
  const cudaLaunchConfig_t config{
      residence.blocks, resident_threads, residence.shared_bytes(), nullptr, &size, 1};
  int clusters = 0;
  if (cudaOccupancyMaxActiveClusters(&clusters, resident_kernel<Steps>(dtype), &config) !=
      cudaSuccess) {
    // The device has no clusters of that size. The next launch must not get the blame.
    static_cast<void>(cudaGetLastError());
    return 0;
  }
  return clusters;
}

template <class Steps>
Result<void> ResidentKernel<Steps>::run(DeviceStream& stream, DType dtype, const Steps& steps,
                                        const Residence& residence) {
  launch_kernel(stream, resident_kernel<Steps>(dtype),
                {.blocks = residence.clusters * residence.blocks,
                 .threads = resident_threads,
                 .shared_bytes = residence.shared_bytes(),
                 .cluster = residence.blocks},
                steps, residence);
  return check_launch("an RNN's resident kernel");
}

template struct ResidentKernel<ForwardSteps>;
template struct ResidentKernel<BackwardSteps>;

}  // namespace cuactor::detail::rnn
