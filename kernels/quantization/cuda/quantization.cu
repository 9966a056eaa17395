#include <algorithm>
#include <cstdint>
#include <string>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/quantization/conversions.hpp>
#include <cuactor/kernels/quantization/dynamic_range.hpp>
#include <cuactor/kernels/quantization/quantization.hpp>

namespace cuactor::detail {
namespace {

template <template <class, int> class Job>
void run_conversion_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  run_conversion<Job>(arguments, [&](std::int64_t count, const auto& job) {
    for_each_on_cuda(stream, count, job);
  });
}

/// Writes each piece's range, or the scale and the zero point if x is one piece.
__global__ void __launch_bounds__(max_block_threads)
    scan_range_pieces(const __grid_constant__ RangeScan range_scan, DynamicRange* ranges,
                      std::int64_t piece_length, ThreadGrouping grouping) {
  ThreadGroup::for_each_job(grouping, [&](std::int64_t piece, const ThreadGroup& group) {
    const DynamicRange range = range_scan.scan(group, piece * piece_length, piece_length);
    if (group.leads() && grouping.jobs > 1) {
      ranges[piece] = range;
    } else if (group.leads()) {
      range_scan.finish(range);
    }
  });
}

__global__ void merge_range_pieces(const __grid_constant__ RangeScan range_scan,
                                   const DynamicRange* ranges, std::int64_t pieces,
                                   ThreadGrouping grouping) {
  ThreadGroup::for_each_job(grouping, [&](std::int64_t /*job*/, const ThreadGroup& group) {
    DynamicRange range;
    group.share(pieces, [&](std::int64_t piece) { range.include(ranges[piece]); });
    range = range.across(group);
    if (group.leads()) {
      range_scan.finish(range);
    }
  });
}

class DynamicQuantizePlan final : public Plan {
 public:
  explicit DynamicQuantizePlan(std::int64_t count) : piece_length_(count) {
    // One block scans this many in less time than another launch takes.
    constexpr std::int64_t most_in_one_piece = 1 << 16;
    constexpr std::int64_t shortest_piece = 1 << 14;
    constexpr std::int64_t most_pieces = 1024;
    constexpr std::int64_t multiple = RangeScan::piece_multiple;
    if (count > most_in_one_piece) {
      piece_length_ = std::max(shortest_piece, divide_up(count, most_pieces * multiple) * multiple);
      pieces_ = divide_up(count, piece_length_);
    }
  }

  [[nodiscard]] std::string route() const override { return "own kernel"; }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return pieces_ > 1 ? static_cast<std::size_t>(pieces_) * sizeof(DynamicRange) : 0;
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const RangeScan range_scan(arguments);
    auto* ranges = static_cast<DynamicRange*>(workspace);
    const ThreadGrouping scanning{
        .jobs = pieces_, .size = max_block_threads, .per_block = 1, .interleaved = false};
    launch_kernel(stream, scan_range_pieces, {scanning.blocks(), scanning.threads()}, range_scan,
                  ranges, piece_length_, scanning);
    if (pieces_ > 1) {
      const ThreadGrouping merging{
          .jobs = 1, .size = block_threads, .per_block = 1, .interleaved = false};
      launch_kernel(stream, merge_range_pieces, {merging.blocks(), merging.threads()}, range_scan,
                    ranges, pieces_, merging);
    }
    run_conversion_on_cuda<QuantizeJob>(stream, arguments);
    return check_launch("the dynamic quantization's kernels");
  }

 private:
  std::int64_t piece_length_;
  std::int64_t pieces_ = 1;
};

}  // namespace

Result<void> quantize_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  run_conversion_on_cuda<QuantizeJob>(stream, arguments);
  return check_launch("the quantize kernel");
}

Result<void> dequantize_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  run_conversion_on_cuda<DequantizeJob>(stream, arguments);
  return check_launch("the dequantize kernel");
}

Result<std::unique_ptr<Plan>> build_dynamic_quantize_on_cuda(Context& /*context*/,
                                                             const Arguments& arguments) {
  return std::make_unique<DynamicQuantizePlan>(arguments.tensors[0].count());
}

}  // namespace cuactor::detail
