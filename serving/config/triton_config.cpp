// A config.pbtxt of NVIDIA's Triton. Each of its fields is applied, warned of, or refused.

#include <algorithm>
#include <array>
#include <chrono>
#include <set>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/serving/config/model_config.hpp>
#include <cuactor/serving/config/text_proto.hpp>
#include <cuactor/serving/protocol/inference.pb.h>

namespace cuactor::detail::serving {
namespace {

using TritonNote = std::pair<std::string_view, std::string_view>;

/// Without these, callers would get other answers than from Triton.
constexpr std::array<TritonNote, 7> refused_triton_fields{{
    {"sequence_batching", "cuactor keeps no state between requests"},
    {"ensemble_scheduling", "cuactor does not chain models"},
    {"input.reshape", "an input has the shape that the ONNX file declares"},
    {"output.reshape", "an output has the shape that the ONNX file declares"},
    {"input.allow_ragged_batch", "cuactor pads, and does not flatten a batch"},
    {"batch_input", "cuactor adds no inputs to a batch"},
    {"batch_output", "cuactor splits outputs only along their first axis"},
}};

/// What to do in place of a field that has no effect.
constexpr std::array<TritonNote, 5> triton_field_hints{{
    {"input", "the ONNX file declares the inputs"},
    {"output", "the ONNX file declares the outputs"},
    {"instance_group", "see most_running and own_worker in cuactor.toml"},
    {"model_warmup", "see warm_up in cuactor.toml"},
    {"optimization", "see dtype in cuactor.toml"},
}};

class TritonConfigReader {
 public:
  TritonConfigReader(std::string file, std::vector<TextField> fields, StoredConfig& config)
      : file_(std::move(file)), fields_(std::move(fields)), config_(config) {}

  Result<void> apply(const inference::ModelConfig& triton, std::string_view model_name) {
    CUACTOR_TRY(check_supported(triton));
    CUACTOR_TRY(apply_batching(triton));
    CUACTOR_TRY(apply_versions(triton.version_policy()));
    if (const std::string& name = triton.default_model_filename(); !name.empty()) {
      if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos || name == "..") {
        return mistake("default_model_filename", "must be a file's name, without a folder");
      }
      config_.file_name = name;
    }
    if (!triton.name().empty() && triton.name() != model_name) {
      warn("name", "the model has the name of its folder");
    }
    warn_of_unused_fields();
    return {};
  }

 private:
  [[nodiscard]] const TextField* find(std::string_view path) const {
    const auto field = std::ranges::find(fields_, path, &TextField::path);
    return field == fields_.end() ? nullptr : &*field;
  }

  [[nodiscard]] Error mistake(std::string_view path, std::string_view what,
                              ErrorCode code = ErrorCode::invalid_argument) const {
    const TextField* field = find(path);
    return failure(code, "{}:{}: {} {}", file_, field != nullptr ? field->line : 1, path, what);
  }

  void warn(std::string_view path, std::string_view hint) {
    if (const TextField* field = find(path);
        field != nullptr && warned_.insert(field->path).second) {
      config_.warnings.push_back(fmt::format("{}:{}: {} has no effect{}{}", file_, field->line,
                                             printable_name(path), hint.empty() ? "" : ": ", hint));
    }
  }

  void warn_of_unused_fields() {
    for (const TextField& field : fields_) {
      const auto hint = std::ranges::find(triton_field_hints, field.path, &TritonNote::first);
      if (hint != triton_field_hints.end()) {
        warn(field.path, hint->second);
      } else if (!field.is_declared) {
        warn(field.path, "");
      }
    }
  }

