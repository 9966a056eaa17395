#pragma once

#include "common/file.hpp"
#include "common/json.hpp"

namespace classify {

using examples::input_from;
using examples::InputError;
using examples::Json;
using examples::read_file;

}  // namespace classify
