#include "serving/client/fake_node.hpp"

namespace cuactor::test::remote_answers_tests {

using namespace remote;
using Response = inference::ModelInferResponse;

/// A run whose answer is the echo of two floats, as `change` leaves it.
Future<ModelOutputs> answered(const std::function<void(Response&)>& change) {
  const FakeNode node([&](const FakeCall& call) {
    grpc::Status status = call.echo();
    change(call.response);
    return status;
  });
  Future<ModelOutputs> run =
      connect_to({node.address()}, {.most_message_bytes = 100'000}).run(input_of(1, 2));
  run.get();
  return run;
}

TEST_CASE("A client believes no size in an answer", "[client]") {
  const auto is_wrong = [](const std::string& words, const std::function<void(Response&)>& change) {
    require_failure(answered(change), ErrorCode::internal, words);
  };
  is_wrong("has 8 bytes", [](Response& r) { r.mutable_outputs(0)->set_shape(0, 3); });
  is_wrong("the tensor y", [](Response& r) { r.mutable_outputs(0)->set_shape(0, -2); });
  is_wrong("the tensor y", [](Response& r) { r.mutable_outputs(0)->add_shape(INT64_MAX); });
  is_wrong("larger than", [](Response& r) { r.mutable_outputs(0)->add_shape(1 << 28); });
  is_wrong("has 0 elements", [](Response& r) { r.clear_raw_output_contents(); });
  is_wrong("the bytes of 2", [](Response& r) { r.add_raw_output_contents(""); });
  is_wrong("wrong", [](Response& r) { r.Clear(); });
  is_wrong("more than 1024", [](Response& r) {
    for (int index = 0; index < 2000; ++index) {
      r.add_outputs();
    }
  });
  require_failure(answered([](Response& r) { r.mutable_outputs(0)->set_datatype("BYTES"); }),
                  ErrorCode::unsupported, "BYTES");
  require_failure(
      answered([](Response& r) { r.mutable_outputs(0)->mutable_shape()->Resize(99, 1); }),
      ErrorCode::unsupported, "axes");
  require_failure(answered([](Response& r) { r.set_id(std::string(200'000, 'a')); }),
                  ErrorCode::invalid_argument, "the answer is too large for most_message_bytes");
}

TEST_CASE("A client reads listed elements, and gives outputs in the model's order", "[client]") {
  const Future<ModelOutputs> run = answered([](Response& r) {
    r.clear_raw_output_contents();
    *r.add_outputs() = r.outputs(0);
    auto& z = *r.mutable_outputs(0);
    z.set_name("z");
    z.set_datatype("INT8");
    z.mutable_contents()->add_int_contents(-3);
    z.mutable_contents()->add_int_contents(100);
    auto& y = *r.mutable_outputs(1)->mutable_contents();
    y.add_fp32_contents(0.5F);
    y.add_fp32_contents(-2);
  });
  const ModelOutputs outputs = run.get().value();
  CHECK(outputs.names() == std::vector<std::string>{"y", "z"});
  CHECK(outputs[0].values<float>().value() == std::vector<float>{0.5F, -2});
  CHECK(outputs[1].to_integers() == std::vector<std::int64_t>{-3, 100});
}

TEST_CASE("Another server's status becomes the nearest error code", "[client]") {
  using Pair = std::pair<grpc::StatusCode, ErrorCode>;
  const Pair pair = GENERATE(Pair{grpc::INVALID_ARGUMENT, ErrorCode::invalid_argument},
                             Pair{grpc::NOT_FOUND, ErrorCode::not_found},
                             Pair{grpc::UNAUTHENTICATED, ErrorCode::permission_denied},
                             Pair{grpc::UNIMPLEMENTED, ErrorCode::unsupported},
                             Pair{grpc::UNKNOWN, ErrorCode::internal});
  const FakeNode node([&](const FakeCall& call) {
    call.context.AddTrailingMetadata(detail::serving::error_code_key, "unknown");
    return grpc::Status(pair.first, "its \x1b words");
  });
  require_failure(connect_to({node.address()}).run(input_of(1)), pair.second, "its \\x1b words");
  CHECK(node.runs() == 1);
}

TEST_CASE("A request that is too large for its node is no overload", "[client]") {
  const FakeNode node(&FakeCall::echo, {.most_request_bytes = 1000});
  require_failure(connect_to({node.address()}).run(input_of(1, 1000)), ErrorCode::invalid_argument,
                  "too large for the node");
}

}  // namespace cuactor::test::remote_answers_tests
