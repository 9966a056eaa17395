#pragma once

// Models from files: ONNX models that run as they are, and checkpoints of weights.

#include <cuactor/actors/runtime.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/files/shared_bytes.hpp>
#include <cuactor/models/model.hpp>
#include <cuactor/models/weights/checkpoint.hpp>
#include <cuactor/models/weights/stored_tensor.hpp>
#include <cuactor/models/weights/weights.hpp>
