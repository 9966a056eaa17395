#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/kernels/rnn/cuda/resident.hpp>
#include <cuactor/kernels/rnn/schedule.hpp>

namespace cuactor::detail::rnn {
namespace {

template <class Steps>
class ResidentPlan final : public Plan {
 public:
  ResidentPlan(DType dtype, const Residence& residence) : dtype_(dtype), residence_(residence) {}

  [[nodiscard]] std::string route() const override {
    return fmt::format("{}, {} by {}", resident_route, residence_.blocks, residence_.samples);
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return ResidentKernel<Steps>::run(stream, dtype_, arguments.parameters<Steps>(), residence_);
  }

 private:
  DType dtype_;
  Residence residence_;
};

bool suits_tensor_cores(DType dtype) {
  return size_of(dtype) == 2;
}

template <class Steps>
Residence residence_of(DType dtype, const Layer& layer, unsigned blocks, unsigned samples) {
  const auto element_bytes = static_cast<std::int64_t>(size_of(dtype));
  const std::int64_t width = static_cast<std::int64_t>(vector_bytes) / element_bytes;
  const std::int64_t span = in_whole_vectors(layer.hidden, dtype);
  const std::int64_t units = in_whole_vectors(divide_up(layer.hidden, blocks), dtype);
  const int gates = gate_count(layer.cell);
  const int parts = std::is_same_v<Steps, ForwardSteps> ? 1 : gates;
  const std::int64_t rows = divide_up(gates / parts * units, 16) * 16;
  const std::int64_t chunks = divide_up(parts * span * element_bytes, resident_chunk_bytes);
  // A thread takes a row of f32 or f64, and a warp takes 16 rows of 16 bits.
  const std::int64_t slice_threads = suits_tensor_cores(dtype) ? 2 * rows : rows;
  const std::int64_t slices =
      std::clamp<std::int64_t>(resident_threads / slice_threads, 1,
                               std::min<std::int64_t>(chunks, most_resident_slices<Steps>));
  return {.blocks = static_cast<unsigned>(divide_up(layer.hidden, units)),
          .samples = samples,
          .padded_samples = suits_tensor_cores(dtype) ? most_resident_samples : samples,
          .units = static_cast<unsigned>(units),
          .unit_vectors = Divisor(units / width),
          .rows = Divisor(rows),
          .parts = Divisor(parts),
          .span = static_cast<unsigned>(span),
          .chunks = static_cast<unsigned>(chunks),
          .slices = static_cast<unsigned>(slices),
          .sum_bytes = dtype == DType::f64 ? 8U : 4U,
          .clusters = static_cast<unsigned>(layer.directions * divide_up(layer.batch, samples))};
}

/// A rough count of the clock cycles of one cluster's step. Shared memory, which gives 128 bytes a
/// cycle, limits the product.
std::int64_t step_cycles(DType dtype, const Residence& residence) {
  // What any step waits for: the cells and the block's barriers, and a store to another block.
  constexpr std::int64_t cell_latency = 900;
  constexpr std::int64_t exchange_latency = 400;
  const std::int64_t weight_reads = residence.rows.value() * residence.row_pitch() / 128;
  // Without tensor cores, up to four samples share a read, and each is read once for every 32 rows.
  const std::int64_t half_reads =
      suits_tensor_cores(dtype) ? 3 : (2 * divide_up(residence.samples, 4)) + residence.samples;
  const std::int64_t product = half_reads * weight_reads / 2;
  const std::int64_t cells = cell_latency + (residence.units * residence.samples);
  const std::int64_t sent_vectors = std::int64_t{residence.blocks - 1} * residence.samples *
                                    residence.parts.value() * residence.unit_vectors.value();
  const std::int64_t exchange = residence.blocks > 1 ? exchange_latency + sent_vectors : 0;
  return product + cells + exchange;
}

/// The same for a step that launches a product and a kernel. cuBLASLt's small products take longer
/// in f32 and f64.
std::int64_t launched_step_cycles(DType dtype) {
  return suits_tensor_cores(dtype) ? 8000 : 12000;
}

}  // namespace

template <class Steps>
Result<std::unique_ptr<Plan>> build_resident(const Context& context, DType dtype,
                                             const Layer& layer) {
  const DeviceProperties& device = context.properties();
  const int architecture = loaded_architecture();
  const unsigned most_blocks = architecture >= 90 ? 16 : 1;
  // Loading the weights takes as long as a step or two.
  if (layer.steps < 3 || layer.cell == RnnCell::gru_reset_before ||
      (suits_tensor_cores(dtype) && architecture < 80) || layer.batch > INT16_MAX ||
      layer.hidden > most_blocks * resident_threads) {
    return failure(ErrorCode::unsupported, "the kernel does not suit the layer");
  }
  CUACTOR_TRY(
      ResidentKernel<Steps>::prepare(dtype, device.shared_memory_per_block, most_blocks > 1));
  std::optional<Residence> best;
  std::int64_t best_cycles = launched_step_cycles(dtype);
  for (unsigned blocks = 1; blocks <= most_blocks; ++blocks) {
    for (unsigned samples = 1; samples <= most_resident_samples; samples *= 2) {
      const Residence residence = residence_of<Steps>(dtype, layer, blocks, samples);
      if (residence.blocks != blocks || residence.units * samples > resident_threads ||
          residence.shared_bytes() > device.shared_memory_per_block) {
        continue;
      }
      int at_once = device.multiprocessors / static_cast<int>(blocks);
      if (blocks > 1) {
        at_once = std::min(at_once, ResidentKernel<Steps>::concurrent_clusters(dtype, residence));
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
  return std::make_unique<ResidentPlan<Steps>>(dtype, *best);
}

template Result<std::unique_ptr<Plan>> build_resident<ForwardSteps>(const Context&, DType,
                                                                    const Layer&);
template Result<std::unique_ptr<Plan>> build_resident<BackwardSteps>(const Context&, DType,
                                                                     const Layer&);

}  // namespace cuactor::detail::rnn
