#pragma once

// The whole public API.

#include <cuactor/actors/runtime.hpp>
#include <cuactor/messages/activation.hpp>
#include <cuactor/messages/attention.hpp>
#include <cuactor/messages/batch_norm.hpp>
#include <cuactor/messages/convolution.hpp>
#include <cuactor/messages/copy.hpp>
#include <cuactor/messages/coroutine.hpp>
#include <cuactor/messages/custom.hpp>
#include <cuactor/messages/dropout.hpp>
#include <cuactor/messages/elementwise.hpp>
#include <cuactor/messages/fusion.hpp>
#include <cuactor/messages/graph.hpp>
#include <cuactor/messages/group_norm.hpp>
#include <cuactor/messages/layer_norm.hpp>
#include <cuactor/messages/lrn.hpp>
#include <cuactor/messages/matmul.hpp>
#include <cuactor/messages/pooling.hpp>
#include <cuactor/messages/rnn.hpp>
#include <cuactor/messages/softmax.hpp>
#include <cuactor/messages/when_all.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/borrow.hpp>
#include <cuactor/service/copy_between.hpp>
#include <cuactor/service/cuda_streams.hpp>
#include <cuactor/service/device_pool.hpp>
#include <cuactor/service/devices.hpp>
#include <cuactor/service/dlpack.hpp>
#include <cuactor/service/metrics.hpp>
#include <cuactor/service/trace.hpp>
