// Fusions as one cuDNN graph. The mock tests all that leads up to cuDNN: the form and the trial.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/fusion/form.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/fusion/trial.hpp>
#include <cuactor/messages/request/request_kind.hpp>

#include "kernels/fusion/fusion_case.hpp"

namespace cuactor::test::fusion_routes_tests {
namespace {

using namespace detail;
using Built = Result<std::unique_ptr<Plan>>;

template <Built (*build)(Context&, const Arguments&)>
Future<void> send_built_by(const Sender& sender, const Call& call) {
  static const Kernel kernel{.mock = {.build = build}};
  static const RequestKind kind{.name = "Fusion", .check = nullptr, .kernel = &kernel};
  return send_fusion_as(kind, sender, call);
}

Built after_trial(Context& context, const Arguments& arguments, std::unique_ptr<Plan> plan) {
  const auto reference =
      build_node_by_node(context, fusion_nodes(arguments), arguments.tensors).value();
  CUACTOR_TRY(compare_fusion_plans(context, *context.borrow_stream().value(), arguments, *plan,
                                   *reference));
  return plan;
}

std::atomic<int> forms_built{0};

/// As on a GPU, with our own kernels in cuDNN's place.
Built build_in_form(Context& context, const Arguments& arguments) {
  const std::vector<FusionNode> nodes = fusion_nodes(arguments);
  const Result<FusionForm> form = FusionForm::of(nodes, arguments.tensors);
  if (!form) {
    return build_node_by_node(context, nodes, arguments.tensors);
  }
  ++forms_built;
  return after_trial(
      context, arguments,
      adapt_form_plan(*form, arguments.tensors,
                      build_node_by_node(context, form->nodes, form->tensors).value()));
}

/// Computes relu(a + b) of floats without gaps, with a flaw.
template <float (*relu)(float)>
Built build_with_relu(Context& context, const Arguments& arguments) {
  return after_trial(context, arguments, make_host_plan([](const Arguments& given) {
                       const auto data = [&](std::size_t index) {
                         return static_cast<float*>(given.tensors[index].data);
                       };
                       for (std::int64_t index = 0; index < given.tensors[2].count(); ++index) {
                         data(2)[index] = relu(data(0)[index] + data(1)[index]);
                       }
                     }));
}

float faithful(float x) {
  return x < 0 ? 0 : x;
}
float losing_nan(float x) {
  return x > 0 ? x : 0;
}
float clipping(float x) {
  return std::min(faithful(x), std::numeric_limits<float>::max());
}
float imprecise(float x) {
  return 1.001F * faithful(x);
}

TEST_CASE("A fusion's form for cuDNN computes what the fusion does", "[fusion][in-process]") {
  const Family family{"fusion", send_built_by<build_in_form>};
  check_fixtures(family);
  check_random_cases(family, [](Draws& draws) { return draw_fusion(draws, false); });
  forms_built = 0;
  check_random_cases(family, [](Draws& draws) { return draw_fusion(draws, true); }, 150);
  CHECK(forms_built > 75);
}

TEST_CASE("The trial run finds a plan that loses NaN, infinity or digits", "[fusion][in-process]") {
  const TestDevice device;
  const OperationCase given{
      "s=add(a,b);y=activation(s)", {{"y.function", {1}}}, {{"a", {}}, {"b", {}}}, {{"y", {}}}};
  Call call{given, DType::f32};
  for (const char* name : {"a", "b", "y"}) {
    call.operands[name] = random_operand(device.gpu, call.dtype, {9000}, Placement::row_major, 1);
  }
  check_success(send_built_by<build_with_relu<faithful>>(device.gpu, call).get());
  check_error(send_built_by<build_with_relu<losing_nan>>(device.gpu, call).get(),
              ErrorCode::unsupported, "with nan in node 0, node 4: element 0 is 0, not nan");
  check_error(send_built_by<build_with_relu<clipping>>(device.gpu, call).get(),
              ErrorCode::unsupported, "not inf");
  check_error(send_built_by<build_with_relu<imprecise>>(device.gpu, call).get(),
              ErrorCode::unsupported, "with ordinary numbers");
}

PlanInfo last_plan;

Future<void> send_noting_plan(const Sender& sender, const Call& call) {
  const Result<PlanInfo> plan = prepare_fusion(sender, call).get();
  last_plan = plan ? *plan : PlanInfo{};
  return send_fusion(sender, call);
}

/// Runs cases with every route open, and compares them with the mock.
struct FusionBench : TestDevice {
  /// Gives whether it ran as one graph, or else was on the mock.
  bool check(const OperationCase& given, DType dtype, Placement placement) {
    const Arrays expected = run_case(mock, {"fusion", send_fusion}, given, dtype);
    const Arrays actual = run_case(gpu, {"fusion", send_noting_plan}, given, dtype, placement);
    INFO(given << ", by " << last_plan.route);
    for (const auto& [name, array] : expected) {
      check_elements(actual.at(name).values, array.values, dtype, 2 * given.scale);
    }
    return last_plan.route.starts_with(backend() == Backend::mock ? "node by node"
                                                                  : "cuDNN, one graph;");
  }

