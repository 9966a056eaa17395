#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/kernels/rnn/cuda/resident.hpp>
#include <cuactor/kernels/rnn/schedule.hpp>

namespace cuactor::detail::rnn {
namespace {

class ResidentPlan final : public Plan {
 public:
  ResidentPlan(DType dtype, const Residence& residence) : dtype_(dtype), residence_(residence) {}

  [[nodiscard]] std::string route() const override {
    return fmt::format("{}, {} by {}", resident_route, residence_.blocks, residence_.samples);
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return run_resident(stream, dtype_, arguments.parameters<ForwardSteps>(), residence_);
  }

 private:
  DType dtype_;
  Residence residence_;
};

Residence residence_of(DType dtype, const Layer& layer, unsigned blocks, unsigned samples) {
  const std::int64_t units = divide_up(layer.hidden, blocks);
  const std::int64_t rows = divide_up(gate_count(layer.cell) * units, 16) * 16;
  const std::int64_t chunks =
      divide_up(layer.hidden * static_cast<std::int64_t>(size_of(dtype)), resident_chunk_bytes);
  // A thread takes a row of f32, and a warp takes 16 rows of 16 bits.
  const std::int64_t slice_threads = dtype == DType::f32 ? rows : 2 * rows;
  const std::int64_t slices = std::clamp<std::int64_t>(
      resident_threads / slice_threads, 1, std::min<std::int64_t>(chunks, most_resident_slices));
  return {.blocks = blocks,
          .samples = samples,
          .units = static_cast<unsigned>(units),
          .rows = Divisor(rows),
          .chunks = static_cast<unsigned>(chunks),
          .slices = static_cast<unsigned>(slices),
          .clusters = static_cast<unsigned>(layer.directions * divide_up(layer.batch, samples))};
}

/// A rough count of the clock cycles of one cluster's step. Shared memory, which gives 128 bytes a
/// cycle, limits the product.
std::int64_t step_cycles(DType dtype, const Residence& residence) {
  const std::int64_t weight_reads = residence.rows.value() * residence.row_pitch() / 128;
  // In f32, several samples are taken four at a time, and each is read once for every 32 rows.
  const std::int64_t product = dtype == DType::f32 && residence.samples > 1
                                   ? divide_up(residence.samples, 4) * 3 * weight_reads
                                   : 3 * weight_reads / 2;
  const std::int64_t cells = 700 + (residence.units * residence.samples);
  const std::int64_t exchange = residence.blocks > 1 ? 600 + (20 * residence.blocks) : 0;
  return product + cells + exchange;
}

/// The same for a step that launches a product and a kernel.
constexpr std::int64_t launched_step_cycles = 8000;

}  // namespace

Result<std::unique_ptr<Plan>> build_resident(const Context& context, DType dtype,
                                             const Layer& layer) {
  const DeviceProperties& device = context.properties();
  const int architecture = loaded_architecture();
  const unsigned most_blocks = architecture >= 90 ? 16 : 1;
  // Loading the weights takes as long as a step or two.
  if (layer.steps < 3 || layer.cell == RnnCell::gru_reset_before || dtype == DType::f64 ||
      (dtype != DType::f32 && architecture < 80) || layer.batch > INT16_MAX ||
      layer.hidden > most_blocks * resident_threads) {
    return failure(ErrorCode::unsupported, "the kernel does not suit the layer");
  }
  CUACTOR_TRY(prepare_resident(dtype, device.shared_memory_per_block, most_blocks > 1));
  std::optional<Residence> best;
  std::int64_t best_cycles = launched_step_cycles;
  for (unsigned blocks = 1; blocks <= most_blocks; blocks *= 2) {
    for (unsigned samples = 1; samples <= most_resident_samples; samples *= 2) {
      const Residence residence = residence_of(dtype, layer, blocks, samples);
      if (residence.units * samples > resident_threads ||
          residence.shared_bytes() > device.shared_memory_per_block) {
        continue;
      }
      int at_once = device.multiprocessors / static_cast<int>(blocks);
      if (blocks > 1) {
        at_once = std::min(at_once, concurrent_clusters(dtype, residence));
      }
      const std::int64_t cycles =
          at_once > 0 ? divide_up(residence.clusters, at_once) * step_cycles(dtype, residence)
                      : INT64_MAX;
      if (cycles < best_cycles) {
        best = residence;
        best_cycles = cycles;
      }
    }
  }
  if (!best) {
    return failure(ErrorCode::unsupported, "the weights or the batch are too large");
  }
  return std::make_unique<ResidentPlan>(dtype, *best);
}

}  // namespace cuactor::detail::rnn
