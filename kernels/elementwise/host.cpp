// The mock takes each row in blocks. It chooses the formula once for a block, whose loop is then
// simple enough for the compiler to vectorize.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/elementwise/general_job.hpp>

namespace cuactor::detail::elementwise {
namespace {

template <class Value>
class HostBlocks {
 public:
  explicit HostBlocks(const Problem& problem)
      : problem_(&problem), operands_(problem), offsets_(problem.offsets()) {}

  void compute() {
    const std::int64_t length = offsets_.row_length();
    for (std::int64_t row = 0; row < offsets_.count(); row += length) {
      for (std::int64_t start = 0; start < length; start += block_length) {
        compute_block(offsets_.at(row + start),
                      static_cast<int>(std::min(block_length, length - start)));
      }
    }
  }

 private:
  static constexpr std::int64_t block_length = 512;
  using Block = std::array<Value, block_length>;

  void compute_block(const std::array<std::int64_t, most_inputs + 1>& at, int count) {
    std::array<const Value*, most_inputs> inputs{};
    for (std::size_t slot = 0; slot < arity_of(problem_->row->op.signature); ++slot) {
      inputs[slot] = read(slot, at[slot + 1], count);
    }
    Block results;
    problem_->formula.apply<Value, AllRows>(inputs, [&](const auto& compute) {
      for (int index = 0; index < count; ++index) {
        results[index] = compute(index);
      }
    });
    write(results, at[0], count);
  }

  /// The input's own memory, if that holds the values side by side.
  const Value* read(std::size_t slot, std::int64_t offset, int count) {
    const TensorView* tensor = problem_->inputs[slot];
    const std::int64_t stride = offsets_.row_strides()[slot + 1];
    if (tensor != nullptr && tensor->dtype == dtype_of<Value> && stride == 1) {
      return static_cast<const Value*>(tensor->data) + offset;
    }
    Block& copy = copies_[slot];
    if (stride == 0) {
      std::fill_n(copy.data(), count, operands_.load(slot, offset));
      return copy.data();
    }
    for (int index = 0; index < count; ++index) {
      copy[index] = operands_.load(slot, offset + (index * stride));
    }
    return copy.data();
  }

  void write(const Block& results, std::int64_t offset, int count) const {
    const std::int64_t stride = offsets_.row_strides()[0];
    if (problem_->y->dtype == dtype_of<Value> && stride == 1) {
      std::copy_n(results.data(), count, static_cast<Value*>(problem_->y->data) + offset);
      return;
    }
    for (int index = 0; index < count; ++index) {
      operands_.store(offset + (index * stride), results[index]);
    }
  }

  const Problem* problem_;
  AnyOperands<Value> operands_;
  OffsetCalculator<most_inputs + 1> offsets_;
  std::array<Block, most_inputs> copies_;
};

}  // namespace

void compute_on_host(const Arguments& arguments) {
  const Problem problem(arguments);
  visit_compute_type(problem.dtype, [&]<class Value>() { HostBlocks<Value>(problem).compute(); });
}

}  // namespace cuactor::detail::elementwise
