#include <algorithm>
#include <set>
#include <utility>

#include <fmt/ranges.h>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/rewrites.hpp>
#include <cuactor/models/rows/large_constants.hpp>
#include <cuactor/models/run/program.hpp>

namespace cuactor::detail::ir {
namespace {

Result<void> check_custom_operators(const std::vector<CustomOperator>& operators) {
  std::set<std::pair<std::string, std::string>> seen;
  for (const CustomOperator& custom : operators) {
    const std::string name =
        printable_name(custom.domain.empty() ? custom.type : custom.domain + "." + custom.type);
    if (custom.type.empty()) {
      return invalid("operators has one without a type");
    }
    if (!custom.lower) {
      return invalid("operators has {} without a function", name);
    }
    if (!seen.emplace(custom.domain, custom.type).second) {
      return invalid("operators has {} twice", name);
    }
  }
  return {};
}

Result<void> check_model_options(const ModelOptions& options) {
  if (const DType dtype = options.dtype.value_or(DType::f32);
      dtype != DType::f32 && dtype != DType::f16 && dtype != DType::bf16) {
    return invalid("dtype is {}, but must be f32, f16 or bf16", to_string(dtype));
  }
  std::vector<std::string_view> rewrites = rewrite_names();
  rewrites.emplace_back("all");
  for (const std::string& name : options.disabled_rewrites) {
    if (std::ranges::find(rewrites, name) == rewrites.end()) {
      return invalid("disabled_rewrites has {}, but the names are {}", printable_name(name),
                     fmt::join(rewrites, ", "));
    }
  }
  if (options.most_running == 0 || options.segment_cache_size == 0) {
    return invalid("{} is 0, but must be at least 1",
                   options.most_running == 0 ? "most_running" : "segment_cache_size");
  }
  return check_custom_operators(options.operators);
}

/// A value that only passes through stays where it is, and so stays on the host if it is there.
void take_out_passed_through(CachedSegment& cached) {
  Segment& segment = cached.segment;
  std::erase_if(segment.outputs, [&](const Port& output) {
    const auto input = std::ranges::find(segment.inputs, output.in_segment, &Port::in_segment);
    return input != segment.inputs.end() &&
           cached.passed_through.emplace(output.in_file, input->in_file).second;
  });
  schedule(segment);
}

}  // namespace

Program::Program(const Stream& stream, ModelFile file, ModelOptions options)
    : stream_(stream),
      options_(std::move(options)),
      custom_(options_.operators),
      file_(std::move(file)),
      segments_(options_.segment_cache_size) {
  const auto check = [this](const Result<void>& outcome) {
    if (!outcome) {
      throw Exception(within(file_.name, outcome.error()));
    }
  };
  check(check_model_options(options_));
  bind_operators(file_, custom_).value();
  check(guarded([this] {
    precision_ = plan_precision(file_, options_.dtype.value_or(DType::f32)).value();
    add_initializers(file_.graph);
    rewrite_context_ = {.dtype = precision_.dtype, .magnitudes = precision_.magnitudes};
    if (is_rewrite_enabled("joined_products", options_.disabled_rewrites)) {
      rewrite_context_.groups = {file_, [this](ValueId id) { return loaded_dtype(id); }};
    }
    return Result<void>{};
  }));
}

void Program::add_initializers(const Graph& graph) {
  for (const ValueId id : graph.outputs) {
    add_initializer(id, false);
  }
  for (const Node& node : graph.nodes) {
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      add_initializer(node.inputs[index], std::ranges::count(node.op->host_inputs, index) > 0);
    }
    for (const auto& [name, attribute] : node.attributes.all()) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
        add_initializers(**subgraph);
      }
    }
  }
}

void Program::add_initializer(ValueId id, bool is_host_input) {
  const auto found = file_.initializers.find(id);
  if (found == file_.initializers.end()) {
    return;
  }
  const StoredTensor& stored = found->second;
  const auto [entry, is_new] = initializers_.try_emplace(id);
  if (is_new) {
    entry->second = initializer_value(id, stored).value();
  }
  if (is_host_input && !entry->second.known) {
    std::vector<std::byte> bytes(stored.bytes.size());
    stored.bytes.read(0, bytes).value();
    entry->second = known_value(HostArray(stored.dtype, stored.shape, std::move(bytes)));
  }
}

std::optional<DType> Program::loaded_dtype(ValueId id) const {
  const auto found = initializers_.find(id);
  if (found == initializers_.end() || found->second.known) {
    return std::nullopt;
  }
  return precision_.dtype_on_device(id, file_.initializers.at(id));
}

WeightsToLoad Program::weights() const {
  WeightsToLoad weights;
  const auto add_buffer = [&](const WeightGroup& group) {
    JoinedTensors& buffer = weights.buffers.emplace_back(JoinedTensors{.axis = group.axis});
    for (const ValueId id : group.initializers) {
      buffer.parts.push_back({file_.initializers.at(id), loaded_dtype(id)});
      weights.ids.push_back(id);
    }
  };
  for (const auto& [id, value] : initializers_) {
    if (!value.known && !rewrite_context_.groups.place_of(id)) {
      add_buffer({.initializers = {id}});
    }
  }
  std::ranges::for_each(rewrite_context_.groups.all(), add_buffer);
  return weights;
}

SegmentRef Program::cached_segment(const Graph& graph, std::size_t start, const RunValues& live) {
  return segments_.find(segment_key(graph, start, live));
}

SegmentRef Program::segment(const Graph& graph, std::size_t start, const RunValues& live) {
  return segments_.find_or_make(segment_key(graph, start, live),
                                [&] { return make_segment(graph, start, live); });
}

CachedSegment Program::make_segment(const Graph& graph, std::size_t start,
                                    const RunValues& live) const {
  ValueMap values;
  for (const auto& [id, value] : live) {
    values[id] = value->is_known ? known_value(*value->host) : Value{value->dtype, value->shape};
  }
  SegmentBuilder builder(stream_);
  proof::LargeConstants large(stream_, file_, builder.segment());
  specialize(builder, graph, start, values, initializers_,
             [&](ValueId id) { return large.elements_of(id); });
  rewrite(builder, rewrite_context_, options_.disabled_rewrites);
  narrow_precision(builder, precision_);
  rewrite_narrowed(builder, rewrite_context_, options_.disabled_rewrites);

  CachedSegment cached{.segment = std::move(builder.segment())};
  take_out_passed_through(cached);
  const std::size_t end = cached.segment.end;
  cached.live_at_end = live_values(graph, end, initializers_);
  if (end < graph.nodes.size() && cached.segment.awaited.empty()) {
    cached.live_after_node = live_values(graph, end + 1, initializers_);
  }
  return cached;
}

}  // namespace cuactor::detail::ir
