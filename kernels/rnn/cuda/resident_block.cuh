#pragma once

#include <cstdint>

#include <cuactor/kernels/common/cuda/cluster.cuh>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>
#include <cuactor/kernels/rnn/cuda/cluster_mail.cuh>
#include <cuactor/kernels/rnn/cuda/resident.hpp>

namespace cuactor::detail::rnn {

/// A block's shared memory, and the product that is computed in it. A thread has at most one unit
/// of one sequence. In each *turn*, counted from 0, all threads call `set_state` for their unit,
/// `send_state` and `multiply`, and can then read the `product`.
template <class T>
class ResidentBlock {
 public:
  using Real = Accumulator<T>;

  /// Clears the memory. What nothing fills later stays zero for good.
  __device__ ResidentBlock(const Residence& residence, const Layer& layer, char* memory)
      : residence_(residence),
        memory_(memory),
        rank_(blockIdx.x % residence.blocks),
        first_unit_(rank_ * residence.units),
        own_vectors_(min(residence.units, residence.span - first_unit_) / width),
        sample_(threadIdx.x / residence.units),
        row_(threadIdx.x % residence.units) {
    const unsigned cluster = blockIdx.x / residence.blocks;
    const auto directions = static_cast<unsigned>(layer.directions);
    unit_ = {cluster % directions, (cluster / directions * residence.samples) + sample_,
             first_unit_ + row_};
    has_unit_ = sample_ < residence.samples && unit_[1] < layer.batch && unit_[2] < layer.hidden;
    for (unsigned index = threadIdx.x; index < residence.sums_start() / vector_bytes;
         index += resident_threads) {
      reinterpret_cast<uint4*>(memory)[index] = {};
    }
    if (threadIdx.x < 2 && residence.blocks > 1) {
      mailbox(threadIdx.x).open();
    }
    meet_cluster(static_cast<int>(residence.blocks));
  }

  [[nodiscard]] __device__ const Position& unit() const { return unit_; }
  [[nodiscard]] __device__ bool has_unit() const { return has_unit_; }

  /// Loads the weights of the forward pass. `weight_hh` is that of `ForwardSteps`.
  __device__ void load_rows(const Layer& layer, const Strided& weight_hh) const {
    const unsigned vectors = residence_.span / width;
    const unsigned units = min(residence_.units, static_cast<unsigned>(layer.hidden) - first_unit_);
    load_vectors(
        gate_count(layer.cell) * units, vectors,
        [&](unsigned row, unsigned vector) {
          const std::int64_t source = (row / units * layer.hidden) + first_unit_ + (row % units);
          return &weight_hh.at<T>({unit_[0], source, vector * width});
        },
        [&](unsigned row, unsigned vector, const Vector& loaded) {
          loaded.store(row_at((row / units * residence_.units) + (row % units)) + (vector * width));
        });
  }

  /// Loads those of the backward pass, and transposes them.
  __device__ void load_columns(const Layer& layer, const Strided& weight_hh) const {
    const auto hidden = static_cast<unsigned>(layer.hidden);
    load_vectors(
        own_vectors_, residence_.parts.value() * hidden,
        [&](unsigned vector, unsigned source) {
          return &weight_hh.at<T>({unit_[0], source, first_unit_ + (vector * width)});
        },
        [&](unsigned vector, unsigned source, const Vector& loaded) {
          const unsigned column = (source / hidden * residence_.span) + (source % hidden);
          static_for<width>(
              [&](int lane) { row_at((vector * width) + lane)[column] = loaded.values[lane]; });
        });
  }

  /// For a thread that has a unit.
  __device__ void set_state(unsigned turn, unsigned part, T value) const {
    state(turn, sample_)[(part * residence_.span) + first_unit_ + row_] = value;
  }

  /// Starts to copy the block's share of the state to the other blocks.
  __device__ void send_state(unsigned turn) const {
    __syncthreads();
    if (residence_.blocks == 1) {
      return;
    }
    const unsigned lines = residence_.samples * residence_.parts.value();
    if (threadIdx.x == resident_threads - 1) {
      mailbox(turn).expect(lines * ((residence_.span / width) - own_vectors_) * vector_bytes);
    }
    // The last threads go first, since they are the least likely to have a unit's results to store.
    const unsigned vectors = lines * residence_.unit_vectors.value();
#pragma unroll 1
    for (unsigned task = resident_threads - 1 - threadIdx.x;
         task < vectors * (residence_.blocks - 1); task += resident_threads) {
      const auto [line, vector] = residence_.unit_vectors.divide(task);
      const auto [rest, part] = residence_.parts.divide(line);
      // The number of samples is a power of two.
      const unsigned sample = rest & (residence_.samples - 1);
      const unsigned other = rest >> (__ffs(static_cast<int>(residence_.samples)) - 1);
      if (vector < own_vectors_) {
        mailbox(turn).send(
            state(turn, sample) + (part * residence_.span) + first_unit_ + (vector * width),
            other < rank_ ? other : other + 1);
      }
    }
  }

