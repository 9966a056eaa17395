#pragma once

#include <string>

#include <google/protobuf/message.h>

namespace cuactor::detail::serving {

/// A message as Triton's HTTP clients expect it. Protobuf's own JSON differs: it puts 64-bit
/// numbers in quotes. Names are as in the .proto, enumerators are spelt out, and zeros and empty
/// lists are there. Only a message or a member of a oneof that is not set is left out.
std::string message_json(const google::protobuf::Message& message);

}  // namespace cuactor::detail::serving
