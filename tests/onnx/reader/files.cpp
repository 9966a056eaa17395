// Files that are no whole ONNX model, and weights in files beside the model.

#include <filesystem>
#include <utility>

#include "onnx/reader/reading.hpp"
#include "support/folder.hpp"

namespace cuactor::test::reader_files_tests {

namespace fs = std::filesystem;
using namespace reading;
using namespace std::string_literals;
using Reals = std::vector<double>;

constexpr const char* lfs_pointer =
    "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n";

Result<ModelFile> read_path(const fs::path& path, const ReadLimits& limits = {}) {
  return read_onnx(SharedBytes::map(path).value(), path.string(), path.parent_path(), limits);
}

/// Adds two f32 that lie elsewhere.
void add_external(ModelWriter& model, const std::string& name, const std::string& fields) {
  model.append(bytes_field(GraphField::initializer, tensor_header(name, DType::f32, {2}) + fields));
}

TEST_CASE("a file of another format is called by its name", "[reader]") {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"", "m.onnx: is empty"},
      {lfs_pointer, "m.onnx: is a Git LFS pointer"},
      {"\x08\x01\0\0\0\0\0\0{\"w\":{"s, "is a safetensors file"},
      {"PK\3\4 and so on", "is a ZIP archive (such as a PyTorch checkpoint), not an ONNX model"},
      {"\x80\x02\x8A\x0A", "is a pickle"},
      {"GGUF\3", "is a GGUF model"},
      {"\n\n<!DOCTYPE html>", "is a web page"},
      {"\xEF\xBB\xBF{\"ir_version\": 8}", "is a JSON file"},
      {"ir_version: 8\ngraph {", "is text that describes a model"},
      {"<\n   ir_version: 8,\n", "is text that describes a model"},
      {"\x14\0\0\0ORTM\0"s, "is in ONNX Runtime's own format"},
      {"\x1c\0\0\0TFL3\0"s, "is a TensorFlow Lite model"},
      {"Entry not found", "m.onnx: is not an ONNX model"},
      {std::string(100, '\0'), "m.onnx: is not an ONNX model"},
      {"\x08\x01", "it holds no graph"},
  };
  for (const auto& [file, cause] : rows) {
    check_error(read_encoded(file), ErrorCode::invalid_argument, cause);
  }
  const Folder folder;
  check_error(SharedBytes::map(folder.path()), ErrorCode::invalid_argument, "is a folder");
}

TEST_CASE("a model that is cut off anywhere says so", "[reader]") {
  ModelWriter model;
  model.input("x", DType::f32, {2});
  model.initializer("w", HostArray({64}, std::vector<float>(64)));
  model.output(model.apply("Add", {"x", "w"}), DType::f32);
  const std::string file = model.encoded();
  for (std::size_t size = 1; size < file.size(); ++size) {
    check_error(read_encoded(file.substr(0, size)), ErrorCode::invalid_argument,
                "m.onnx: is cut off");
  }
}

TEST_CASE("damage inside a model is reported with its place", "[reader]") {
  ModelWriter model;
  const auto [fields, cause] = GENERATE(table<std::string, std::string>(
      {{"\x0A\x7F", "a field reaches past the end of its message"},
       {"\x0B", "these bytes are no protobuf field"},
       {"\x08\x01", "a field has another type than ONNX gives it"}}));
  const std::size_t place = 4 + model.message().size();
  model.append(fields);
  check_rejected(model, "is damaged at byte " + std::to_string(place) + ": " + cause);
}

TEST_CASE("unknown fields are skipped, and two models in one file are rejected", "[reader]") {
  ModelWriter model;
  const std::string unknown = integer_field(100, 1) + real_field(101, 1) + bytes_field(102, "\xFF");
  model.append(unknown);
  model.node("Op", {}, {}, {}, {.fields = unknown});
  CHECK(read_encoded(model.encoded() + unknown).value().graph.nodes.size() == 1);
  check_error(read_encoded(model.encoded() + model.encoded()), ErrorCode::invalid_argument,
              "a field that must be single is repeated");
  model.node("", {}, {"y"});
  check_rejected(model, "the node 'y' names no operator");
}

TEST_CASE("only a file from before opsets may import none", "[reader]") {
  GraphWriter graph;
  graph.node("Op", {}, {});
  const auto of_version = [&](std::int64_t version) {
    return read_encoded(integer_field(ModelField::ir_version, version) +
                        bytes_field(ModelField::graph, graph.message()));
  };
  CHECK(of_version(2).value().graph.nodes.at(0).opset == 1);
  check_error(of_version(3), ErrorCode::invalid_argument, "it imports no opset");
}

TEST_CASE("external data is found by location, offset and length, in one mapping", "[reader]") {
  const Folder folder;
  const fs::path root = folder.path();
  fs::create_directory(root / "sub");
  write(root / "sub/w.data", raw_bytes<float>({1, 2, 3, 4, 5}));
  ModelWriter writer;
  add_external(writer, "a", external_fields("sub/w.data"));
  add_external(writer, "b", external_fields("./sub/w.data", "12", "8"));
  add_external(writer, "c", external_fields("sub/w.data", "4", "0"));
  const ModelFile model = read_path(writer.save(root / "m.onnx"), {.external_files = 1}).value();
  fs::remove(root / "sub/w.data");
  CHECK(reals_of(initializer_named(model, "a")) == Reals{1, 2});
  CHECK(reals_of(initializer_named(model, "b")) == Reals{4, 5});
  CHECK(reals_of(initializer_named(model, "c")) == Reals{2, 3});
  CHECK(initializer_named(model, "b").bytes.view().data() ==
        initializer_named(model, "a").bytes.view().data() + 12);
  check_rejected(
      writer,
      "the tensor a: its data is in the file sub/w.data, so the model must be loaded by path");
}

