#include <cuactor/actors/mail/caf.hpp>

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>

#include <cuactor/actors/handles/caf_message.hpp>
#endif

namespace cuactor::detail {

#if CAF_MAJOR_VERSION >= 1

namespace {

static_assert(caf::id_block::cuactor::end <= caf::id_block::cuactor_mail::begin);

bool register_types() {
  static const bool done = [] {
    caf::core::init_global_meta_objects();
    caf::init_global_meta_objects<caf::id_block::cuactor>();
    caf::init_global_meta_objects<caf::id_block::cuactor_mail>();
    return true;
  }();
  return done;
}

// CAF's table of types must not change under a running system, which the application may start at
// any time. So this cannot wait for the first runtime.
[[maybe_unused]] const bool registered = register_types();

}  // namespace

OwnConfig::OwnConfig() {
  register_types();  // A static runtime may be made before `registered`.
  set("caf.scheduler.policy", "sharing");
  set("caf.scheduler.max-threads", 1);
}

bool is_in_actor() {
  return caf::logger::thread_local_aid() != 0;
}

#else

OwnConfig::OwnConfig() {
  set("scheduler.policy", caf::atom("sharing"));
  set("scheduler.max-threads", 1);
}

bool is_in_actor() {
  caf::logger* logger = caf::logger::current_logger();
  return logger != nullptr && logger->thread_local_aid() != 0;
}

#endif

}  // namespace cuactor::detail
