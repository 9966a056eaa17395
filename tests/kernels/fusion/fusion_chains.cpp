// Fusions of elementwise nodes as one kernel. On the mock, the kernel's program runs on the host.

#include <array>
#include <cstring>
#include <functional>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/fusion/chain.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/fusion.hpp>
#include <cuactor/messages/request/request_kind.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test::fusion_chains_tests {
namespace {

using detail::chain::Chain;
using detail::chain::Program;
using detail::chain::Vector;
using Values = std::vector<FusionValue>;
using Nodes = std::function<FusionValue(Fusion<Any>& f, Values inputs)>;

struct HostSlots {
  void store(int slot, const Vector& values) { std::memcpy(&all.at(slot), values, sizeof values); }
  void load(int slot, Vector& values) const { std::memcpy(values, &all.at(slot), sizeof values); }

  std::vector<std::array<float, detail::chain::width>> all;
};

void run_on_host(const detail::Arguments& arguments) {
  const Chain chain = Chain::of(detail::fusion_nodes(arguments), arguments.tensors).value();
  const Program program = chain.program_for(arguments.tensors).value();
  HostSlots slots;
  slots.all.resize(program.slot_count);
  for (std::int64_t index = 0; index < chain.vector_count(); ++index) {
    program.run(index, slots);
  }
}

Result<std::unique_ptr<detail::Plan>> build_on_host(detail::Context& /*context*/,
                                                    const detail::Arguments& arguments) {
  CUACTOR_TRY(Chain::of(detail::fusion_nodes(arguments), arguments.tensors));
  return detail::make_host_plan(run_on_host);
}

/// Runs chains, and compares them with the same nodes in f64, which go one by one.
struct Chains : TestDevice {
  [[nodiscard]] AnyTensor random(DType dtype, const Dims& shape, Format format = {}) {
    const auto count = static_cast<std::size_t>(detail::Layout::packed(shape).count());
    const Tensor<double> values = gpu.upload(shape, random_values(count, ++seed));
    return gpu.compute(Cast<Any, Any>{values}, {.dtype = dtype, .format = format});
  }

  static Fusion<Any> fusion(const Nodes& nodes, const std::vector<AnyTensor>& inputs,
                            const AnyTensor& y) {
    Fusion<Any> f;
    Values values;
    for (const AnyTensor& input : inputs) {
      values.push_back(f.input(input));
    }
    f.output(nodes(f, values), y);
    return f;
  }

  [[nodiscard]] Result<void> run_as_chain(Fusion<Any> f) const {
    static const detail::Kernel kernel{.mock = {.build = build_on_host}};
    static const detail::RequestKind kind{.name = "Fusion", .check = nullptr, .kernel = &kernel};
    if (backend() == Backend::mock) {
      return detail::submit_fusion(detail::Senders::queue(gpu), kind, f).get();
    }
    const PlanInfo plan = gpu.prepare(f).get().value();
    if (plan.route != detail::one_kernel_route) {
      return Error{ErrorCode::unsupported, plan.passed_over};
    }
    return gpu.send(f).get();
  }

  [[nodiscard]] AnyTensor wide(const AnyTensor& x) const {
    return gpu.compute(Cast<Any, Any>{x}, {.dtype = DType::f64, .format = Format::row_major});
  }

  void check(const Nodes& nodes, const std::vector<AnyTensor>& inputs, const AnyTensor& y) const {
    std::vector<AnyTensor> wide_inputs;
    wide_inputs.reserve(inputs.size());
    for (const AnyTensor& input : inputs) {
      wide_inputs.push_back(wide(input));
    }
    const Tensor<double> expected = gpu.zeros<double>(y.shape());
    check_success(gpu.send(fusion(nodes, wide_inputs, expected)).get());
    check_success(run_as_chain(fusion(nodes, inputs, y)));
    check_elements(read(gpu, wide(y).as<double>()), read(gpu, expected), y.dtype(), 16);
  }