TEST_CASE("external data is found through the links of a hub's cache", "[reader]") {
  const Folder folder;
  const fs::path root = folder.path();
  fs::create_directories(root / "blobs");
  fs::create_directories(root / "snapshots/1");
  ModelWriter writer;
  add_external(writer, "w", external_fields("m.onnx_data"));
  writer.save(root / "blobs/aa");
  write(root / "blobs/bb", raw_bytes<float>({1, 2}));
  fs::create_symlink("../../blobs/aa", root / "snapshots/1/m.onnx");
  fs::create_symlink("../../blobs/bb", root / "snapshots/1/m.onnx_data");
  CHECK(reals_of(initializer_named(read_path(root / "snapshots/1/m.onnx").value(), "w")) ==
        Reals{1, 2});
}

TEST_CASE("external data is found in the shared store of the model's cache", "[reader]") {
  const Folder folder;
  const fs::path root = folder.path();
  for (const char* name : {"hub/blobs/aa", "hub/blobs/bb", "hub/model", "elsewhere"}) {
    fs::create_directories(root / name);
  }
  ModelWriter writer;
  add_external(writer, "w", external_fields("data"));
  writer.save(root / "hub/blobs/aa/aa1");
  write(root / "hub/blobs/bb/bb1", raw_bytes<float>({1, 2}));
  for (const char* name : {"hub/model", "elsewhere"}) {
    fs::create_symlink(root / "hub/blobs/aa/aa1", root / name / "m.onnx");
    fs::create_symlink(root / "hub/blobs/bb/bb1", root / name / "data");
  }
  check_error(read_path(root / "hub/model/m.onnx"), ErrorCode::invalid_argument, "a link leads");
  write(root / "hub/blobs/.huggingface-shared-blobs", "1\n");
  CHECK(reals_of(initializer_named(read_path(root / "hub/model/m.onnx").value(), "w")) ==
        Reals{1, 2});
  check_error(read_path(root / "elsewhere/m.onnx"), ErrorCode::invalid_argument, "a link leads");
}

TEST_CASE("a link to external data may lead anywhere in the model's folder, and not out of it",
          "[reader]") {
  const Folder folder;
  const fs::path root = folder.path();
  fs::create_directories(root / "model/sub");
  fs::create_directories(root / "model2");
  write(root / "model/sub/w", raw_bytes<float>({1, 2}));
  write(root / "model2/w", raw_bytes<float>({3, 4}));
  fs::create_symlink("model", root / "alias");
  fs::create_symlink("sub/w", root / "model/inward");
  fs::create_symlink("../model2/w", root / "model/outward");
  fs::create_symlink("outward", root / "model/chain");
  fs::create_symlink("../model2", root / "model/other");
  const auto read_with = [&](const std::string& location) {
    ModelWriter model;
    add_external(model, "w", external_fields(location));
    return read_path(model.save(root / "alias/m.onnx"));
  };
  CHECK(reals_of(initializer_named(read_with("inward").value(), "w")) == Reals{1, 2});
  for (const std::string location : {"outward", "chain", "other/w"}) {
    check_error(read_with(location), ErrorCode::invalid_argument,
                "its data is in " + location + ", where a link leads outside the model's folder");
  }
}

TEST_CASE("external data that is elsewhere, missing or of another size is rejected", "[reader]") {
  const Folder folder;
  const fs::path root = fs::path(folder.path()) / "model";
  fs::create_directories(root / "sub");
  const std::string data = raw_bytes<float>({1, 2, 3});
  write(root / "w", data);
  write(root / "second", data);
  write(root / "../outside", data);
  write(root / "pointer", lfs_pointer);
  const std::vector<std::pair<std::string, std::string>> rows{
      {external_fields("../outside"),
       "the tensor b: its data is in ../outside, which is outside the model's folder"},
      {external_fields("sub/../../outside"), "outside the model's folder"},
      {external_fields(folder.path() + "/outside"), "outside the model's folder"},
      {external_fields("w\0x"s), "no plain file name"},
      {external_fields(""), "has no location"},
      {external_fields("absent"), "absent: No such file"},
      {external_fields("sub"), "sub: is a folder"},
      {external_fields("pointer"), "pointer: is a Git LFS pointer"},
      {external_fields("w", "8"),
       "w: is cut off: it has 12 bytes, and the tensor needs 8 at offset 8"},
      {external_fields("w", "18446744073709551615", "8"), "is cut off"},
      {external_fields("w", "18446744073709551616"), "but must be a number of bytes"},
      {external_fields("w", "-4"), "its offset is '-4'"},
      {external_fields("w", "0", "8 "), "its length is '8 '"},
      {external_fields("w", "0", "12"), "there are 12 bytes, but f32 of shape [2] needs 8"},
      {external_fields("w") + bytes_field(TensorField::raw_data, "12345678"),
       "in more than one place"},
  };
  const auto read_with = [&](const std::string& fields, const ReadLimits& limits) {
    ModelWriter model;
    add_external(model, "a", external_fields("w"));
    add_external(model, "b", fields);
    return read_path(model.save(root / "m.onnx"), limits);
  };
  for (const auto& [fields, cause] : rows) {
    check_error(read_with(fields, {}), ErrorCode::invalid_argument, cause);
  }
  check_error(read_with(external_fields("second"), {.external_files = 1}),
              ErrorCode::invalid_argument, "in more than 1 files");
}

}  // namespace cuactor::test::reader_files_tests
