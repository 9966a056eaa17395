#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include <cuactor/base/half.hpp>

#include "files/folder.hpp"
#include "files/model.hpp"
#include "samples.hpp"

namespace classify::test {

namespace fs = std::filesystem;

fs::path sample(const std::string& name) {
  const char* folder = name == "cat.png" ? CLASSIFY_SOURCE_ROOT "/examples/classify"
                                         : CLASSIFY_SOURCE_ROOT "/tests/classify/data";
  return fs::path(setting("CUACTOR_TEST_DATA", folder)) / name;
}

std::string setting(const char* variable, const std::string& otherwise) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

std::string contents(const fs::path& path) {
  return read_file(path, std::size_t{1} << 24U);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const std::size_t start = text.find(from);
  if (start == std::string::npos) {
    throw std::logic_error("the sample has no " + std::string(from));
  }
  return text.replace(start, from.size(), to);
}

Image stored_image(const Checkpoint& file, const std::string& tensor) {
  const cuactor::StoredTensor stored = file.tensor(tensor).value();
  const auto* pixels = reinterpret_cast<const std::uint8_t*>(stored.bytes.view().data());
  return {.width = static_cast<std::size_t>(stored.shape[1]),
          .height = static_cast<std::size_t>(stored.shape[0]),
          .pixels = {pixels, pixels + stored.bytes.size()}};
}

int largest_difference(const Image& left, const Image& right) {
  if (left.width != right.width || left.height != right.height ||
      left.pixels.size() != right.pixels.size()) {
    return 256;
  }
  int largest = 0;
  for (std::size_t index = 0; index < left.pixels.size(); ++index) {
    largest = std::max(largest, std::abs(left.pixels[index] - right.pixels[index]));
  }
  return largest;
}

void check_refused(const std::function<void()>& action, const std::string& name,
                   std::string_view cause) {
  std::string message = "nothing was thrown";
  try {
    action();
  } catch (const InputError& error) {
    message = error.what();
  }
  CAPTURE(message, name, cause);
  CHECK(message.starts_with(name));
  CHECK(message.find(cause, name.size()) != std::string::npos);
}

Scratch::Scratch(const fs::path& original) {
  std::string name = fs::temp_directory_path() / "classify test XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), name);
  }
  path_ = name;
  if (!original.empty()) {
    for (const fs::directory_entry& file : fs::directory_iterator(original)) {
      write(file.path().filename(), contents(file));
    }
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const std::string& name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

fs::path Scratch::edit(const std::string& name, std::string_view from, std::string_view to) const {
  return write(name, replaced(contents(path_ / name), from, to));
}

void Scratch::set_weight(const std::string& tensor, float value) const {
  std::vector<Saved> tensors = tensors_in(path_);
  const cuactor::Half half(value);
  std::memcpy(std::ranges::find(tensors, tensor, &Saved::name)->bytes.data(), &half, sizeof(half));
  write(weights_file, safetensors(tensors));
}

std::vector<Saved> tensors_in(const fs::path& folder) {
  const Checkpoint checkpoint = Checkpoint::open(folder).value();
  std::vector<Saved> tensors;
  for (const cuactor::CheckpointEntry& entry : checkpoint.entries()) {
    tensors.push_back({entry.name, entry.stored_dtype, to_string(cuactor::Dims(entry.shape)),
                       cuactor::test::text_of(entry.bytes.view())});
  }
  return tensors;
}

void check_unreadable(const Scratch& model, const char* file, std::string_view cause) {
  check_refused([&] { Model::read(model.path()); }, model.path() / file, cause);
}

void check_edits(const std::string& name, const char* file, const char* blamed,
                 const std::vector<Edit>& edits) {
  for (const auto& [from, to, cause] : edits) {
    const Scratch model(sample(name));
    model.edit(file, from, to);
    check_unreadable(model, blamed, cause);
  }
}

}  // namespace classify::test