  /// Waits for the whole state, and multiplies the block's rows with it.
  __device__ void multiply(unsigned turn) const {
    if (residence_.blocks > 1) {
      mailbox(turn).await(turn / 2);
    }
    if constexpr (sizeof(T) == 2) {
      multiply_tiles(turn);
    } else if (residence_.samples == 1) {
      multiply_rows<1>(turn, 0);
    } else if (residence_.samples == 2) {
      multiply_rows<2>(turn, 0);
    } else {
#pragma unroll 1
      for (unsigned first = 0; first < residence_.samples; first += 4) {
        multiply_rows<4>(turn, first);
      }
    }
    __syncthreads();
  }

  /// The product of one of the unit's rows, rounded as a `Matmul` would.
  template <class Steps>
  [[nodiscard]] __device__ Real product(unsigned gate) const {
    const unsigned row = (gate * residence_.units) + row_;
    Real total = 0;
    static_for<most_resident_slices<Steps>>(
        [&](unsigned slice) { total += slice < residence_.slices ? sum(slice, sample_, row) : 0; });
    return widen(convert<T>(total));
  }

 private:
  static constexpr int width = full_width<T>;
  using Vector = AlignedVector<T, width>;

  /// Calls `put(outer, inner, vector)` with the vector at each `source(outer, inner)`. A thread
  /// makes several loads before it uses the first.
  template <class Source, class Put>
  __device__ static void load_vectors(unsigned outers, unsigned inners, const Source& source,
                                      const Put& put) {
    constexpr int batch = 4;
    const unsigned count = outers * inners;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < count; first += batch * resident_threads) {
      Vector loaded[batch];
      static_for<batch>([&](int which) {
        const unsigned index = min(first + (which * resident_threads), count - 1);
        loaded[which] = Vector::load(source(index / inners, index % inners));
      });
      static_for<batch>([&](int which) {
        if (const unsigned index = first + (which * resident_threads); index < count) {
          put(index / inners, index % inners, loaded[which]);
        }
      });
    }
  }

  /// A thread takes a slice of a row, for the `samples` from `first` on.
  template <int samples>
  __device__ void multiply_rows(unsigned turn, unsigned first) const {
    constexpr int chunk_size = resident_chunk_bytes / sizeof(T);
#pragma unroll 1
    for (unsigned task = threadIdx.x; task < rows() * residence_.slices; task += resident_threads) {
      const Divisor::Division place = residence_.rows.divide(task);
      Real totals[samples]{};
#pragma unroll 1
      for (unsigned chunk = place.quotient; chunk < residence_.chunks; chunk += residence_.slices) {
        // More loads at a time would not fit the registers.
#pragma unroll 4 / samples
        for (int part = 0; part < chunk_size / width; ++part) {
          const unsigned column = (chunk * chunk_size) + (part * width);
          const Vector weights = Vector::load(row_at(place.remainder) + column);
          static_for<samples>([&](int sample) {
            const Vector h = Vector::load(state(turn, first + sample) + column);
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
  __device__ void multiply_tiles(unsigned turn) const {
    const unsigned lane = threadIdx.x % 32;
    const unsigned states = shared_address(state(turn, lane % 8) + (lane / 8 * 8));
#pragma unroll 1
    for (unsigned task = threadIdx.x / 32 * 16; task < rows() * residence_.slices;
         task += resident_threads / 32 * 16) {
      const auto [slice, first_row] = residence_.rows.divide(task);
      const unsigned weights = shared_address(row_at(first_row + (lane % 16)) + (lane / 16 * 8));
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
  /// Turns alternate between two copies, so that a block can send while another still multiplies.
  /// None gets two turns ahead, since it needs the state of all the others.
  [[nodiscard]] __device__ T* state(unsigned turn, unsigned sample) const {
    return row_at(rows() + (turn % 2 * residence_.padded_samples) + sample);
  }
  [[nodiscard]] __device__ Mailbox mailbox(unsigned turn) const {
    return Mailbox(memory_ + residence_.barriers_start() + (turn % 2 * sizeof(std::uint64_t)));
  }
  [[nodiscard]] __device__ Real& sum(unsigned slice, unsigned sample, unsigned row) const {
    auto* sums = reinterpret_cast<Real*>(memory_ + residence_.sums_start());
    return sums[(((slice * residence_.padded_samples) + sample) * residence_.sum_pitch()) + row];
  }

  const Residence& residence_;
  char* memory_;
  /// The block's number in its cluster, and its share of the units.
  unsigned rank_;
  unsigned first_unit_;
  unsigned own_vectors_;
  /// The thread's unit within the block, and within the layer.
  unsigned sample_;
  unsigned row_;
  Position unit_;
  bool has_unit_;
};

}  // namespace cuactor::detail::rnn
