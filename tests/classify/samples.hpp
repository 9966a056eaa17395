#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "files/image.hpp"
#include "files/input.hpp"
#include "files/weight_reader.hpp"
#include "models/checkpoint_files.hpp"
#include "support/catch.hpp"

namespace classify::test {

using cuactor::Checkpoint;
using cuactor::test::safetensors;
using cuactor::test::Saved;

/// The cat, or a file or folder of data/: from CUACTOR_TEST_DATA if set, or else the source tree.
std::filesystem::path sample(const std::string& name);

/// An environment variable, unless it is unset or empty.
std::string setting(const char* variable, const std::string& otherwise);

std::string contents(const std::filesystem::path& path);

/// `text` with the first `from`, which must be there, changed to `to`.
std::string replaced(std::string text, std::string_view from, std::string_view to);

/// A U8 tensor [height, width, 3].
Image stored_image(const Checkpoint& file, const std::string& tensor);

/// The largest difference between two samples, or 256 if the sizes differ.
int largest_difference(const Image& left, const Image& right);

/// Checks that `action` throws an `InputError` that starts with `name` and holds `cause`.
void check_refused(const std::function<void()>& action, const std::string& name,
                   std::string_view cause);

inline constexpr std::string_view lfs_pointer =
    "version https://git-lfs.github.com/spec/v1\noid sha256:9c6061af\nsize 102482854\n";

/// A temporary folder, empty or a copy of `original`.
class Scratch {
 public:
  explicit Scratch(const std::filesystem::path& original = {});
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Writes a file, with any folders above it, and gives its path.
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;
  /// Applies `replaced` to a file, and gives its path.
  std::filesystem::path edit(const std::string& name, std::string_view from,
                             std::string_view to) const;
  /// Sets the first element of an F16 tensor in model.safetensors.
  void set_weight(const std::string& tensor, float value) const;

 private:
  std::filesystem::path path_;
};

/// A model's weights, to save again in another form.
std::vector<Saved> tensors_in(const std::filesystem::path& folder);

/// Checks that the model is refused for this cause in this file.
void check_unreadable(const Scratch& model, const char* file, std::string_view cause);

struct Edit {
  std::string_view from;
  std::string_view to;
  std::string_view cause;
};

/// Makes each edit to a copy of a sample model, and expects a complaint about the file `blamed`.
void check_edits(const std::string& name, const char* file, const char* blamed,
                 const std::vector<Edit>& edits);

}  // namespace classify::test
