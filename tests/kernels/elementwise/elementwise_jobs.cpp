// Runs the jobs of the GPU's kernels on the host, and compares them with the mock.

#include <cstdint>
#include <vector>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/elementwise/jobs.hpp>
#include <cuactor/messages/ops/elementwise/checks.hpp>
#include <cuactor/messages/ops/elementwise/gated.hpp>
#include <cuactor/messages/request/request_kind.hpp>

#include "kernels/elementwise/elementwise_case.hpp"

namespace cuactor::test::elementwise_jobs_tests {
namespace {

using namespace detail::elementwise;
using detail::Arguments;
using detail::TensorRef;
using detail::TensorView;
using Reach = VectorOperand::Reach;

void run_jobs(const Arguments& arguments) {
  launch_jobs(arguments, [](std::int64_t count, const auto& job) {
    for (std::int64_t index = count; index-- > 0;) {
      job(index);
    }
  });
}

struct JobsRequest {
  const Call* call;
};

Future<void> submit(detail::SubmitQueue& queue, JobsRequest& request) {
  static const detail::Kernel kernel{.mock = {.launch = detail::launch_on_host<run_jobs>}};
  static const detail::RequestKind kind{.name = "Jobs", .check = check_request, .kernel = &kernel};
  const Call& call = *request.call;
  detail::elementwise::Parameters parameters{
      .op = elementwise_row_of(call).op,
      .activation = {Activation{call.integer("activation")}, activation_options_of(call)}};
  if (parameters.op.signature == Signature::gated) {
    parameters.op = gated_op(parameters.activation.kind);
  }
  std::array<TensorRef, most_inputs + 1> tensors;
  std::vector<detail::Field> fields;
  for (std::size_t slot = 0; slot < arity_of(parameters.op.signature); ++slot) {
    const char* name = input_name(parameters.op.signature, slot);
    tensors[slot] = call.operand(name).ref;
    parameters.numbers[slot] = call.number(name);
    fields.push_back(detail::Field{{name}, &tensors[slot]}.optional().in_place());
  }
  tensors.back() = call.operand("y").ref;
  fields.push_back({{"y", detail::Access::write}, &tensors.back()});
  return submit_call(queue, kind, std::span<const detail::Field>(fields),
                     detail::bytes_of(parameters));
}

/// A case that has no expected values yet is being solved, which is left to the mock.
Future<void> send_jobs(const Sender& sender, const Call& call) {
  const bool is_reference = !call.spoilt && call.given.outputs.at("y").values.empty();
  return is_reference ? send_elementwise(sender, call) : sender.send(JobsRequest{&call});
}

TEST_CASE("The GPU's elementwise jobs compute what the mock does", "[elementwise][in-process]") {
  const Family family{"elementwise_table", send_jobs};
  check_against_mock(family, vectorized_elementwise_cases());
  check_random_cases(family, draw_elementwise, 300);
}

TEST_CASE("Common broadcasts and slices are loaded in the cheapest way", "[elementwise]") {
  const auto reach = [](const detail::Layout& input, const detail::Layout& y) {
    const std::optional<VectorOperand> operand =
        VectorOperand::of(TensorView{input, nullptr, DType::f16}, y, 8);
    return operand ? std::optional(operand->reach()) : std::nullopt;
  };
  const auto packed = [](const Dims& shape, Format format = Format::row_major) {
    return detail::Layout::packed(shape, format);
  };
  CHECK(reach(packed({3, 7, 7}), packed({3, 7, 7})) == Reach::whole);
  CHECK(reach(packed({768}), packed({4, 197, 768})) == Reach::whole);
  CHECK(reach(packed({4, 197, 1}), packed({4, 197, 768})) == Reach::repeated);
  CHECK(reach(packed({}), packed({3, 7, 7})) == Reach::repeated);
  CHECK(reach(packed({64, 1, 1}), packed({2, 64, 56, 56})) == Reach::repeated);
  CHECK(reach(packed({64, 1, 1}), packed({2, 64, 7, 7}, Format::channels_last)) == Reach::whole);
  CHECK(reach(packed({64, 1, 1}), packed({2, 64, 7, 7})) == Reach::gathered);
  CHECK(reach({{2, 5, 1536}, {15360, 3072, 1}}, packed({2, 5, 1536})) == Reach::whole);
  CHECK(reach(packed({2, 1, 2, 1, 8}), packed({2, 2, 2, 2, 8})) == std::nullopt);
  CHECK(reach(packed({8}), packed({std::int64_t{1} << 28, 8})) == std::nullopt);
}

}  // namespace
}  // namespace cuactor::test::elementwise_jobs_tests
