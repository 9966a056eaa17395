#include <chrono>
#include <cstddef>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/serving/config/model_config.hpp>

#include "serving/config/stored_models.hpp"

namespace cuactor::test::settings_files_tests {
namespace {

using namespace std::chrono_literals;
using std::string_literals::operator""s;
using Cases = std::vector<std::pair<std::string, std::string>>;

constexpr const char* full_toml = R"(format = 1
dtype = "bf16"
versions = [3, 1]
priority = "high"
memory_limit = "1.5 GiB"
own_worker = true
most_waiting = 7
most_running = 2
segment_cache_size = 9
graph_cache_size = 0
[batching]
max_batch = 64
max_delay_ms = 0.5
buckets = [4, 64]
max_tokens = 4096
most_retries = 0
assume_independent_rows = true
[batching.padding.length]
lengths = [8, 24]
values = { ids = 1, "a.b" = -0.5 }
[[warm_up]]
x = [1, 3]
[[warm_up]]
x = []
)";

constexpr const char* full_triton = R"(# A comment { with a bracket
name: "m"
platform: "onnxruntime_onnx"
max_batch_size: 16
input [ { name: "x" data_type: TYPE_FP32 format: FORMAT_NCHW dims: [ -1, 3 ] },
        { name: "y", dims: 1; allow_ragged_batch: false } ]
instance_group [ { count: 2 gpus: [ 0 ] secondary_devices [ { device_id: -1 } ] } ]
parameters { key: "a" "b" value: { string_value: "}" } }
parameters: < key: "c" >
model_warmup: []
dynamic_batching {
  preferred_batch_size: [ 6, 12 ]
  max_queue_delay_microseconds: 100
  preserve_ordering: true
  default_queue_policy { max_queue_size: 5 }
}
version_policy: { latest { num_versions: 2 } }
)";

TEST_CASE("Each key of cuactor.toml sets its option") {
  const StoredModel model = stored_with("cuactor.toml", full_toml);
  REQUIRE(served_versions(model) == "1 3");
  const ModelSettings& settings = model.served[0].settings;
  CHECK(settings.priority == Priority::high);
  CHECK(settings.memory_limit == std::size_t{3} << 29U);
  CHECK(settings.own_worker);
  CHECK(settings.warm_up.at(0).at(0).shape == Dims{1, 3});
  CHECK(settings.warm_up.at(1).at(0).name == "x");
  const ModelOptions& options = settings.options;
  CHECK(options.dtype == DType::bf16);
  const BatchingOptions& batching = options.batching;
  CHECK(std::vector{options.most_waiting, options.most_running, options.segment_cache_size,
                    options.graph_cache_size, batching.max_batch, batching.max_tokens,
                    batching.most_retries} == std::vector<std::size_t>{7, 2, 9, 0, 64, 4096, 0});
  CHECK(batching.max_delay == 500us);
  CHECK(batching.buckets == std::vector<std::size_t>{4, 64});
  CHECK(batching.assume_independent_rows);
  const AxisPadding& padding = batching.padding.at(0);
  CHECK(padding.axis == "length");
  CHECK(padding.lengths == std::vector<std::int64_t>{8, 24});
  CHECK(padding.values.at("ids") == 1);
  CHECK(padding.values.at("a.b") == -0.5);
  CHECK(served_versions(stored_with("cuactor.toml", "versions = 'all'")) == "1 2 3");
  CHECK(served_versions(stored_with("cuactor.toml", "memory_limit = '2\xc2\xa0GiB'")) == "3");
}

