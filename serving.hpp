#pragma once

// Serving: many models in one process, a server for them, and a client of such servers. Link
// cuactor::serving.

#include <cuactor/actors/runtime.hpp>
#include <cuactor/serving/client/remote_model.hpp>
#include <cuactor/serving/config/model_folders.hpp>
#include <cuactor/serving/http/server.hpp>
#include <cuactor/serving/repository/repository.hpp>
#include <cuactor/serving/server.hpp>
