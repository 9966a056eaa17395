#include <caf/sec.hpp>

#include <cuactor/actors/handles/caf_message.hpp>
#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/mail/caf.hpp>
#include <cuactor/base/status.hpp>

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>
#endif

namespace cuactor {

void detail::register_caf_types() {
  register_mail_types();
#if CAF_MAJOR_VERSION >= 1
  static_assert(caf::id_block::cuactor::end <= caf::id_block::cuactor_mail::begin);
  [[maybe_unused]] static const bool done =
      (caf::init_global_meta_objects<caf::id_block::cuactor>(), true);
#endif
}

namespace {

// CAF's table of types must not change under a running system, which the application may start at
// any time. So this cannot wait for the first runtime.
[[maybe_unused]] const bool types_are_registered = (detail::register_caf_types(), true);

}  // namespace

Result<caf::actor> actor_of(const Device& device) {
  if (const Result<void> status = device.status(); !status) {
    return detail::within("actor_of", status.error());
  }
  const std::shared_ptr<caf::actor> actor = detail::Handles::record(device).device_actor().handle();
  if (!actor) {
    return Error{ErrorCode::device_lost, "actor_of: the device's actor has ended"};
  }
  // The runtime's shutdown would wait for the handle.
  if (dynamic_cast<const detail::OwnConfig*>(&(*actor)->home_system().config()) != nullptr) {
    return detail::invalid(
        "actor_of: the runtime has an actor system of its own; make it as Runtime{{system}}");
  }
  return *actor;
}

caf::error to_caf_error(const Error& error) {
  return caf::make_error(error.code, error.message);
}

Error from_caf_error(const caf::error& error) {
  if (error && error.category() == caf::make_error(ErrorCode::internal).category()) {
    const auto code = static_cast<ErrorCode>(error.code());
    const caf::message& context = error.context();
    return {code, context.match_elements<std::string>() ? context.get_as<std::string>(0)
                                                        : std::string(to_string(code))};
  }
  return {error == caf::sec::request_timeout ? ErrorCode::deadline_exceeded : ErrorCode::exception,
          "CAF: " + to_string(error)};
}

}  // namespace cuactor
