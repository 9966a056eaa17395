#pragma once

// The few parts of Boost.Asio that the server uses. All of it takes far longer to compile.

// Asio 1.74 uses std::exchange without including this.
#include <utility>

// Beast 1.74 asserts that five bytes of a last chunk have come, though it works with fewer. A
// client must not be able to abort a debug build.
#define BOOST_DISABLE_ASSERTS

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace cuactor::detail::serving::http1 {

namespace asio = boost::asio;

/// A descriptor that the event loop watches.
using Watched = asio::posix::stream_descriptor;

}  // namespace cuactor::detail::serving::http1
