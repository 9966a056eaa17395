#include <cstdint>
#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/cluster.cuh>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>
#include <cuactor/kernels/rnn/cuda/resident.hpp>

namespace cuactor::detail::rnn {
namespace {

// `meet_cluster` in two halves. Arriving waits for the thread's earlier stores, so those to global
// memory go between the halves, where they have a whole step to land.
__device__ void arrive_at_step_end([[maybe_unused]] unsigned blocks) {
#if __CUDA_ARCH__ >= 900
  if (blocks > 1) {
    asm volatile("barrier.cluster.arrive;" ::: "memory");
  }
#endif
}

__device__ void await_step_end([[maybe_unused]] unsigned blocks) {
#if __CUDA_ARCH__ >= 900
  if (blocks > 1) {
    asm volatile("barrier.cluster.wait;" ::: "memory");
    return;
  }
#endif
  __syncthreads();
}

/// An element that is loaded a step before its use. It takes a register of its own, since packing
/// two of 16 bits into one would wait for the load.
template <class T>
class EarlyElement {
 public:
  __device__ void load(const T& element) {
    if constexpr (std::is_same_v<T, float>) {
      bits_ = __float_as_uint(element);
    } else {
      asm volatile("ld.global.u16 %0, [%1];"
                   : "=r"(bits_)
                   : "l"(__cvta_generic_to_global(&element)));
    }
  }

  [[nodiscard]] __device__ float widened() const {
    if constexpr (std::is_same_v<T, float>) {
      return __uint_as_float(bits_);
    } else {
      return widen(T::from_bits(static_cast<std::uint16_t>(bits_)));
    }
  }

 private:
  unsigned bits_ = 0;
};

/// A block's shared memory, and the product that is computed in it.
template <class T>
class ResidentBlock {
 public:
  __device__ ResidentBlock(const Residence& residence, char* memory)
      : residence_(residence), memory_(memory) {}

  /// `weight_hh` is [D, G * H, H].
  __device__ void load_weights(const Layer& layer, const Strided& weight_hh, unsigned direction,
                               unsigned first_unit) const {
    constexpr int width = full_width<T>;
    using Vector = AlignedVector<T, width>;
    const unsigned row_vectors = residence_.chunks * (resident_chunk_bytes / vector_bytes);
#pragma unroll 1
    for (unsigned index = threadIdx.x; index < rows() * row_vectors; index += resident_threads) {
      const unsigned row = index / row_vectors;
      const unsigned column = index % row_vectors * width;
      const auto gate = static_cast<int>(row / residence_.units);
      const unsigned unit = first_unit + (row % residence_.units);
      Vector vector{};
      if (gate < gate_count(layer.cell) && unit < layer.hidden && column < layer.hidden) {
        // Rows are aligned, so the last vector can be read whole. Its end may hold anything.
        vector = Vector::load(&weight_hh.at<T>({direction, (gate * layer.hidden) + unit, column}));
        static_for<width>([&](int lane) {
          vector.values[lane] = column + lane < layer.hidden ? vector.values[lane] : T{};
        });
      }
      vector.store(row_at(row) + column);
    }
  }

  /// `h` is [D, B, H]. What it does not fill stays zero for good.
  __device__ void load_state(const Layer& layer, const Strided& h, unsigned direction,
                             unsigned first_sample) const {
    const unsigned columns = residence_.chunks * (resident_chunk_bytes / sizeof(T));
#pragma unroll 1
    for (unsigned index = threadIdx.x; index < most_resident_samples * columns;
         index += resident_threads) {
      const unsigned sample = index / columns;
      const unsigned unit = index % columns;
      const bool exists =
          sample < residence_.samples && first_sample + sample < layer.batch && unit < layer.hidden;
      state(0, sample)[unit] = exists ? h.at<T>({direction, first_sample + sample, unit}) : T{};
      state(1, sample)[unit] = T{};
    }
  }

  /// Multiplies the block's rows with the state that `step` starts from.
  __device__ void multiply(std::int64_t step) const {
    if constexpr (!std::is_same_v<T, float>) {
      multiply_tiles(step);
    } else if (residence_.samples == 1) {
      multiply_rows<1>(step, 0);
    } else {
#pragma unroll 1
      for (unsigned first = 0; first < residence_.samples; first += 4) {
        multiply_rows<4>(step, first);
      }
    }
  }

  /// An element of that product, rounded as a `Matmul` would.
  [[nodiscard]] __device__ float product(unsigned sample, unsigned row) const {
    float total = 0;
    static_for<most_resident_slices>(
        [&](unsigned slice) { total += slice < residence_.slices ? sum(slice, sample, row) : 0; });
    return widen(convert<T>(total));
  }

