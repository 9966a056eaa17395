#pragma once

#include <memory>
#include <string>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// True from the moment at which `exit` begins to stop the runtimes.
bool process_is_exiting() noexcept;
void note_process_is_exiting() noexcept;
/// The error of work that does not start, or stops early, for that reason.
Error refused_at_exit();

/// Makes `exit` call `hook`, perhaps many times. The process has one such hook.
void set_exit_hook(void (*hook)());
/// To be called after a library may have made static objects, so that the hook runs before their
/// destructors.
void renew_exit_hook();

/// For debuggers and profilers. Linux keeps 15 characters.
void name_this_thread(const std::string& name);

/// Never destroys the object, and keeps it where a leak checker finds it.
void keep_for_good(std::shared_ptr<void> object);

}  // namespace cuactor::detail
