#include <algorithm>
#include <string_view>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/onnx/graph_reader.hpp>
#include <cuactor/models/onnx/node_count.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

/// What a file that is no ONNX model is instead. Empty if that is not known.
std::string_view recognize_other_format(std::string_view file) {
  using std::string_view_literals::operator""sv;
  const std::string_view start = file.substr(0, 256);
  const auto has_at = [&](std::size_t offset, std::string_view signature) {
    return start.size() >= offset && start.substr(offset).starts_with(signature);
  };
  if (has_at(4, "\0\0\0\0{"sv)) {
    return "a safetensors file (which holds weights, but no graph)";
  }
  if (has_at(4, "ORTM")) {
    return "in ONNX Runtime's own format (load the .onnx file that it was made from)";
  }
  if (has_at(4, "TFL3")) {
    return "a TensorFlow Lite model";
  }
  if (const std::string_view kind = recognize_file(start); !kind.empty()) {
    return kind;
  }
  // Text may start with a byte order mark and with blank lines.
  const std::string_view text =
      start.substr(std::min(start.find_first_not_of("\xEF\xBB\xBF \t\r\n"), start.size()));
  if (text.starts_with('{')) {
    return "a JSON file";
  }
  if (text.find("ir_version:") != std::string_view::npos) {
    return "text that describes a model (save it in binary form with onnx.save)";
  }
  return recognize_file(text);
}

/// Every writer starts with the field ir_version.
bool starts_like_onnx(std::string_view file) {
  return file.starts_with('\x08');
}

ir::ModelFile read_model(Reading& reading, const ir::ReadLimits& limits) {
  const std::string_view file = reading.text();
  if (file.empty()) {
    reject("is empty");
  }
  if (file.size() > limits.file_bytes) {
    reject("has {} bytes, and the limit is {}: larger models keep their weights as external data",
           file.size(), limits.file_bytes);
  }
  std::optional<ModelProto> proto;
  try {
    proto = parse_model(reading);
    reading.nodes.require_room(count_inlined_nodes(*proto, limits));
    ir::ModelFile model = GraphReader(*proto, reading).read();
    model.unsupported = reading.unsupported.lines();
    return model;
  } catch (const WireError& error) {
    if (!proto && !starts_like_onnx(file)) {
      reject("is not an ONNX model");
    }
    if (!proto && error.is_cut) {
      reject("is cut off: it ends after {} bytes, in the middle of a field", file.size());
    }
    reject("is damaged at byte {}: {}", error.position - file.data(), error.what());
  }
}

}  // namespace
}  // namespace cuactor::detail::onnx

namespace cuactor::detail::ir {

Result<ModelFile> read_onnx(const SharedBytes& bytes, const std::string& name,
                            const std::optional<std::filesystem::path>& folder,
                            const ReadLimits& limits) {
  onnx::Reading reading(bytes, folder, limits);
  Result<ModelFile> model =
      guarded([&]() -> Result<ModelFile> { return onnx::read_model(reading, limits); });
  if (model) {
    model->name = name;
    return model;
  }
  // Protobuf has no signature, so another format can fail in any way.
  const std::string_view format = onnx::recognize_other_format(reading.text());
  return format.empty() ? within(name, model.error())
                        : invalid("{}: is {}, not an ONNX model", name, format);
}

}  // namespace cuactor::detail::ir
