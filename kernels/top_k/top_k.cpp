#include <algorithm>
#include <vector>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/common/line_starts.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/top_k/top_k.hpp>

namespace cuactor::detail {
namespace {

void top_k_on_host(const Arguments& arguments) {
  using Entry = TopKEntry<std::uint64_t>;
  const TopKLines lines = TopKLines::of(arguments);
  // A heap of the best k so far, with the worst of them at its front.
  std::vector<Entry> best(static_cast<std::size_t>(lines.k));
  lines.starts.for_each([&](const TopKLines::Start& start) {
    std::ranges::fill(best, Entry::padding());
    for (std::int64_t index = 0; index < lines.length; ++index) {
      if (const Entry entry = lines.read<std::uint64_t>(start, index); entry < best.front()) {
        std::pop_heap(best.begin(), best.end());
        best.back() = entry;
        std::push_heap(best.begin(), best.end());
      }
    }
    std::sort_heap(best.begin(), best.end());
    std::int64_t place = 0;
    for (const Entry& entry : best) {
      lines.write(start, place++, static_cast<std::int64_t>(entry.index));
    }
  });
}

}  // namespace

TopKLines TopKLines::of(const Arguments& arguments) {
  const auto given = arguments.parameters<TopKParameters>();
  const std::vector<TensorView>& tensors = arguments.tensors;
  const LineStarts from(tensors[0], given.axis);
  const LineStarts to_values(tensors[1], given.axis);
  const LineStarts to_indices(tensors[2], given.axis);
  return {.starts = OffsetCalculator<3>({&from, &to_values, &to_indices}),
          .steps = {from.step, to_values.step, to_indices.step},
          .length = from.length,
          .k = given.k,
          .x = tensors[0].data,
          .values = tensors[1].data,
          .indices = static_cast<std::int64_t*>(tensors[2].data),
          .dtype = tensors[0].dtype,
          .floating = dtypes::floating.contains(tensors[0].dtype),
          .largest = given.largest != 0};
}

const Kernel top_k_kernel{.mock = {.build = build_on_host<top_k_on_host>},
                          .cuda = {.build = CUACTOR_IF_CUDA(build_top_k_on_cuda)},
                          .name = "top_k"};

}  // namespace cuactor::detail