  std::uint32_t seed = 0;
};

FusionValue modulated(Fusion<Any>& f, Values in) {
  const FusionValue gain = f.binary(BinaryOp::subtract, 1, f.multiply(in[0], in[1]));
  return f.activation(f.add(f.binary(BinaryOp::divide, gain, 3), in[2]), Activation::leaky_relu,
                      {.negative_slope = 0.25});
}

TEST_CASE("A chain takes broadcast and strided inputs", "[device][fusion][in-process]") {
  Chains chains;
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  const Format format = GENERATE(Format::row_major, Format::channels_last);
  const Dims shape = GENERATE(Dims{3, 16, 9, 8}, Dims{8, 3, 7, 5});
  const AnyTensor x = chains.random(dtype, shape, format);
  const AnyTensor per_channel = chains.random(dtype, {shape[1], 1, 1});
  const AnyTensor other = chains.random(dtype, shape, Format::channels_last);
  chains.check(modulated, {x, per_channel, other}, chains.random(dtype, shape, format));
  chains.check(modulated, {x, other, chains.random(dtype, {})}, x);
}

TEST_CASE("A chain finds each formula", "[device][fusion][in-process]") {
  Chains chains;
  const AnyTensor x = chains.random(DType::f32, {4, 8});
  const AnyTensor y = chains.random(DType::f32, {4, 8});
  const auto check = [&](double shift, const Nodes& link) {
    const auto nodes = [&](Fusion<Any>& f, Values in) {
      // Within a quarter of `shift`, and so where the formula is defined.
      return link(f, {f.binary(BinaryOp::add, f.scale(in[0], 0.25), shift)});
    };
    chains.check(nodes, {x}, y);
  };
  detail::elementwise::for_each_row({}, [&]<class R>(R row, const auto& /*formula*/) {
    using detail::elementwise::Signature;
    CAPTURE(row.name);
    const std::int64_t code = row.info().op.code;
    if (R::signature == Signature::unary && R::template computes_in<float>) {
      const auto op = static_cast<UnaryOp>(code);
      check(op == UnaryOp::acosh ? 2 : 0.625,
            [&](Fusion<Any>& f, Values in) { return f.unary(op, in[0]); });
    } else if (R::signature == Signature::binary && R::template computes_in<float>) {
      check(0.625, [&](Fusion<Any>& f, Values in) {
        return f.binary(static_cast<BinaryOp>(code), in[0], 1.5);
      });
    }
  });
  for (int kind = 0; kind <= static_cast<int>(Activation::thresholded_relu); ++kind) {
    CAPTURE(kind);
    for (const double shift : {-2, 2}) {
      check(shift, [&](Fusion<Any>& f, Values in) {
        return f.activation(in[0], static_cast<Activation>(kind));
      });
    }
  }
}

TEST_CASE("A chain keeps the values that later nodes read", "[device][fusion][in-process]") {
  Chains chains;
  std::vector<AnyTensor> inputs(detail::chain::most_inputs);
  for (AnyTensor& input : inputs) {
    input = chains.random(DType::f32, {300, 8});
  }
  const AnyTensor y = chains.random(DType::f32, {300, 8});
  SECTION("All inputs and as many results wait at once") {
    const auto nodes = [](Fusion<Any>& f, Values in) {
      Values waiting;
      for (const UnaryOp op : {UnaryOp::sin, UnaryOp::cos, UnaryOp::abs, UnaryOp::exp}) {
        waiting.push_back(f.unary(op, in[0]));
      }
      waiting.insert(waiting.end(), in.begin() + 1, in.end());
      FusionValue sum = waiting.back();
      for (std::size_t index = 0; index + 1 < waiting.size(); ++index) {
        sum = f.subtract(waiting[index], sum);
      }
      return sum;
    };
    chains.check(nodes, inputs, y);
  }
  SECTION("A slot is used again") {
    const auto nodes = [](Fusion<Any>& f, Values in) {
      FusionValue value = f.add(in[0], in[1]);
      for (int round = 0; round < 3; ++round) {
        value = f.subtract(value, f.multiply(f.unary(UnaryOp::tanh, value), in[2]));
      }
      return f.multiply(value, value);
    };
    chains.check(nodes, inputs, y);
  }
}

TEST_CASE("What is no chain says why", "[device][fusion][in-process]") {
  Chains chains;
  const auto check_refusal = [&](const Nodes& nodes, const Dims& first, const Dims& shape,
                                 std::string_view reason) {
    const AnyTensor x = chains.random(DType::f32, shape);
    const std::vector inputs{chains.random(DType::f32, first), x, x};
    check_error(chains.run_as_chain(Chains::fusion(nodes, inputs, x)), ErrorCode::unsupported,
                reason);
  };
  const auto divided = [](Fusion<Any>& f, Values in) {
    return f.binary(BinaryOp::divide, f.unary(UnaryOp::exp, in[0]), in[1]);
  };
  const auto long_one = [](Fusion<Any>& f, Values in) {
    for (int link = 0; link <= detail::chain::most_links; ++link) {
      in[0] = f.unary(UnaryOp::sin, in[0]);
    }
    return in[0];
  };
  check_refusal(divided, {3, 5}, {3, 5}, "multiples of 8 elements");
  check_refusal(divided, {8}, {4, 8}, "node 3 has not the output's shape");
  check_refusal(long_one, {8}, {8}, "from 2 to 12 operations");
}

}  // namespace
}  // namespace cuactor::test::fusion_chains_tests
