#pragma once

#include "common/file.hpp"
#include "common/json.hpp"

namespace classify {

using examples::File;
using examples::InputError;
using examples::Json;
using examples::read_file;
using examples::wrong_kind;

}  // namespace classify
