#pragma once

// The check after cuDNN. Its faults all show in its results: data past a length leaks only as
// 0 * NaN or 0 * infinity, and a row that the bias or the boolean mask hides is NaN or 0. So a
// light kernel reads the results and notes the tiles that it doubts. Our own kernels then compute
// those again, and end at once if there are none.

#include <cuactor/kernels/attention/cuda/tiles.cuh>
#include <cuactor/kernels/common/divisor.hpp>

namespace cuactor::detail::attention {

/// A flag for each `Job` of an output, which is set if it must be computed again.
struct Doubts {
  /// Null if cuDNN has not run, so that all must be computed.
  std::uint8_t* flags = nullptr;

  [[nodiscard]] __device__ bool has(std::int64_t job) const {
    return flags == nullptr || flags[job] != 0;
  }
  /// Whether it has any job that this block takes, if the blocks take them in turn, in order or
  /// `last_first`. The whole block must call it.
  [[nodiscard]] __device__ bool has_any(std::int64_t jobs, bool reversed) const {
    if (flags == nullptr) {
      return true;
    }
    int any = 0;
    for (std::int64_t turn = blockIdx.x + (std::int64_t{threadIdx.x} * gridDim.x); turn < jobs;
         turn += std::int64_t{blockDim.x} * gridDim.x) {
      any |= flags[reversed ? last_first(turn, jobs) : turn];
    }
    return __syncthreads_or(any) != 0;
  }
};

/// What `inspect` finds in some elements of f16 or bf16.
struct Findings {
  /// Takes two elements.
  __device__ void add(unsigned pair, DType dtype) {
    // Adding one to the exponent carries into the sign's place just if the exponent is all ones.
    const unsigned magnitudes = pair & 0x7FFF7FFFU;
    carries |= magnitudes + (dtype == DType::f16 ? 0x04000400U : 0x00800080U);
    bits |= magnitudes;
  }
  [[nodiscard]] __device__ bool all_finite() const { return (carries & 0x80008000U) == 0; }

  unsigned carries = 0;
  /// Zero if all elements are.
  unsigned bits = 0;
};

inline constexpr int inspecting_threads = 128;

/// Whether the job's rows in `live` are finite, as far as this thread has seen. With `doubt_zeros`,
/// a row of zeros fails too. It sets the other rows to 0, since cuDNN promises nothing there.
__device__ inline bool inspect_rows(const Operand& tensor, const Job& job, Span live,
                                    bool doubt_zeros) {
  constexpr int lanes = 8;
  constexpr int rows_at_once = inspecting_threads / lanes;
  constexpr int passes = side<float> / rows_at_once;
  const int width = tensor.in_pieces ? full_width<Half> : 1;
  const auto first = static_cast<int>(job.rows.begin + (threadIdx.x / lanes));
  const Span wanted = job.rows.within(live);
  const BasicSpan<int> read{static_cast<int>(wanted.begin), static_cast<int>(wanted.end)};
  auto* start = static_cast<std::uint16_t*>(tensor.data) + tensor.at(job.batch, job.head, first);
  Findings found[passes];
  for (auto column = static_cast<int>(threadIdx.x % lanes) * width; column < tensor.columns();
       column += lanes * width) {
    const auto place = [&](int pass) {
      return start + tensor.at(0, 0, pass * rows_at_once, column);
    };
    uint4 loaded[passes]{};
    static_for<passes>([&](int pass) {
      const int row = first + (pass * rows_at_once);
      if (read.holds(row) && tensor.in_pieces) {
        loaded[pass] = *reinterpret_cast<const uint4*>(place(pass));
      } else if (read.holds(row)) {
        loaded[pass].x = *place(pass);
      } else if (row < job.rows.end && tensor.in_pieces) {
        *reinterpret_cast<uint4*>(place(pass)) = {};
      } else if (row < job.rows.end) {
        *place(pass) = 0;
      }
    });
    static_for<passes>([&](int pass) {
      found[pass].add(loaded[pass].x, tensor.dtype);
      found[pass].add(loaded[pass].y, tensor.dtype);
      found[pass].add(loaded[pass].z, tensor.dtype);
      found[pass].add(loaded[pass].w, tensor.dtype);
    });
  }
  bool sound = true;
  static_for<passes>([&](int pass) {
    const unsigned of_row = 0xFFU << (threadIdx.x % 32 / lanes * lanes);
    const bool zeros = (__ballot_sync(~0U, found[pass].bits != 0) & of_row) == 0;
    sound = sound && found[pass].all_finite() &&
            !(doubt_zeros && zeros && read.holds(first + (pass * rows_at_once)));
  });
  return sound;
}

/// The same for the log-sum-exp, which is minus infinity outside `live`.
__device__ inline bool inspect_log_sums(const Operand& tensor, const Job& job, Span live) {
  // cuDNN scales scores and their maximum separately, which costs huge ones their digits.
  constexpr float largest = 4096;
  const std::int64_t row = job.rows.begin + threadIdx.x;
  if (tensor.data == nullptr || row >= job.rows.end) {
    return true;
  }
  float& log_sum = static_cast<float*>(tensor.data)[tensor.at(job.batch, job.head, row)];
  if (!live.holds(row)) {
    log_sum = hidden<float>;
    return true;
  }
  return std::abs(log_sum) <= largest;
}

/// An output that `inspect` goes through, with what finds a job's place in it quickly.
struct Inspected {
  Inspected() = default;
  Inspected(const Operand& tensor, std::uint8_t* flags)
      : doubts{flags},
        jobs(jobs_in<float>(tensor)),
        tiles(tiles_in<float>(tensor.shape[2])),
        heads(tensor.shape[1]) {}

  Doubts doubts;
  std::int64_t jobs = 0;
  Divisor tiles;
  Divisor heads;
};

/// A block takes a job of y or dq, or one of both dk and dv.
static __global__ void __launch_bounds__(inspecting_threads)
    inspect(const __grid_constant__ Problem p, const __grid_constant__ Inspected of_queries,
            const __grid_constant__ Inspected of_keys) {
  const bool by_keys = blockIdx.x < of_keys.jobs;
  const Inspected& output = by_keys ? of_keys : of_queries;
  const auto number = static_cast<unsigned>(by_keys ? blockIdx.x : blockIdx.x - of_keys.jobs);
  const Divisor::Division in_head = output.tiles.divide(number);
  const Divisor::Division in_batch = output.heads.divide(in_head.quotient);
  const Job job{in_batch.quotient, in_batch.remainder,
                Span{0, by_keys ? p.keys : p.queries}.piece(
                    std::int64_t{in_head.remainder} * side<float>, side<float>)};
  follow_earlier_kernels();
  const Band band = p.band(job.batch);
  const Span live = by_keys ? band.keys_of({0, band.queries}) : Span{0, band.queries};
  bool sound = band.has_no_empty_row();
  if (p.backward) {
    sound &= inspect_rows(by_keys ? p.dk : p.dq, job, live, false);
    if (by_keys) {
      sound &= inspect_rows(p.dv, job, live, false);
    }
  } else {
    sound &= inspect_rows(p.y, job, live, p.bias.data != nullptr || p.boolean_mask.data != nullptr);
    sound &= inspect_log_sums(p.log_sum_exp, job, live);
  }
  const bool doubted = __syncthreads_and(sound ? 1 : 0) == 0;
  if (threadIdx.x == 0) {
    output.doubts.flags[number] = doubted ? 1 : 0;
  }
}

}  // namespace cuactor::detail::attention
