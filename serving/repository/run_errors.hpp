#pragma once

#include <filesystem>
#include <string>

#include <cuactor/base/error.hpp>

namespace cuactor::detail::serving {

/// A `Model`'s errors begin with its file's path, but a repository's callers know it by name and
/// version, and may be on other machines. So this puts `label` in the path's place, and leaves the
/// folder out where the message names one of the model's files further on. `file` may be empty.
Error named_by_label(Error error, const std::string& label, const std::filesystem::path& file);

}  // namespace cuactor::detail::serving