  [[nodiscard]] Result<void> check_supported(const inference::ModelConfig& triton) const {
    for (const TextField& field : fields_) {
      const auto refused = std::ranges::find(refused_triton_fields, field.path, &TritonNote::first);
      const bool is_off = field.value == "false" || field.value == "False" || field.value == "0";
      if (refused != refused_triton_fields.end() && !is_off) {
        return failure(ErrorCode::unsupported, "{}:{}: {} is not supported: {}", file_, field.line,
                       field.path, refused->second);
      }
    }
    const auto check = [&](std::string_view path, const std::string& value,
                           std::string_view onnx) -> Result<void> {
      if (value.empty() || value == onnx || value.starts_with("cuactor")) {
        return {};
      }
      return mistake(path,
                     fmt::format(R"(is "{}", but cuactor runs only ONNX models, which have "{}")",
                                 printable_name(value), onnx),
                     ErrorCode::unsupported);
    };
    CUACTOR_TRY(check("platform", triton.platform(), "onnxruntime_onnx"));
    return check("backend", triton.backend(), "onnxruntime");
  }

  Result<void> apply_batching(const inference::ModelConfig& triton) {
    ModelOptions& options = config_.settings.options;
    BatchingOptions& batching = options.batching;
    if (triton.max_batch_size() < 0 || triton.max_batch_size() > most_configured_rows) {
      return mistake("max_batch_size", fmt::format("must be from 0 to {}", most_configured_rows));
    }
    // Zero says that the model cannot batch, and no value leaves it to the server.
    if (find("max_batch_size") != nullptr) {
      batching.max_batch = static_cast<std::size_t>(std::max(triton.max_batch_size(), 1));
    }

    const inference::ModelDynamicBatching& dynamic = triton.dynamic_batching();
    if (const std::uint64_t delay = dynamic.max_queue_delay_microseconds(); delay > 0) {
      if (std::cmp_greater(delay, most_configured_delay_ms * 1000)) {
        return mistake("dynamic_batching.max_queue_delay_microseconds",
                       fmt::format("must be at most {}", most_configured_delay_ms * 1000));
      }
      batching.max_delay = std::chrono::microseconds(delay);
    }
    if (const std::size_t size = dynamic.default_queue_policy().max_queue_size(); size > 0) {
      options.most_waiting = size;
    }

    std::set<std::size_t> buckets;
    for (const std::int32_t rows : dynamic.preferred_batch_size()) {
      if (rows < 1 || std::cmp_greater(rows, batching.max_batch)) {
        return mistake("dynamic_batching.preferred_batch_size",
                       fmt::format("has {}, but must be from 1 to {}", rows, batching.max_batch));
      }
      buckets.insert(static_cast<std::size_t>(rows));
    }
    if (!buckets.empty()) {
      // A batch is filled up to its bucket, and a lone run should not cost a preferred batch.
      for (std::size_t rows = 1, least = *buckets.begin(); rows < least; rows *= 2) {
        buckets.insert(rows);
      }
      batching.buckets.assign(buckets.begin(), buckets.end());
    }
    return {};
  }

  Result<void> apply_versions(const inference::ModelVersionPolicy& policy) {
    if (policy.has_all()) {
      config_.versions = {.newest = SIZE_MAX};
    } else if (policy.has_latest()) {
      if (policy.latest().num_versions() == 0) {
        return mistake("version_policy.latest", "needs num_versions of 1 or more");
      }
      config_.versions = {.newest = policy.latest().num_versions()};
    } else if (policy.has_specific()) {
      const auto& versions = policy.specific().versions();
      if (versions.empty()) {
        return mistake("version_policy.specific", "lists no version");
      }
      config_.versions.listed.assign(versions.begin(), versions.end());
    }
    return {};
  }

  std::string file_;
  std::vector<TextField> fields_;
  StoredConfig& config_;
  std::set<std::string> warned_;
};

}  // namespace

Result<void> apply_triton_config(std::string_view text, const std::string& file,
                                 std::string_view model_name, StoredConfig& config) {
  inference::ModelConfig triton;
  auto fields = parse_text_proto(text, file, triton);
  CUACTOR_TRY(fields);
  return TritonConfigReader(file, std::move(*fields), config).apply(triton, model_name);
}

}  // namespace cuactor::detail::serving