  /// Gives every block of the cluster an element of the state that `step` starts from.
  __device__ void publish(std::int64_t step, unsigned sample, unsigned unit, T value) const {
    T* own = state(step, sample) + unit;
    if (residence_.blocks == 1) {
      *own = value;
      return;
    }
    for (unsigned block = 0; block < residence_.blocks; ++block) {
      *const_cast<T*>(in_block(own, static_cast<int>(block))) = value;
    }
  }

 private:
  /// A thread takes a slice of a row, for the `samples` from `first` on.
  template <int samples>
  __device__ void multiply_rows(std::int64_t step, unsigned first) const {
    constexpr int width = full_width<T>;
    constexpr int chunk_size = resident_chunk_bytes / sizeof(T);
    using Vector = AlignedVector<T, width>;
#pragma unroll 1
    for (unsigned task = threadIdx.x; task < rows() * residence_.slices; task += resident_threads) {
      const Divisor::Division place = residence_.rows.divide(task);
      float totals[samples]{};
#pragma unroll 1
      for (unsigned chunk = place.quotient; chunk < residence_.chunks; chunk += residence_.slices) {
        // More loads at a time would not fit the registers.
#pragma unroll 4 / samples
        for (int part = 0; part < chunk_size / width; ++part) {
          const unsigned column = (chunk * chunk_size) + (part * width);
          const Vector weights = Vector::load(row_at(place.remainder) + column);
          static_for<samples>([&](int sample) {
            const Vector h = Vector::load(state(step, first + sample) + column);
            static_for<width>(
                [&](int lane) { totals[sample] += weights.values[lane] * h.values[lane]; });
          });
        }
      }
      static_for<samples>([&](int sample) {
        sum(place.quotient, first + sample, place.remainder) = totals[sample];
      });
    }
  }

  /// A warp takes a slice of 16 rows, on tensor cores. A chunk is two of their products deep.
  __device__ void multiply_tiles(std::int64_t step) const {
    const unsigned lane = threadIdx.x % 32;
    const auto address = [](const T* pointer) {
      return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
    };
    const unsigned states = address(state(step, lane % 8) + (lane / 8 * 8));
#pragma unroll 1
    for (unsigned task = threadIdx.x / 32 * 16; task < rows() * residence_.slices;
         task += resident_threads / 32 * 16) {
      const auto [slice, first_row] = residence_.rows.divide(task);
      const unsigned weights = address(row_at(first_row + (lane % 16)) + (lane / 16 * 8));
      float4 front{};
      float4 back{};
#pragma unroll 4
      for (unsigned chunk = slice; chunk < residence_.chunks; chunk += residence_.slices) {
        const unsigned offset = chunk * resident_chunk_bytes;
        const uint4 h = load_matrices(states + offset);
        const uint4 front_weights = load_matrices(weights + offset);
        const uint4 back_weights = load_matrices(weights + offset + (resident_chunk_bytes / 2));
        multiply_matrices<T>(front, front_weights, {h.x, h.y});
        multiply_matrices<T>(back, back_weights, {h.z, h.w});
      }
      const unsigned row = first_row + (lane / 4);
      const unsigned sample = lane % 4 * 2;
      sum(slice, sample, row) = front.x + back.x;
      sum(slice, sample + 1, row) = front.y + back.y;
      sum(slice, sample, row + 8) = front.z + back.z;
      sum(slice, sample + 1, row + 8) = front.w + back.w;
    }
  }

  [[nodiscard]] __device__ unsigned rows() const { return residence_.rows.value(); }
  [[nodiscard]] __device__ T* row_at(unsigned row) const {
    return reinterpret_cast<T*>(memory_ + (row * residence_.row_pitch()));
  }
  /// Steps take turns at two copies, so that a block can publish while another still multiplies.
  [[nodiscard]] __device__ T* state(std::int64_t step, unsigned sample) const {
    return row_at(rows() + (static_cast<unsigned>(step) % 2 * most_resident_samples) + sample);
  }
  [[nodiscard]] __device__ float& sum(unsigned slice, unsigned sample, unsigned row) const {
    auto* sums = reinterpret_cast<float*>(row_at(rows() + (2 * most_resident_samples)));
    return sums[(((slice * most_resident_samples) + sample) * residence_.sum_pitch()) + row];
  }

