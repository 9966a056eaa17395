#pragma once

#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/testing/options.hpp>

namespace cuactor::detail {

/// Makes the fault happen by the path that a real one takes, in place of the request's launch, and
/// on its stream's actor. Not for a slow plan, which only keeps a request back.
Result<Progress> cause(testing::Fault fault, const Box& box, StreamRecord& stream,
                       Generation& generation, DeviceStream& device_stream);

}  // namespace cuactor::detail
