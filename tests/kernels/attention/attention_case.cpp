#include <algorithm>
#include <cmath>
#include <utility>

#include <cuactor/kernels/common/philox.hpp>

#include "kernels/attention/attention_case.hpp"

namespace cuactor::test {
namespace {

Tensor<std::int32_t> upload_lengths(const Sender& sender, const Call& call, const char* name) {
  if (!call.given.parameters.contains(name)) {
    return {};
  }
  // With gaps, as a column of a table would have.
  std::vector<std::int32_t> table;
  for (const double length : call.given.parameters.at(name)) {
    table.insert(table.end(), {static_cast<std::int32_t>(length), -7});
  }
  return sender.upload<std::int32_t>({std::ssize(table)}, table).slice(0, 0, std::ssize(table), 2);
}

Future<void> send(const Sender& sender, const Call& call) {
  const auto has = [&](const char* name) { return call.given.parameters.contains(name); };
  const auto bound = [&](const char* name) {
    return has(name) ? std::optional(call.integer(name)) : std::nullopt;
  };
  return detail::visit_floating(call.dtype, [&]<class T>() {
    const auto send_with_shared_fields = [&](auto request) {
      request.q = call.tensor<T>("q");
      request.k = call.tensor<T>("k");
      request.v = call.tensor<T>("v");
      request.y = call.tensor<T>("y");
      request.log_sum_exp = call.tensor<Statistic<T>>("log_sum_exp");
      request.mask = {static_cast<Anchor>(call.integer("anchor")), bound("before"), bound("after")};
      request.bias = call.tensor<T>("bias");
      request.query_lengths = upload_lengths(sender, call, "query_lengths");
      request.key_lengths = upload_lengths(sender, call, "key_lengths");
      request.scale = has("scale") ? std::optional(call.number("scale")) : std::nullopt;
      request.dropout = call.number("dropout");
      request.seed = static_cast<std::uint64_t>(call.integer("seed"));
      request.offset = static_cast<std::uint64_t>(call.integer("offset"));
      return sender.send(request);
    };
    return call.is("AttentionForward")
               ? send_with_shared_fields(
                     AttentionForward<T>{.boolean_mask = call.tensor<Boolean>("boolean_mask"),
                                         .soft_cap = call.number("soft_cap")})
               : send_with_shared_fields(AttentionBackward<T>{.dy = call.tensor<T>("dy"),
                                                              .dq = call.tensor<T>("dq"),
                                                              .dk = call.tensor<T>("dk"),
                                                              .dv = call.tensor<T>("dv"),
                                                              .dbias = call.tensor<T>("dbias")});
  });
}

std::int64_t length_of(const OperationCase& given, bool of_keys, std::int64_t batch) {
  const std::int64_t size = given.inputs.at(of_keys ? "k" : "q").shape[2];
  const auto lengths = given.parameters.find(of_keys ? "key_lengths" : "query_lengths");
  return lengths == given.parameters.end()
             ? size
             : std::clamp<std::int64_t>(static_cast<std::int64_t>(lengths->second[batch]), 0, size);
}

const double* row_of(const Array& array, std::int64_t batch, std::int64_t head, std::int64_t row) {
  const Dims& shape = array.shape;
  return array.values.data() + (((((batch * shape[1]) + head) * shape[2]) + row) * shape[3]);
}

/// One query's scores, by key. Hidden keys are left out.
std::map<std::int64_t, double> scores_of(const Call& call, const Dims& query) {
  const Array& q = call.given.inputs.at("q");
  const Array& k = call.given.inputs.at("k");
  const auto bias = call.given.inputs.find("bias");
  const auto mask = call.given.inputs.find("boolean_mask");
  const double cap = call.number("soft_cap");
  const std::int64_t queries = length_of(call.given, false, query[0]);
  const std::int64_t keys = length_of(call.given, true, query[0]);
  const std::int64_t diagonal =
      query[2] + (call.number("anchor") == bottom_right ? keys - queries : 0);
  const std::int64_t first = std::max<std::int64_t>(0, diagonal - call.integer("before", 1 << 30));
  const std::int64_t end = std::min(keys, diagonal + call.integer("after", 1 << 30) + 1);
  const std::int64_t size = q.shape[3];
  const double scale = call.number("scale", 1 / std::sqrt(std::max<std::int64_t>(size, 1)));
  const double* of_query = row_of(q, query[0], query[1], query[2]);
  std::map<std::int64_t, double> scores;
  for (std::int64_t key = first; key < end && query[2] < queries; ++key) {
    const double* of_key = row_of(k, query[0], query[1] / (q.shape[1] / k.shape[1]), key);
    double score = 0;
    for (std::int64_t column = 0; column < size; ++column) {
      score += scale * of_query[column] * of_key[column];
    }
    score = cap == 0 ? score : cap * std::tanh(score / cap);
    if (bias != call.given.inputs.end()) {
      score += broadcast_at(bias->second, {query[0], query[1], query[2], key});
    }
    if (score != -HUGE_VAL &&
        (mask == call.given.inputs.end() ||
         broadcast_at(mask->second, {query[0], query[1], query[2], key}) != 0)) {
      scores[key] = score;
    }
  }
  return scores;
}

}  // namespace

const Family attention{"attention", send, {"log_sum_exp"}};
const Family attention_on_cudnn{"attention", send, {"log_sum_exp"}, {.barred = {"tensor cores"}}};
const Family attention_fallback{
    "attention",
    send,
    {"log_sum_exp"},
    {.barred = {"cuDNN", "tensor cores", "matrix products", "blocks of queries"}}};

Array exact_array(Draws& draws, const Dims& shape) {
  Array array = random_array(draws, shape, 64);
  for (double& value : array.values) {
    value = std::round(value) / 64;
  }
  return array;
}

double broadcast_at(const Array& array, const Dims& score) {
  const Dims& shape = array.shape;
  std::int64_t index = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    index = (index * shape[axis]) + (score[4 - shape.size() + axis] % shape[axis]);
  }
  return array.values[index];
}

