// Rewrites on graphs in which any value may have several readers, and may be an output too.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::random_graphs_tests {
namespace {

using namespace formulas;

/// Large enough for a product to take a residual, and for its weights to go to the device.
constexpr std::int64_t side = 40;

/// All of its values have one shape, and are of about one size.
class RandomGraph {
 public:
  RandomGraph(Formula& f, std::uint32_t seed) : f_(&f), engine_(seed) {
    values_.push_back(f.input(moderate({2, side, side}, 1)));
    matrices_.push_back(f.constant(moderate({side, side}, 0.25)));
  }

  void grow() {
    // Mostly a recent value, so that patterns form.
    const Term x = values_[values_.size() - 1 - below(std::min<std::size_t>(values_.size(), 3))];
    const Term other = values_[below(values_.size())];
    values_.push_back(node_of(x, other));
    if (below(5) == 0) {
      f_->output(values_.back());
    }
  }
  void finish() { f_->output(values_.back() + values_[values_.size() - 2]); }

 private:
  std::size_t below(std::size_t end) { return engine_() % end; }

  HostArray moderate(const Dims& shape, double bound) {
    std::vector<double> values =
        random_floats(shape, static_cast<std::uint32_t>(engine_())).to_reals();
    for (double& value : values) {
      value *= bound;
    }
    return f_->array(shape, values);
  }

  Term node_of(const Term& x, const Term& other) {
    const Dims line = below(3) == 0 ? Dims{side, 1} : Dims{side};
    switch (below(12)) {
      case 0:
        return f_->apply("MatMul", {x, matrices_[below(matrices_.size())]});
      case 1:
        return x + f_->constant(moderate(line, 1));
      case 2:
        return f_->constant(moderate(line, 2)) * x;
      case 3:
        return f_->transpose(x, {0, 2, 1});
      case 4:
        return f_->apply("Tanh", {x}) * other;
      case 5:
        return f_->apply("LeakyRelu", {x}, {{"alpha", 0.5}});
      case 6:
        return f_->apply("Expand", {f_->mean(x, {1}), f_->integers({side, side})}) + 1;
      case 7:
      case 8:
        return x + other;
      default:
        matrices_.push_back(f_->constant(moderate({side, side}, 0.25)));
        return f_->apply("MatMul", {x, matrices_.back()});
    }
  }

  Formula* f_;
  std::mt19937 engine_;
  std::vector<Term> values_;
  std::vector<Term> matrices_;
};

TEST_CASE("Rewrites keep the answers of random graphs", "[device][rewrite]") {
  const DType dtype = GENERATE(DType::f32, DType::f16);
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    CAPTURE(dtype, seed);
    Formula f(17, dtype);
    RandomGraph graph(f, seed);
    for (int node = 0; node < 14; ++node) {
      graph.grow();
    }
    graph.finish();
    rewritten_steps(f.writer, f.inputs, dtype == DType::f16 ? 1e-2 : 1e-5);
  }
}

}  // namespace
}  // namespace cuactor::test::random_graphs_tests