  Device mock = runtime.open({.backend = Backend::mock}).value();
};

/// activation(x times w + bias), with NaN and both infinities in the bias.
OperationCase layer(const std::string& product, const Dims& x, const Dims& w, const Dims& bias,
                    const Dims& y, Activation function) {
  Draws draws(1);
  OperationCase given{"p=" + product + "(x,w);s=add(p,bias);y=activation(s)",
                      {{"p.padding", {1, 1}}, {"y.function", {static_cast<double>(function)}}},
                      {{"x", random_array(draws, x)},
                       {"w", random_array(draws, w, 0.25)},
                       {"bias", random_array(draws, bias)}},
                      {{"y", {y}}}};
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::ranges::copy(std::array{std::nan(""), infinity, -infinity, 100.0},
                    given.inputs["bias"].values.begin() + 5);
  return given;
}

OperationCase conv_layer(Activation function) {
  return layer("convolution", {2, 32, 8, 8}, {32, 32, 3, 3}, {1, 32, 1, 1}, {2, 32, 8, 8},
               function);
}

OperationCase dense_layer(Activation function) {
  return layer("matmul", {2, 32, 64}, {64, 32}, {32}, {2, 32, 32}, function);
}

TEST_CASE("A convolution or matmul with bias and activation is one cuDNN graph",
          "[device][fusion]") {
  FusionBench bench;
  const auto check_fused = [&](const OperationCase& given, DType dtype, Placement placement) {
    const bool fused = bench.check(given, dtype, placement);
    INFO(given << ", by " << last_plan.route << ", after " << last_plan.passed_over);
    CHECK(fused);
  };
  check_fused(conv_layer(Activation::relu), DType::f16, Placement::channels_last);
  check_fused(conv_layer(Activation::swish), DType::bf16, Placement::channels_last);
  check_fused(dense_layer(Activation::gelu), DType::f16, Placement::row_major);
}

TEST_CASE("Fusions keep NaN and infinity on whichever route they take", "[device][fusion]") {
  FusionBench bench;
  for (const Activation function :
       {Activation::relu, Activation::sigmoid, Activation::tanh, Activation::approximate_gelu,
        Activation::elu, Activation::softplus}) {
    bench.check(dense_layer(function), DType::f16, Placement::transposed);
  }
  bench.check(conv_layer(Activation::relu), DType::f32, Placement::row_major);
  for (const OperationCase& given : read_fixtures("fusion")) {
    bench.check(given, DType::f16, Placement::channels_last);
  }
}

TEST_CASE("Random fusions match the mock with cuDNN allowed", "[device][fusion]") {
  check_random_cases(
      {"fusion", send_fusion}, [](Draws& draws) { return draw_fusion(draws, true); }, 5);
}

}  // namespace
}  // namespace cuactor::test::fusion_routes_tests
