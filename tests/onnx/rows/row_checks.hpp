#pragma once

// Asks the proof about a model, and compares a batch of it with its rows run singly.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/rows/independence.hpp>
#include <cuactor/models/run/program.hpp>

#include "onnx/model_checks.hpp"

namespace cuactor::test::rows {

/// A model with the input x: f32 of any shape, and short ways to add to it.
class RowModel : public ModelWriter {
 public:
  explicit RowModel(std::int64_t opset = 23) : ModelWriter(opset) { input("x", DType::f32); }

  std::string weights(const Dims& shape) { return constant(random_floats(shape, ++seed_)); }
  std::string integer(std::int64_t value) { return constant(HostArray({}, std::vector{value})); }
  std::string real(float value) { return constant(HostArray({}, std::vector{value})); }
  std::string as_f32(const std::string& x) { return apply("Cast", {x}, {{"to", 1}}); }
  std::string as_i64(const std::string& x) { return apply("Cast", {x}, {{"to", 7}}); }
  /// Zeros and ones that depend on x's elements.
  std::string bits(const std::string& x) { return as_i64(apply("Greater", {x, real(0)})); }
  std::string reshape(const std::string& x, const std::vector<std::int64_t>& shape) {
    return apply("Reshape", {x, integers(shape)});
  }
  std::string transpose(const std::string& x, const std::vector<std::int64_t>& order) {
    return apply("Transpose", {x}, {{"perm", order}});
  }
  std::string concat(const ValueNames& parts, std::int64_t axis) {
    return apply("Concat", parts, {{"axis", axis}});
  }
  std::string batch_size() { return apply("Gather", {apply("Shape", {"x"}), integer(0)}); }
  /// The batch size, and then those sizes.
  std::string batch_and(const std::vector<std::int64_t>& sizes) {
    return concat({reshape(batch_size(), {1}), integers(sizes)}, 0);
  }
  /// 0, 1, 2 and so on for the rows, in that shape.
  std::string row_numbers(const std::vector<std::int64_t>& shape) {
    return reshape(apply("Range", {integer(0), batch_size(), integer(1)}), shape);
  }

 private:
  std::uint32_t seed_ = 1;
};

inline std::optional<std::string> verdict(const Device& gpu, const ModelWriter& writer,
                                          const std::vector<Dims>& shapes,
                                          const ModelOptions& options = {}) {
  const detail::ir::Program program(
      gpu.dedicated_stream(),
      detail::ir::read_onnx(writer.bytes(), "the model", std::nullopt).value(), options);
  std::optional<std::string> reason =
      why_rows_may_mix(gpu, program.file(), program.initializers(), shapes);
  // What is refused without shapes is refused with any.
  CHECK((reason || !why_file_has_no_rows(program.file())));
  return reason;
}

/// Whether each row of the first output is, in a batch, what it is alone.
inline bool rows_agree(const Device& gpu, const ModelWriter& writer, const HostArray& x,
                       ModelOptions options = {}) {
  options.batching.max_batch = 1;
  options.graph_cache_size = 0;
  const Model model = loaded(gpu, writer, options);
  const HostArray batch = model.run({{"x", x}}).get().value()[0];
  Dims one = x.shape();
  one[0] = 1;
  const std::size_t width = x.bytes().size() / static_cast<std::size_t>(x.shape()[0]);
  std::vector<double> singly;
  for (std::size_t start = 0; start < x.bytes().size(); start += width) {
    const HostArray row(x.dtype(), one, x.bytes().subspan(start, width), nullptr);
    const std::vector<double> answer = model.run({{"x", row}}).get().value()[0].to_reals();
    singly.insert(singly.end(), answer.begin(), answer.end());
  }
  return std::ranges::equal(batch.to_reals(), singly, [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) ||
           std::abs(a - b) <= 1e-4 * (1 + std::abs(b));
  });
}

}  // namespace cuactor::test::rows