OperationCase attention_case(Draws& draws, const AttentionSizes& sizes, Parameters parameters) {
  const auto [batch, heads, key_heads, queries, keys, head_size, value_size] = sizes;
  return {
      "AttentionForward",
      std::move(parameters),
      {{"q", exact_array(draws, {batch, heads, queries, head_size})},
       {"k", exact_array(draws, {batch, key_heads, keys, head_size})},
       {"v", exact_array(draws, {batch, key_heads, keys, value_size})}},
      {{"y", {{batch, heads, queries, value_size}}}, {"log_sum_exp", {{batch, heads, queries}}}}};
}

OperationCase with_reference(OperationCase forward) {
  const Call call{forward, DType::f64};
  const Array& v = forward.inputs.at("v");
  const Dims& q = forward.inputs.at("q").shape;
  const double dropout = call.number("dropout");
  const auto seed = static_cast<std::uint64_t>(call.integer("seed"));
  const auto offset = static_cast<std::uint64_t>(call.integer("offset"));
  const std::int64_t size = v.shape[3];
  std::vector<double> y;
  std::vector<double> log_sums;
  for (const Dims& query : all_coordinates({q[0], q[1], q[2]})) {
    const auto scores = scores_of(call, query);
    double largest = -HUGE_VAL;
    for (const auto& [key, score] : scores) {
      largest = std::max(largest, score);
    }
    double total = 0;
    for (const auto& [key, score] : scores) {
      total += std::exp(score - largest);
    }
    y.resize(y.size() + size);
    double* sums = y.data() + y.size() - size;
    for (const auto& [key, score] : scores) {
      const std::size_t index = (log_sums.size() * v.shape[2]) + key;
      if (dropout > 0 && detail::philox(seed, index / 4, offset)[index % 4] < dropout * 0x1p32) {
        continue;
      }
      const double weight = std::exp(score - largest) / total / (1 - dropout);
      const double* value = row_of(v, query[0], query[1] / (q[1] / v.shape[1]), key);
      for (std::int64_t column = 0; column < size; ++column) {
        sums[column] += weight * value[column];
      }
    }
    log_sums.push_back(largest + std::log(total));
  }
  forward.outputs.at("y").values = std::move(y);
  if (forward.outputs.contains("log_sum_exp")) {
    forward.outputs.at("log_sum_exp").values = std::move(log_sums);
  }
  return forward;
}

OperationCase backward_of(Draws& draws, const OperationCase& forward) {
  OperationCase backward{"AttentionBackward", forward.parameters, with_reference(forward).outputs};
  for (const auto& [name, array] : forward.inputs) {
    backward.inputs[name] = array;
    backward.outputs["d" + name] = {array.shape};
  }
  backward.inputs["dy"] = exact_array(draws, forward.outputs.at("y").shape);
  // A key's gradient sums over all the queries of a group, and cuDNN rounds each of the terms.
  backward.scale = 4;
  return backward;
}

void spoil_padding(OperationCase& given, double value) {
  for (const std::string name : {"q", "k", "v", "y", "dy"}) {
    if (given.inputs.contains(name)) {
      Array& array = given.inputs.at(name);
      auto row = array.values.begin();
      for (const Dims& at : all_coordinates({array.shape[0], array.shape[1], array.shape[2]})) {
        if (at[2] >= length_of(given, name == "k" || name == "v", at[0])) {
          std::fill_n(row, array.shape[3], value);
        }
        row += array.shape[3];
      }
    }
  }
}

void check_case(const Sender& sender, const OperationCase& given, DType dtype,
                Placement placement) {
  INFO(given << ", in " << to_string(dtype) << ", " << placement);
  for (const auto& [name, array] : run_case(sender, attention, given, dtype, placement)) {
    INFO("output " << name);
    check_elements(array.values, given.outputs.at(name).values, dtype, given.scale);
  }
}

}  // namespace cuactor::test
