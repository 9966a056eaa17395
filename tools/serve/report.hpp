#pragma once

// What the program prints. A stream that is closed or full is no reason to stop serving.

#include <string_view>

#include <cuactor/serving.hpp>

namespace serve {

/// One line on standard output, at once.
void say(std::string_view line);
/// One line on standard error.
void complain(std::string_view line);

void say_addresses(const cuactor::Server& server, bool has_tls);
/// A line for each version of the model that has loaded.
void say_model(const cuactor::Repository& repository, std::string_view name);

}  // namespace serve