TEST_CASE("A mistake in cuactor.toml names the file, the line and what would do") {
  std::string deep = "a";
  for (int level = 0; level < 20'000; ++level) {
    deep += ".a";
  }
  for (const auto& [text, words] : Cases{
           {"\ndtyp = 'f16'", "cuactor.toml:2: there is no setting dtyp. Those that can stand"},
           {"[batching]\ndtype = 'f16'", "there are max_batch, max_delay_ms, buckets"},
           {"[batching.padding.n]\nlength = [1]", "batching.padding.n.length. Those"},
           {"format = 2\nnew_key = 1", ":1: format is 2, but must be at most 1"},
           {"dtype = 'fp16'", R"(one of "f32", "f16", "bf16")"},
           {"own_worker = 'yes'", R"(is the text "yes", but must be true or false)"},
           {"memory_limit = '2 gigs'", "1.5 GiB"},
           {"memory_limit = 'inf B'", "1.5 GiB"},
           {"memory_limit = -1", "from 0 on"},
           {"versions = []", "is an empty list"},
           {"versions = [4]", "version 4, but it has only 1, 2, 3"},
           {"batching = 3", "must be a table"},
           {"batching.max_batch = 1.5", "a whole number from 1 to 65536"},
           {"batching.max_delay_ms = nan", "from 0 to 60000"},
           {"batching.buckets = [64]", "buckets[0] is 64, but must be a whole number from 1 to 32"},
           {"batching.buckets = [4, 2]", "ascending"},
           {"[warm_up]\nx = [1, 1, 1, 1, 1, 1, 1, 1, 1]", "at most 8 axes"},
           {"dtype = f16", ":1: this is not TOML"},
           {"[=]", "this is not TOML"},
           {deep + " = 1", "dots"},
           {"\xff\xfe#\0"s, "save it as UTF-8"},
           {std::string(70'000, '\n'), "at most 64 KiB"}}) {
    check_refused(stored_with("cuactor.toml", text), words);
  }
}

TEST_CASE("Settings may have a byte order mark and Windows' line ends") {
  const std::string start = "\xef\xbb\xbf# Saved by Notepad\r\n";
  CHECK(served_versions(stored_with("cuactor.toml", start + "versions = [2]\r\n")) == "2");
  CHECK(served_versions(stored_with("config.pbtxt", start + "version_policy { all {} }\r\n")) ==
        "1 2 3");
}

TEST_CASE("What maps of a config.pbtxt applies, and each other field gives one warning") {
  const StoredModel model = stored_with("config.pbtxt", full_triton);
  REQUIRE(served_versions(model) == "2 3");
  const ModelOptions& options = model.served[0].settings.options;
  CHECK(options.batching.max_batch == 16);
  CHECK(options.batching.max_delay == 100us);
  CHECK(options.batching.buckets == std::vector<std::size_t>{1, 2, 4, 6, 12});
  CHECK(options.most_waiting == 5);
  std::string named;
  for (const std::string& warning : model.warnings) {
    const std::size_t start = warning.find("pbtxt:") + 6;
    named += warning.substr(start, warning.find(" has no effect") - start) + "; ";
  }
  CHECK(named ==
        "5: input; 5: input.format; 6: input.allow_ragged_batch; 7: instance_group; 8: parameters; "
        "10: model_warmup; 14: dynamic_batching.preserve_ordering; ");
}

TEST_CASE("A config.pbtxt is refused if it is wrong, or if ignoring it would change answers") {
  for (const auto& [text, words] :
       Cases{{"\nsequence_batching { control_input [ { name: 'a' } ] }",
              "config.pbtxt:2: sequence_batching is not supported"},
             {"platform: 'ensemble' ensemble_scheduling { }", "ensemble_scheduling"},
             {"output [ { name: 'y' reshape: { shape: [ ] } } ]", "output.reshape"},
             {"input { allow_ragged_batch: true }", "allow_ragged_batch"},
             {"backend: 'python'", "only ONNX models"},
             {"default_model_filename: '../../x.onnx'", "without a folder"},
             {"max_batch_size: -1", "from 0 to"},
             {"other: 1\n\nmax_batch_size: many", "config.pbtxt:3: "},
             {"max_batch_size: 4 dynamic_batching { preferred_batch_size: 8 }", "from 1 to 4"},
             {"version_policy { specific { versions: 5 } }", "version 5"},
             {"instance_group [ {\nmax_batch_size: 0", ":1: a value is missing"},
             {"{\"max_batch_size\": 8}", "config.pbtxt:1: "},
             {"other " + std::string(60'000, '{'), "not closed"}}) {
    check_refused(stored_with("config.pbtxt", text), words);
  }
}

TEST_CASE("cuactor.toml wins over config.pbtxt, and that over the defaults") {
  const ModelTree tree;
  tree.add("m/1/other.onnx");
  tree.add("m/config.pbtxt",
           "default_model_filename: 'other.onnx' max_batch_size: 8 dynamic_batching {"
           " preferred_batch_size: 8 default_queue_policy { max_queue_size: 5 } }");
  tree.add("m/cuactor.toml", "batching.max_batch = 3");
  ModelFolders folders = tree.folders();
  folders.defaults.options.dtype = DType::f16;
  folders.defaults.options.most_waiting = 99;
  const ModelSource source = folders.find("m")->served.at(0);
  CHECK(source.file == tree / "m/1/other.onnx");
  CHECK(source.settings.options.dtype == DType::f16);
  CHECK(source.settings.options.most_waiting == 5);
  CHECK(source.settings.options.batching.max_batch == 3);
  CHECK(source.settings.options.batching.buckets == std::vector<std::size_t>{1, 2});
}

TEST_CASE("Damaged settings are read, or refused with their file's name") {
  std::mt19937 random(Catch::getSeed());
  const std::string symbols = "[]{}<>=:;,.-+\"'#\\\n\r e0_T\xff";
  for (int round = 0; round < 2000; ++round) {
    const bool is_toml = round % 2 == 0;
    std::string text = is_toml ? full_toml : full_triton;
    for (int edit = 0; edit <= round % 3; ++edit) {
      const std::size_t place = random() % text.size();
      const std::size_t removed = random() % 4;
      text.replace(place, removed, 1, symbols[random() % symbols.size()]);
    }
    detail::serving::StoredConfig config;
    const Result<void> read = is_toml ? apply_toml_settings(text, "file", config)
                                      : apply_triton_config(text, "file", "m", config);
    CAPTURE(text);
    REQUIRE((read || read.error().message.starts_with("file:")));
  }
}

}  // namespace
}  // namespace cuactor::test::settings_files_tests
