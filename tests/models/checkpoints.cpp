#include <algorithm>
#include <chrono>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <sys/stat.h>

#include <cuactor/models.hpp>

#include "models/checkpoint_files.hpp"
#include "support/fixture.hpp"
#include "support/growth.hpp"

namespace cuactor::test::checkpoints_tests {
namespace {

namespace fs = std::filesystem;
using std::string_literals::operator""s;

constexpr const char* index_name = "model.safetensors.index.json";
constexpr const char* lfs_pointer =
    "version https://git-lfs.github.com/spec/v1\noid sha256:9c6061af\nsize 102482854\n";
constexpr const char* three_tensors =
    R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},)"
    R"("b":{"dtype":"F16","shape":[2],"data_offsets":[4,8]},)"
    R"("c":{"dtype":"BF16","shape":[1,2],"data_offsets":[8,12]}})";
constexpr const char* twelve_bytes = "aaaabbbbcccc";

/// The message must start with `blamed`, or else with the path.
void check_refused(const std::string& path, std::string_view cause,
                   const std::string& blamed = "") {
  const Result<Checkpoint> opened = Checkpoint::open(path);
  check_error(opened, ErrorCode::invalid_argument, cause);
  CHECK(opened.error().message.starts_with(blamed.empty() ? path : blamed));
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string bytes_in(const Checkpoint& checkpoint, std::string_view name) {
  return text_of(checkpoint.tensor(name).value().bytes.view());
}

/// Gives the index's path.
std::string save_shards(const Folder& folder, const std::string& weight_map) {
  save(folder, "one", safetensors({{"a", "U8", "[1]", "a"}, {"unlisted", "U8", "[1]", "u"}}));
  save(folder, "sub/two", safetensors({{"c", "U8", "[1]", "c"}, {"b", "U8", "[1]", "b"}}));
  return save(folder, index_name,
              "{\n\"metadata\": {\"total_size\": 3},\n\"weight_map\": " + weight_map + "\n}\n");
}

TEST_CASE("A checkpoint lists tensors of every dtype, unaligned, empty and of rank 0") {
  const std::vector<std::pair<const char*, DType>> dtypes{
      {"BOOL", DType::boolean}, {"F64", DType::f64}, {"F32", DType::f32}, {"F16", DType::f16},
      {"BF16", DType::bf16},    {"I8", DType::i8},   {"U8", DType::u8},   {"I32", DType::i32},
      {"U32", DType::u32},      {"I64", DType::i64}};
  std::vector<Saved> saved{{"empty", "F32", "[3,0]", ""}, {"scalar", "F16", "[]", "xy"}};
  for (const auto& [name, dtype] : dtypes) {
    saved.push_back({name, name, "[1,3]", std::string(3 * size_of(dtype), name[1])});
  }
  const Folder folder;
  const std::string path = save(folder, "model.safetensors", safetensors(saved));
  const Checkpoint checkpoint =
      Checkpoint::open(GENERATE(true, false) ? path : folder.path()).value();
  CHECK(checkpoint.file() == path);
  CHECK(checkpoint.metadata().at("format") == "pt");
  REQUIRE(checkpoint.entries().size() == saved.size());
  CHECK(checkpoint.entries().front().name == "BF16");
  for (const Saved& tensor : saved) {
    CHECK(bytes_in(checkpoint, tensor.name) == tensor.bytes);
  }
  for (const auto& [name, dtype] : dtypes) {
    CHECK(checkpoint.tensor(name, {1, 3}).value().dtype == dtype);
  }
  CHECK(checkpoint.tensor("empty").value().shape == Dims{3, 0});
  CHECK(checkpoint.tensor("scalar").value().shape.empty());
  CHECK(checkpoint.find("absent") == nullptr);
  check_error(checkpoint.tensor("absent"), ErrorCode::invalid_argument,
              path + ": has no tensor absent");
  check_error(checkpoint.tensor("I8", {3}), ErrorCode::invalid_argument,
              path + ": I8 has shape [1, 3], but the model needs [3]");
  CHECK(Checkpoint::open(save(folder, "none", safetensors("{}  ", ""))).value().entries().empty());
}

TEST_CASE("A tensor that cuactor cannot hold is an error only when it is asked for") {
  const Folder folder;
  const std::string path = save(folder, "odd",
                                safetensors({{"small", "F8_E4M3", "[2]", "xy"},
                                             {"future", "F33", "[4]", "z"},
                                             {"deep", "U8", "[1,1,1,1,1,1,1,1,1]", "d"},
                                             {"plain", "U8", "[1]", "p"}}));
  const Checkpoint checkpoint = Checkpoint::open(path).value();
  CHECK(bytes_in(checkpoint, "plain") == "p");
  check_error(checkpoint.tensor("small"), ErrorCode::unsupported, path + ": small is F8_E4M3");
  check_error(checkpoint.tensor("future"), ErrorCode::unsupported, "future is F33");
  check_error(checkpoint.tensor("deep"), ErrorCode::unsupported, "deep has 9 axes");
  CHECK(!checkpoint.find("small")->dtype);
  CHECK(text_of(checkpoint.find("small")->bytes.view()) == "xy");
}

TEST_CASE("A safetensors header that does not fit its data is refused") {
  struct Edit {
    std::string_view from;
    std::string_view to;
    std::string_view cause;
  };
  const std::vector<Edit> edits{
      {"[0,4]", "[0,8]", "a.data_offsets[1] is 8, but must be 4 for F32 of shape [1]"},
      {"[0,4]", "[4,0]", "a.data_offsets[1] is 0"},
      {"[0,4]", "[-4,0]", "a.data_offsets[0] is -4"},
      {"[0,4]", "[18446744073709551612,0]", "a.data_offsets[0] is 18446744073709551612"},
      {"[0,4]", "[0]", "a begin and an end"},
      {"[4,8]", "[2,6]", "b overlaps another tensor"},
      {"[8,12]", "[800,804]", "c follows a gap"},
      {"[1]", "[-1]", "a.shape[0] is -1"},
      {"[1]", "[1.5]", "a.shape[0] is 1.5"},
      {"[1]", R"(["1"])", R"(a.shape[0] is "1")"},
      {"[1]", "[1e999]", "is not valid JSON"},
      {"[1]", "[4294967296,4294967296]", "overflows"},
      {"[1]", "1", "a.shape is 1, but must be an array"},
      {"F32", "I16", "a.data_offsets[1] is 4, but must be 2 for I16"},
      {R"(F32","shape":[1],"data_offsets":[0,4])", R"(F4","shape":[1],"data_offsets":[4,0])",
       "a.data_offsets[1] is 0, but must be at least 4"},
      {R"("F32")", "32", "a.dtype is 32, but must be a string"},
      {"dtype", "type", "a.dtype is missing"},
      {"shape", "size", "a.shape is missing"},
      {R"("b")", R"("a")", "lists the tensor a twice"},
      {"{", R"({"x":[],)", "x is an array of size 0, but must be an object"},
      {"{", R"({"__metadata__":{"step":1},)", "__metadata__.step is 1, but must be a string"},
      {"{", R"({"__metadata__":1,)", "__metadata__ is 1, but must be an object"},
      {"{", R"({"\u001b[2J\n\u0000":0,)", R"(\x1b[2J\x0a\x00 is 0)"},
      {R"("a")", "\"\xFF\"", "is not valid JSON"},
      {"}}", "}", "is not valid JSON"},
  };
  const Folder folder;
  for (const auto& [from, to, cause] : edits) {
    check_refused(save(folder, "bad", safetensors(replaced(three_tensors, from, to), twelve_bytes)),
                  cause);
  }
}

TEST_CASE("A safetensors file that is cut off at any byte, or too long, is refused") {
  const Folder folder;
  const std::string whole = safetensors(three_tensors, twelve_bytes);
  for (std::size_t size = 1; size < whole.size(); ++size) {
    check_refused(save(folder, "cut", whole.substr(0, size)), "is cut off");
  }
  check_refused(save(folder, "long", whole + '!'), "is damaged");
}

TEST_CASE("A file of another kind is called what it is") {
  const Folder folder;
  for (const char* name : {"model.safetensors", index_name}) {
    const auto check = [&](const std::string& bytes, std::string_view cause) {
      check_refused(save(folder, name, bytes), cause);
    };
    check("", "is empty");
    check(lfs_pointer, "is a Git LFS pointer");
    check("PK\3\4archive/data.pkl", "is a ZIP archive (such as a PyTorch checkpoint)");
    check("\x80\x02\x8A\x0Al\xFC\x9C\x46\xF9 j", "is a pickle");
    check("GGUF\3\0\0\0{\1\0\0\0\0\0\0"s, "is a GGUF model");
    check("<!DOCTYPE html>", "is a web page");
  }
  check_refused(save(folder, "config.json", "{}"), "is not an index of shards");
  check_refused(folder.path() + "/absent", "No such file");
  const std::string pipe = folder.path() + "/pipe";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  check_refused(pipe, "is not a regular file");
  check_refused("", "the path is empty");
}

TEST_CASE("A header or an index past a limit is refused with that limit") {
  const Folder folder;
  const std::string deep = R"({"a":)" + std::string(100'000, '[');
  check_refused(save(folder, "deep", safetensors(deep, "")), "nested more than 32 deep");
  check_refused(save(folder, "deep.json", deep), "nested more than 32 deep");

  const std::string huge = save(folder, "huge", bytes_of<std::uint64_t>({100'000'001}) + '{');
  const std::string huge_index = save(folder, "huge.json", "{");
  for (const std::string& path : {huge, huge_index}) {
    fs::resize_file(path, std::size_t{1} << 30U);
    check_refused(path, "the limit is 100000000");
  }

  const std::string long_name = R"({")" + std::string(100'000, 'n') + R"(":0})";
  const Result<Checkpoint> named =
      Checkpoint::open(save(folder, "name", safetensors(long_name, "")));
  CHECK(named.error().message.size() < folder.path().size() + 200);
}

TEST_CASE("A header with too many values is refused before it takes all memory") {
  std::string header = R"({"a":[)";
  for (int value = 0; value < 4'000'000; ++value) {
    header += "0,";
  }
  const Folder folder;
  check_refused(save(folder, "wide", safetensors(header + "0]}", "")), "more than 4000000 values");
}

TEST_CASE("A folder without safetensors says what it has in their place") {
  const Folder folder;
  check_refused(folder.path(), "/model.safetensors: No such file, and no "s + index_name);
  save(folder, "model.gguf", "x");
  check_refused(folder.path(), "has model.gguf, but GGUF is not read");
  save(folder, "pytorch_model.bin", "x");
  check_refused(folder.path(), "has pytorch_model.bin, a pickle");
  save(folder, "adapter.safetensors", "x");
  check_refused(folder.path(), "such as adapter.safetensors, give its own path");
}

TEST_CASE("Shards are read through their index, also after a Windows editor") {
  const Folder folder;
  const std::string places = R"({"c": "sub/two", "a": "one", "b": "./sub/two"})";
  const std::string index = save_shards(folder, places);
  if (GENERATE(false, true)) {
    save(folder, index_name,
         "\xEF\xBB\xBF{\r\n\"metadata\": {\"total_size\": 3},\r\n\"weight_map\": " + places +
             "}\r\n");
  }
  for (const std::string& path : {index, folder.path()}) {
    const Checkpoint checkpoint = Checkpoint::open(path).value();
    CHECK(checkpoint.file() == index);
    REQUIRE(checkpoint.entries().size() == 3);
    for (const CheckpointEntry& entry : checkpoint.entries()) {
      CHECK(bytes_in(checkpoint, entry.name) == entry.name);
    }
    CHECK(checkpoint.find("b")->bytes.file() == folder.path() + "/sub/two");
    CHECK(checkpoint.metadata().at("total_size") == "3");
    CHECK(checkpoint.metadata().at("format") == "pt");
  }
  const std::string single = save(folder, "model.safetensors", safetensors("{}", ""));
  CHECK(Checkpoint::open(folder.path()).value().file() == single);
}

TEST_CASE("An index and shards that are links to elsewhere are read, as in the hub's cache") {
  const Folder folder;
  save(folder, "blobs/1", R"({"weight_map": {"a": "shard"}})");
  const std::string blob = save(folder, "blobs/2", safetensors({{"a", "U8", "[1]", "a"}}));
  const fs::path snapshot = folder.path() + "/snapshots/abc";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/1", snapshot / index_name);
  fs::create_symlink("../../blobs/2", snapshot / "shard");
  CHECK(bytes_in(Checkpoint::open(snapshot).value(), "a") == "a");
  fs::remove(blob);
  check_refused(snapshot, "/shard: No such file");
}

TEST_CASE("An index that does not fit its shards is refused") {
  const Folder folder;
  save(folder, "pointer", lfs_pointer);
  const auto check = [&](const std::string& weight_map, const std::string& cause) {
    check_refused(folder.path(), cause, save_shards(folder, weight_map));
  };
  check(R"({"a": "three"})", "a shard cannot be read: " + folder.path() + "/three: No such file");
  check(R"({"a": "pointer"})", "/pointer: is a Git LFS pointer");
  check(R"({"a": "sub"})", "/sub: is a folder");
  check(R"({"b": "one"})", "says that b is in one, which has no such tensor");
  check(R"({"a": "one", "a": "one"})", "lists the tensor a twice");
  check(R"({"a": 1})", "weight_map.a is 1");
  check("[]", "weight_map is an array of size 0");
  check("{", "is not valid JSON");
  const std::string back_in = "../" + fs::path(folder.path()).filename().string() + "/one";
  for (const std::string& shard :
       {back_in, folder.path() + "/one", "sub/../one"s, ""s, R"(one\u0000)"s, R"(\u001b)"s}) {
    check(R"({"a": ")" + shard + "\"}", "must be the name of a file inside the index's folder");
  }
}

TEST_CASE("Opening a checkpoint takes time in proportion to its tensors") {
  const Folder folder;
  check_linear(250, [&](std::int64_t count) {
    const std::vector<Saved> tensors = numbered_tensors(static_cast<std::int32_t>(count));
    std::string index = R"({"weight_map": {)";
    for (const Saved& tensor : tensors) {
      index += '"' + tensor.name + R"(": "shard",)";
    }
    index.back() = '}';
    save(folder, "shard", safetensors(tensors));
    const Checkpoint checkpoint = Checkpoint::open(save(folder, index_name, index + '}')).value();
    CHECK(std::ranges::all_of(tensors, [&](const Saved& tensor) {
      return bytes_in(checkpoint, tensor.name) == tensor.bytes;
    }));
  });
}

TEST_CASE("Shared bytes stay within their range, and notice a file that was changed in place") {
  const Folder folder;
  const std::string path = save(folder, "file", "abcdef");
  const SharedBytes middle = SharedBytes::map(path).value().slice(2, 3).value();
  std::vector<std::byte> piece(2);
  CHECK(middle.read(1, piece));
  CHECK(text_of(piece) == "de");
  check_error(middle.read(2, piece), ErrorCode::invalid_argument, "2 bytes at offset 2 reach past");
  check_error(middle.slice(1, SIZE_MAX), ErrorCode::invalid_argument, path);
  CHECK(SharedBytes().read(0, {}));
  CHECK(text_of(SharedBytes(piece).slice(1, 1).value().view()) == "e");

  fs::last_write_time(path, fs::last_write_time(path) + std::chrono::seconds(1));
  check_error(middle.read(0, piece), ErrorCode::invalid_argument, path + ": was changed in place");
  fs::resize_file(path, 1);
  check_error(middle.read(0, piece), ErrorCode::invalid_argument, path + ": was cut off");
}

}  // namespace
}  // namespace cuactor::test::checkpoints_tests