  const Residence& residence_;
  char* memory_;
};

/// Does what a `ForwardStep` does for each step. A thread keeps one unit of one sequence in its
/// registers throughout, and all threads share the product.
template <class T>
__global__ void __launch_bounds__(resident_threads, 1)
    run_resident_steps(const __grid_constant__ ForwardSteps steps,
                       const __grid_constant__ Residence residence) {
  extern __shared__ __align__(16) char resident_memory[];
  const ForwardStep& job = steps.first;
  const Layer& layer = job.layer;
  const ResidentBlock<T> block(residence, resident_memory);
  const unsigned cluster = blockIdx.x / residence.blocks;
  const auto directions = static_cast<unsigned>(layer.directions);
  const unsigned direction = cluster % directions;
  const unsigned first_sample = cluster / directions * residence.samples;
  const unsigned first_unit = blockIdx.x % residence.blocks * residence.units;
  block.load_weights(layer, steps.weight_hh, direction, first_unit);
  block.load_state(layer, job.h, direction, first_sample);

  const unsigned sample = threadIdx.x / residence.units;
  const unsigned row = threadIdx.x % residence.units;
  const Position unit{direction, first_sample + sample, first_unit + row};
  const bool has_unit =
      sample < residence.samples && unit[1] < layer.batch && unit[2] < layer.hidden;
  const int gates = gate_count(layer.cell);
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
  const auto bias_ih = load_gates(job.bias_ih[direction], unit);
  const auto bias_hh = load_gates(job.bias_hh[direction], unit);
  const std::int64_t length =
      has_unit && layer.lengths ? layer.lengths.at<std::int32_t>({0, 0, unit[1]}) : layer.steps;
  auto inputs = load_inputs(0);
  T h = has_unit ? job.h.at<T>(unit) : T{};
  float carry = has_unit && job.carry ? job.carry.at<float>(unit) : 0;
  meet_cluster(static_cast<int>(residence.blocks));

  for (std::int64_t step = 0; step < layer.steps; ++step) {
    block.multiply(step);
    __syncthreads();
    const Position in_y = layer.in_sequence(unit, step, layer.hidden);
    const bool advances = has_unit && in_y[0] < length;
    const T previous = h;
    Advanced<float> next{};
    if (advances) {
      Terms<float> terms{};
      static_for<most_gates>([&](int gate) {
        if (gate < gates) {
          terms.of_input[gate] = inputs[gate].widened() + bias_ih[gate].widened();
          terms.of_state[gate] =
              block.product(sample, (gate * residence.units) + row) + bias_hh[gate].widened();
        }
      });
      next = advance<float>(layer.cell, terms.of_input, terms.of_state, carry);
      h = convert<T>(next.h);
      carry = next.carry;
    }
    if (has_unit) {
      block.publish(step + 1, sample, first_unit + row, h);
    }
    arrive_at_step_end(residence.blocks);
    if (has_unit) {
      if (step + 1 < layer.steps) {
        inputs = load_inputs(step + 1);
      }
      job.y.at<T>(in_y) = advances ? convert<T>(layer.dropped(next.h, in_y)) : T{};
      if (job.previous) {
        job.previous.at<T>(unit, step * steps.previous_stride) = advances ? previous : T{};
        static_for<most_notes>([&](int note) {
          if (advances && note < note_count(layer.cell)) {
            job.notes.at<float>(unit, (step * steps.notes_stride) + (note * layer.hidden)) =
                next.notes[note];
          }
        });
      }
    }
    await_step_end(residence.blocks);
  }

  if (has_unit) {
    job.h.at<T>(unit) = h;
    if (job.carry) {
      job.carry.at<float>(unit) = carry;
    }
  }
}

auto resident_kernel(DType dtype) {
  if (dtype == DType::f32) {
    return run_resident_steps<float>;
  }
  return dtype == DType::f16 ? run_resident_steps<Half> : run_resident_steps<BFloat16>;
}

}  // namespace

Result<void> prepare_resident(DType dtype, std::size_t shared_bytes, bool clusters) {
  const auto allow = [&](cudaFuncAttribute attribute, std::size_t value) {
    return check(cudaFuncSetAttribute(resident_kernel(dtype), attribute, static_cast<int>(value)),
                 "cudaFuncSetAttribute");
  };
  const Result<void> allowed = allow(cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  return allowed && clusters ? allow(cudaFuncAttributeNonPortableClusterSizeAllowed, 1) : allowed;
}

int concurrent_clusters(DType dtype, const Residence& residence) {
  cudaLaunchAttribute size{.id = cudaLaunchAttributeClusterDimension};
  size.val.clusterDim = {residence.blocks, 1, 1};
  const cudaLaunchConfig_t config{
      residence.blocks, resident_threads, residence.shared_bytes(), nullptr, &size, 1};
  int clusters = 0;
  if (cudaOccupancyMaxActiveClusters(&clusters, resident_kernel(dtype), &config) != cudaSuccess) {
    // The device has no clusters of that size. The next launch must not get the blame.
    static_cast<void>(cudaGetLastError());
    return 0;
  }
  return clusters;
}

Result<void> run_resident(DeviceStream& stream, DType dtype, const ForwardSteps& job,
                          const Residence& residence) {
  launch_kernel(stream, resident_kernel(dtype),
                {.blocks = residence.clusters * residence.blocks,
                 .threads = resident_threads,
                 .shared_bytes = residence.shared_bytes(),
                 .cluster = residence.blocks},
                job, residence);
  return check_launch("an RNN's resident kernel");
}

}  // namespace cuactor::detail::rnn
