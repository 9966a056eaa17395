#pragma once

// The whole public API.

#include <cuactor/actors/runtime.hpp>
#include <cuactor/base/async/coroutine.hpp>
#include <cuactor/base/async/when_all.hpp>
#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/messages/ops/attention.hpp>
#include <cuactor/messages/ops/batch_norm.hpp>
#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/dropout.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/fusion.hpp>
#include <cuactor/messages/ops/group_norm.hpp>
#include <cuactor/messages/ops/layer_norm.hpp>
#include <cuactor/messages/ops/lrn.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/pooling.hpp>
#include <cuactor/messages/ops/rnn.hpp>
#include <cuactor/messages/ops/softmax.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/borrow.hpp>
#include <cuactor/service/copy_between.hpp>
#include <cuactor/service/cuda_streams.hpp>
#include <cuactor/service/device_pool.hpp>
#include <cuactor/service/devices.hpp>
#include <cuactor/service/dlpack.hpp>
#include <cuactor/service/metrics.hpp>
#include <cuactor/service/trace.hpp>
