#include <algorithm>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "kernels/fusion/fusion_case.hpp"

namespace cuactor::test {
namespace {

/// One node of a case, with its parameters.
struct Statement {
  [[nodiscard]] FusionConvolution convolution() const {
    const Dims before = call->dims(name + ".padding");
    const Dims after = call->dims(name + ".after");
    return {Padding::ends(before, after.empty() ? before : after), call->dims(name + ".stride"),
            call->dims(name + ".dilation"), groups()};
  }
  [[nodiscard]] FusionSum sum() const {
    return {call->dims(name + ".axes"), call->flag(name + ".keep_axes")};
  }
  [[nodiscard]] std::int64_t groups() const { return call->integer(name + ".groups", 1); }
  [[nodiscard]] std::int64_t axes() const { return call->integer(name + ".axes", 1); }
  [[nodiscard]] double epsilon() const { return call->number(name + ".epsilon", 1e-5); }
  [[nodiscard]] double factor() const { return call->number(name + ".factor", 1); }
  [[nodiscard]] Activation function() const {
    return Activation{call->integer(name + ".function")};
  }

  const Call* call;
  std::string name{};
  std::string operation{};
  /// Empty for those that are left out.
  std::array<std::string, 3> operands{};
};

std::vector<Statement> statements_of(const Call& call) {
  std::vector<Statement> statements;
  std::istringstream list(call.given.operation);
  for (std::string text; std::getline(list, text, ';');) {
    std::ranges::replace_if(
        text, [](char c) { return c == '=' || c == '(' || c == ',' || c == ')'; }, ' ');
    Statement& node = statements.emplace_back(Statement{&call});
    std::istringstream(text) >> node.name >> node.operation >> node.operands[0] >>
        node.operands[1] >> node.operands[2];
  }
  return statements;
}

FusionValue add_node(detail::FusionBuilder& f, const Statement& node, FusionValue a, FusionValue b,
                     FusionValue c) {
  const std::map<std::string, std::function<FusionValue()>> calls{
      {"convolution", [&] { return f.convolution(a, b, node.convolution()); }},
      {"matmul", [&] { return f.matmul(a, b); }},
      {"layer_norm", [&] { return f.layer_norm(a, {b, c, node.axes(), node.epsilon()}); }},
      {"rms_norm", [&] { return f.rms_norm(a, {b, c, node.axes(), node.epsilon()}); }},
      {"group_norm", [&] { return f.group_norm(a, {b, c, node.groups(), node.epsilon()}); }},
      {"add", [&] { return f.add(a, b); }},
      {"subtract", [&] { return f.subtract(a, b); }},
      {"multiply", [&] { return f.multiply(a, b); }},
      {"scale", [&] { return f.scale(a, node.factor()); }},
      {"activation", [&] { return f.activation(a, node.function()); }},
      {"sum", [&] { return f.sum(a, node.sum()); }},
      {"same", [&] { return a; }}};
  return calls.at(node.operation)();
}

template <Floating T>
Fusion<T> compose(const Call& call) {
  Fusion<T> f;
  std::map<std::string, FusionValue> values;
  for (const auto& [name, array] : call.given.inputs) {
    values[name] = f.input(call.tensor<T>(name));
  }
  for (const Statement& node : statements_of(call)) {
    values[node.name] = add_node(f, node, values[node.operands[0]], values[node.operands[1]],
                                 values[node.operands[2]]);
  }
  for (const auto& [name, array] : call.given.outputs) {
    f.output(values.at(name), call.tensor<T>(name));
  }
  return f;
}

struct FusionOfKind {
  const detail::RequestKind* kind;
  detail::FusionBuilder* fusion;
};

Future<void> submit(detail::SubmitQueue& queue, FusionOfKind& request) {
  return submit_fusion(queue, *request.kind, *request.fusion);
}

template <Floating T>
Tensor<T> send_node(const Sender& sender, const Statement& node, const Tensor<T>& a,
                    const Tensor<T>& b, const Tensor<T>& c) {
  const auto send = [&](auto request) {
    if constexpr (requires { request.output_shape(); }) {
      request.y = sender.uninitialized<T>(request.output_shape().value());
    } else {
      request.y = sender.uninitialized<T>(request.x.shape());
    }
    sender.send(request);
    return request.y;
  };
  const std::string& operation = node.operation;
  if (operation == "convolution") {
    const FusionConvolution given = node.convolution();
    return send(
        ConvForward<T>{a, b, {}, given.padding, given.stride, given.dilation, given.groups});
  }
  if (operation == "matmul") {
    return send(Matmul<T>{a, b});
  }
  if (operation == "layer_norm") {
    return send(LayerNormForward<T>{a, {}, b, c, node.axes(), node.epsilon()});
  }
  if (operation == "rms_norm") {
    return send(RmsNormForward<T>{a, {}, b, c, node.axes(), node.epsilon()});
  }
  if (operation == "group_norm") {
    return send(GroupNormForward<T>{
        .x = a, .scale = b, .bias = c, .groups = node.groups(), .epsilon = node.epsilon()});
  }
  if (operation == "add" || operation == "subtract") {
    return send(
        Add<T>{a, operation == "add" ? b : send(ActivationForward<T>{.x = b, .alpha = -1})});
  }
  if (operation == "multiply") {
    return send(Multiply<T>{a, b});
  }
  if (operation == "sum") {
    return send(ReduceSum<T>{a, {}, node.sum().axes, node.sum().keep_axes});
  }
  return send(ActivationForward<T>{.x = a, .activation = node.function(), .alpha = node.factor()});
}

}  // namespace

Future<void> send_fusion_as(const detail::RequestKind& kind, const Sender& sender,
                            const Call& call) {
  return detail::visit_floating(call.dtype, [&]<class T>() {
    Fusion<T> f = compose<T>(call);
    return sender.send(FusionOfKind{&kind, &f});
  });
}

Future<void> send_fusion(const Sender& sender, const Call& call) {
  return detail::visit_floating(call.dtype,
                                [&]<class T>() { return sender.send(compose<T>(call)); });
}

Future<PlanInfo> prepare_fusion(const Sender& sender, const Call& call) {
  return detail::visit_floating(call.dtype,
                                [&]<class T>() { return sender.prepare(compose<T>(call)); });
}

Future<void> send_nodes_separately(const Sender& sender, const Call& call) {
  std::map<std::string, Operand> values = call.operands;
  Future<void> last;
  for (const Statement& node : statements_of(call)) {
    detail::visit_floating(call.dtype, [&]<class T>() {
      const auto operand = [&](std::size_t slot) {
        return values[node.operands[slot]].template as<T>();
      };
      const Tensor<T> y = send_node(sender, node, operand(0), operand(1), operand(2));
      values[node.name].ref = detail::Tensors::ref(y);
      if (call.given.outputs.contains(node.name)) {
        last = sender.send(Copy<T>{y, call.tensor<T>(node.name)});
      }
    });
  }
  return last;
}

}  // namespace cuactor::test
