// Soundness, by comparison: wherever the proof accepts a generated graph, a batch must give what
// its rows give alone. All sizes equal the batch size, so that shapes tell the axes apart the
// least.

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "onnx/rows/row_checks.hpp"

namespace cuactor::test::rows::generated_tests {
namespace {

using Integers = std::vector<std::int64_t>;

/// In the batch, each value that it makes has the shape [size, size, size].
class Generator {
 public:
  Generator(std::uint32_t seed, std::int64_t size) : random_(seed), size_(size) {
    for (std::int64_t steps = 1 + below(4); steps > 0; --steps) {
      values_.push_back(step(values_.back()));
    }
    m_.output(below(2) == 0 ? values_.back() : permuted(values_.back()), DType::f32);
  }

  [[nodiscard]] const RowModel& model() const { return m_; }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_()) % limit; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[static_cast<std::size_t>(below(std::ssize(choices)))];
  }

  std::string permuted(const std::string& x) {
    return m_.transpose(x,
                        one_of<Integers>({{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}));
  }
  std::string shape_of(const std::string& x) { return m_.apply("Shape", {x}); }
  std::string size_along(const std::string& x, std::int64_t axis) {
    return m_.apply("Gather", {shape_of(x), m_.integer(axis)});
  }
  std::string positions(const std::string& x, std::int64_t axis) {
    return m_.apply("Range", {m_.integer(0), size_along(x, axis), m_.integer(1)});
  }

  /// Something that broadcasts to the cube.
  std::string operand() {
    std::string other = one_of(values_);
    Integers along{1, 1, 1};
    along[static_cast<std::size_t>(below(3))] = -1;
    switch (below(7)) {
      case 0:
        return permuted(other);
      case 1:
        return m_.reshape(m_.weights({size_}), along);
      case 2:
        return m_.apply("Expand", {m_.reshape(m_.weights({size_}), along), shape_of(other)});
      case 3:
        return m_.apply(
            "Expand", {m_.reshape(m_.as_f32(positions(other, below(3))), along), shape_of(other)});
      case 4:
        return m_.as_f32(size_along(other, below(3)));
      case 5:
        return m_.apply("ReduceMax", {other, m_.integers({below(3)})});
      default:
        return other;
    }
  }

  /// Merges axes, works on the result, and gives it the shape of x or of another value.
  std::string folded(const std::string& x) {
    const auto shape = one_of<Integers>({{-1, size_}, {size_, -1}, {-1, size_ * size_}, {-1, 1}});
    std::string flat = m_.reshape(x, shape);
    switch (below(4)) {
      case 0:
        flat = m_.apply("Softmax", {flat}, {{"axis", below(2)}});
        break;
      case 1:
        flat = m_.apply("Add", {flat, m_.reshape(permuted(one_of(values_)), shape)});
        break;
      case 2:
        flat = m_.apply("Transpose", {flat});
        break;
      default:
        break;
    }
    return m_.apply("Reshape", {flat, shape_of(below(2) == 0 ? x : permuted(x))});
  }

  std::string gathered(const std::string& x, std::int64_t axis) {
    std::string indices = positions(one_of(values_), below(3));
    if (below(3) == 0) {
      indices = m_.apply("Sub", {one_of<std::string>({m_.integer(-1), m_.integer(0)}), indices});
    }
    switch (below(4)) {
      case 0:
        return m_.apply("Gather", {x, indices}, {{"axis", axis}});
      case 1:
        return m_.apply("GatherND", {x, m_.reshape(indices, {-1, 1})});
      case 2:
        return m_.apply("ScatterND", {x, m_.reshape(indices, {-1, 1}), permuted(one_of(values_))});
      default:
        return m_.apply("GatherElements", {x, m_.bits(one_of(values_))}, {{"axis", axis}});
    }
  }

  std::string step(const std::string& x) {
    const std::int64_t axis = below(3);
    switch (below(14)) {
      case 0:
        return permuted(x);
      case 1:
      case 2:
        return m_.apply(one_of<std::string>({"Add", "Mul"}), {x, operand()});
      case 3:
      case 4:
        return folded(x);
      case 5:
      case 6:
        return gathered(x, axis);
      case 7:
        return m_.apply("CumSum", {x, m_.integer(axis)});
      case 8:
        return m_.apply(
            "Tanh",
            {m_.apply("MatMul", {x, below(2) == 0 ? m_.weights({size_, size_}) : permuted(x)})});
      case 9:
        return m_.apply("Slice", {x, m_.integers({-1}), m_.integers({-99}), m_.integers({axis}),
                                  m_.integers({-1})});
      case 10: {
        Integers pads(6);
        pads[static_cast<std::size_t>(axis)] = 1;
        pads[static_cast<std::size_t>(axis) + 3] = -1;
        return m_.apply("Pad", {x, m_.integers(pads)});
      }
      case 11:
        return m_.apply("Conv", {x, m_.weights({size_, size_, 3})}, {{"pads", Integers{1, 1}}});
      case 12:
        return m_.apply("Trilu", {x});
      default:
        return m_.apply("Einsum", {x, one_of(values_)},
                        {{"equation", one_of<std::string>({"ijk,ijl->ikl", "ijk,ljk->ilk",
                                                           "ijk,ikj->jik", "ijk,ijk->kji"})}});
    }
  }

  std::mt19937 random_;
  std::int64_t size_;
  RowModel m_;
  std::vector<std::string> values_{"x"};
};

TEST_CASE("Whatever the proof accepts gives the same in a batch as alone", "[rows]") {
  const TestDevice device;
  constexpr std::uint32_t graphs = 500;
  std::uint32_t proved = 0;
  for (std::uint32_t seed = 0; seed < graphs; ++seed) {
    CAPTURE(seed);
    // With 11, the constants are too large for specializing to know.
    const std::int64_t size = seed % 5 == 0 ? 11 : 2 + (seed % 3);
    const Generator generator(seed, size);
    const Dims shape{size, size, size};
    if (!verdict(device.gpu, generator.model(), {shape})) {
      ++proved;
      CHECK(rows_agree(device.gpu, generator.model(), random_floats(shape, seed)));
    }
  }
  CHECK(proved > graphs / 10);
}

}  // namespace
}  // namespace cuactor::test::rows::generated_tests
