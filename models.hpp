#pragma once

// Reading a model's files, and putting its weights on a device.

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/files/shared_bytes.hpp>
#include <cuactor/models/weights/checkpoint.hpp>
#include <cuactor/models/weights/stored_tensor.hpp>
#include <cuactor/models/weights/weights.hpp>
