#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/sampling/row_sampler.hpp>
#include <cuactor/kernels/sampling/sampling.hpp>

namespace cuactor::detail {
namespace {

/// The team of a `RowSampler`, as one thread.
class HostSamplingTeam {
 public:
  HostSamplingTeam(const TensorView& logits, const LogitRow& row) : logits_(row.vocabulary) {
    const AnyElements elements(logits);
    for (std::uint32_t token = 0; token < row.vocabulary; ++token) {
      logits_[token] = elements.load<float>(row.start + (token * row.stride));
    }
  }

  [[nodiscard]] RankedToken best(const LogitRow& row) const {
    std::uint64_t highest = 0;
    for (std::uint32_t token = 0; token < row.vocabulary; ++token) {
      highest = std::max(highest, RankedToken::of(order_key(logits_[token]), token).rank);
    }
    return {highest};
  }

  const std::uint64_t* sum(const LogitRow& /*row*/, const Tally& tally) {
    sums_.fill(0);
    for (std::uint32_t token = tally.begin; token < tally.end; ++token) {
      tally.count(logits_[token],
                  tally.bin_tokens > 0 ? (token - tally.begin) / tally.bin_tokens : 0,
                  [&](std::uint32_t bin, std::uint64_t amount) { sums_[bin] += amount; });
    }
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
    return sums_.data();
  }

 private:
  std::vector<float> logits_;
  std::array<std::uint64_t, tally_bins> sums_{};
};

void sample_on_host(const Arguments& arguments) {
  const TokenBatch batch(arguments);
  for (std::int64_t number = 0; number < batch.rows(); ++number) {
    const LogitRow row = batch.row(number);
    HostSamplingTeam team(arguments.tensors[0], row);
    batch.store(number, RowSampler<HostSamplingTeam>::pick(team, row));
  }
}

}  // namespace

const Kernel sample_kernel{.mock = {.launch = launch_on_host<sample_on_host>},
                           .cuda = {.launch = CUACTOR_IF_CUDA(sample_on_cuda)},
                           .name = "sample"};

}  // namespace cuactor::detail
