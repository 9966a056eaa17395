// The keys of cuactor.toml. docs/cuactor-serve.md describes each.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/config/model_config.hpp>
#include <cuactor/serving/config/toml_table.hpp>

namespace cuactor::detail::serving {
namespace {

/// A file without `format` has the first, and always will.
constexpr std::int64_t newest_settings_format = 1;
constexpr std::int64_t most_configured_count = 1'000'000;

void read_toml_count(TomlTable& table, std::string_view key, std::int64_t least, std::int64_t most,
                     std::size_t& field) {
  if (const auto value = table.find(key)) {
    field = value->count(least, most);
  }
}

std::vector<std::int64_t> ascending_toml_sizes(const TomlValue& list, std::int64_t most) {
  std::vector<std::int64_t> sizes = list.integers(1, most);
  if (std::ranges::adjacent_find(sizes, std::greater_equal<>()) != sizes.end()) {
    list.refuse("in ascending order, with no number twice");
  }
  return sizes;
}

AxisPadding read_toml_padding(const std::string& axis, TomlTable table) {
  AxisPadding padding{.axis = axis};
  if (const auto lengths = table.find("lengths")) {
    padding.lengths = ascending_toml_sizes(*lengths, INT32_MAX);
  }
  if (const auto values = table.find("values")) {
    for (const auto& [input, value] : values->entries()) {
      padding.values[input] = value.real();
    }
  }
  table.refuse_other_keys();
  return padding;
}

void read_toml_batching(TomlTable table, BatchingOptions& batching) {
  read_toml_count(table, "max_batch", 1, most_configured_rows, batching.max_batch);
  if (const auto delay = table.find("max_delay_ms")) {
    const double milliseconds = delay->real();
    if (std::isnan(milliseconds) || milliseconds < 0 || milliseconds > most_configured_delay_ms) {
      delay->refuse(fmt::format("from 0 to {}", most_configured_delay_ms));
    }
    batching.max_delay = std::chrono::microseconds(std::llround(milliseconds * 1000));
  }
  if (const auto buckets = table.find("buckets")) {
    const auto sizes =
        ascending_toml_sizes(*buckets, static_cast<std::int64_t>(batching.max_batch));
    batching.buckets.assign(sizes.begin(), sizes.end());
  }
  // Those from a config.pbtxt may have been for a larger batch.
  std::erase_if(batching.buckets, [&](std::size_t rows) { return rows > batching.max_batch; });
  if (const auto axes = table.find("padding")) {
    batching.padding.clear();
    for (const auto& [axis, value] : axes->entries()) {
      batching.padding.push_back(read_toml_padding(axis, TomlTable(value)));
    }
  }
  read_toml_count(table, "max_tokens", 0, INT64_MAX, batching.max_tokens);
  read_toml_count(table, "most_retries", 0, 16, batching.most_retries);
  if (const auto assumed = table.find("assume_independent_rows")) {
    batching.assume_independent_rows = assumed->boolean();
  }
  table.refuse_other_keys();
}

std::vector<InputShape> read_toml_shapes(const TomlValue& table) {
  std::vector<InputShape> shapes;
  for (const auto& [input, value] : table.entries()) {
    const std::vector<std::int64_t> sizes = value.integers(0, INT32_MAX);
    if (sizes.size() > max_rank) {
      value.refuse(fmt::format("a shape of at most {} axes", max_rank));
    }
    shapes.push_back({input, Dims(sizes)});
  }
  return shapes;
}

VersionChoice read_toml_versions(const TomlValue& value) {
  const toml::node& node = value.node();
  if (node.is_array() && !node.as_array()->empty()) {
    return {.listed = value.integers(1, INT64_MAX)};
  }
  const std::string word = node.value_exact<std::string>().value_or("");
  if (word != "newest" && word != "all") {
    value.refuse(R"("newest", "all", or a list such as [1, 3])");
  }
  return {.newest = word == "all" ? SIZE_MAX : 1};
}

void read_toml_model(TomlTable table, StoredConfig& config) {
  // First, since a newer format may have keys that this one does not know.
  if (const auto format = table.find("format");
      format && format->integer(1, INT64_MAX) > newest_settings_format) {
    format->refuse(fmt::format("at most {}: it needs a newer cuactor", newest_settings_format));
  }
  ModelSettings& settings = config.settings;
  ModelOptions& options = settings.options;
  if (const auto dtype = table.find("dtype")) {
    constexpr std::array dtypes{DType::f32, DType::f16, DType::bf16};
    options.dtype = dtypes.at(dtype->choice({"f32", "f16", "bf16"}));
  }
  if (const auto versions = table.find("versions")) {
    config.versions = read_toml_versions(*versions);
  }
  if (const auto priority = table.find("priority")) {
    settings.priority =
        priority->choice({"normal", "high"}) == 0 ? Priority::normal : Priority::high;
  }
  if (const auto limit = table.find("memory_limit")) {
    settings.memory_limit = limit->bytes();
  }
  if (const auto own = table.find("own_worker")) {
    settings.own_worker = own->boolean();
  }
  read_toml_count(table, "most_waiting", 0, most_configured_count, options.most_waiting);
  read_toml_count(table, "most_running", 1, 1024, options.most_running);
  read_toml_count(table, "segment_cache_size", 1, most_configured_count,
                  options.segment_cache_size);
  read_toml_count(table, "graph_cache_size", 0, most_configured_count, options.graph_cache_size);
  if (const auto batching = table.find("batching")) {
    read_toml_batching(TomlTable(*batching), options.batching);
  }
  if (const auto runs = table.find("warm_up")) {
    settings.warm_up.clear();
    for (const TomlValue& run : runs->node().is_table() ? std::vector{*runs} : runs->elements()) {
      settings.warm_up.push_back(read_toml_shapes(run));
    }
  }
  table.refuse_other_keys();
}

}  // namespace

Result<void> apply_toml_settings(std::string_view text, const std::string& file,
                                 StoredConfig& config) {
  return guarded([&]() -> Result<void> {
    const toml::table document = parse_toml(text, file);
    read_toml_model(TomlTable(TomlValue(document, "")), config);
    return {};
  });
}

}  // namespace cuactor::detail::serving
