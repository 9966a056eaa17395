#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/repository/run_errors.hpp>

namespace cuactor::detail::serving {

Error named_by_label(Error error, const std::string& label, const std::filesystem::path& file) {
  if (const std::string path = file.string() + ": "; error.message.starts_with(path)) {
    error.message.erase(0, path.size());
  }
  error = within(label, std::move(error));
  if (file.has_parent_path()) {
    const std::string folder = ": " + (file.parent_path() / "").string();
    for (std::size_t at = error.message.find(folder); at != std::string::npos;
         at = error.message.find(folder, at + 1)) {
      error.message.replace(at, folder.size(), ": ");
    }
  }
  return error;
}

}  // namespace cuactor::detail::serving
