#include <algorithm>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include <cuactor/base/library_call.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/device/code/compiler.hpp>
#include <cuactor/device/code/disk_cache.hpp>
#include <cuactor/device/code/image.hpp>
#include <cuactor/device/code/ptx.hpp>
#include <cuactor/device/code/source.hpp>
#include <cuactor/device/context.hpp>
#include <cuactor/messages/custom/loaded_module.hpp>
#include <cuactor/messages/custom/loader.hpp>
#include <cuactor/messages/queue/background.hpp>

namespace cuactor::detail {
namespace {

/// So that a later change of the working directory does not move the cache.
std::string anchored(const std::string& folder) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(folder, error);
  return error ? folder : path.string();
}

std::string text_of(std::span<const unsigned char> bytes) {
  return {bytes.begin(), bytes.end()};
}

}  // namespace

Loader::Loader(std::size_t capacity, const std::string& folder, Warn warn, Status status)
    : folder_(anchored(folder)),
      warn_(std::move(warn)),
      status_(std::move(status)),
      free_compilers_(std::max(std::thread::hardware_concurrency(), 1U)),
      cache_(capacity) {}

// Each caller gets a future of its own, whose continuations wait behind no other caller's.
Future<Module> Loader::compile(SubmitQueue& queue, KernelSource source) {
  Promise<Module> promise(queue.strand());
  Future<Module> future = Futures::of(promise);
  const std::string label = fmt::format("Device::compile: {}", source.name);
  if (const Result<void> checked =
          check_source(source, queue.services().properties().compute_capability);
      !checked) {
    promise.settle(within(label, checked.error()));
    return future;
  }
  Futures::observe(find_or_start(queue.home(), std::move(source)),
                   [promise = std::move(promise), label](const Result<Module>& module) mutable {
                     promise.settle(module ? module : within(label, module.error()));
                   });
  return future;
}

Future<Module> Loader::find_or_start(SubmitQueue& home, KernelSource source) {
  if (reads_files(source)) {
    return start(home, std::move(source));
  }
  std::string key = key_of(source);
  Cache::Entries evicted;  // Dropped after the lock, which unloading may take.
  const std::scoped_lock lock(mutex_);
  evicted = cache_.take_if([&](const Cached& cached) {
    return (Futures::is_ready(cached.module) && !cached.module.get()) ||
           home.services().has_outlived(cached.generation);
  });
  if (const Cached* cached = cache_.find(key)) {
    return cached->module;
  }
  const std::uint64_t generation = home.services().generation();
  Future<Module> module = start(home, std::move(source));
  evicted.splice(evicted.end(), cache_.insert(std::move(key), {module, generation}));
  return module;
}

Future<Module> Loader::start(SubmitQueue& home, KernelSource source) {
  return in_background<Module>(
      home,
      [this, &home,
       source = std::move(source)](const BoundContext& bound) mutable -> Result<Module> {
        Result<Code> code = LibraryCall::run([&] {
          return translate(std::move(source), home.services().properties().compute_capability);
        });
        CUACTOR_TRY(code);
        return install(home, bound, std::move(*code));
      });
}

Result<Code> Loader::translate(KernelSource source, int compute_capability) {
  if (source.architecture.empty()) {
    const Result<std::string> architecture = default_architecture(compute_capability);
    CUACTOR_TRY(architecture);
    source.architecture = *architecture;
  }
  Result<Compiled> compiled = fetch_or_compile(source);
  CUACTOR_TRY(compiled);
  Code code{.name = source.name,
            .architecture = source.architecture,
            .kernels = declared_kernels(compiled->ptx),
            .log = std::move(compiled->log)};
  code.image = std::move(code.architecture.starts_with("sm_") ? compiled->cubin : compiled->ptx);
  for (std::size_t index = 0; index < compiled->symbols.size(); ++index) {
    code.instances[source.instantiate.at(index)] = compiled->symbols[index];
  }
  return code;
}

Result<Compiled> Loader::fetch_or_compile(const KernelSource& source) {
  const bool uses_disk = has_compiler && !folder_.empty() && !reads_files(source);
  const std::string key = uses_disk ? compiler_identity() + '\n' + key_of(source) : "";
  if (auto cached = uses_disk ? read_cached(folder_, key) : std::nullopt) {
    return *std::move(cached);
  }
  Result<Compiled> compiled = compile_in_turn(source);
  if (compiled && uses_disk) {
    if (const Result<void> kept = guarded([&] { return write_cached(folder_, key, *compiled); });
        !kept) {
      warn_(fmt::format("{} stays out of module_cache_folder: {}", source.name,
                        kept.error().message));
    }
  }
  return compiled;
}

Result<Compiled> Loader::compile_in_turn(const KernelSource& source) {
  std::unique_lock lock(compilers_mutex_);
  compiler_freed_.wait(lock, [this] { return free_compilers_ > 0; });
  --free_compilers_;
  lock.unlock();
  Result<Compiled> compiled = guarded([&]() -> Result<Compiled> {
    CUACTOR_TRY(status_());
    ++compilations_;
    return run_compiler(source, [this] { return !status_(); });
  });
  lock.lock();
  ++free_compilers_;
  compiler_freed_.notify_one();
  CUACTOR_TRY(status_());
  return compiled;
}

Result<Module> Loader::load(SubmitQueue& home, const BoundContext& bound,
                            const EmbeddedKernels& embedded, std::string_view module) {
  const Result<ArtifactChoice> choice =
      embedded.choose(module, home.services().properties().compute_capability);
  CUACTOR_TRY(choice);
  const Artifact& artifact = choice->artifact;
  const EmbeddedImage& image = *std::ranges::find_if(embedded.images_, [&](const auto& candidate) {
    return candidate.module == module && candidate.architecture == artifact.architecture;
  });
  Result<Module> loaded = install(home, bound,
                                  {.name = artifact.module,
                                   .architecture = artifact.architecture,
                                   .image = text_of(image.bytes),
                                   .kernels = declared_kernels(text_of(image.declarations))});
  return loaded ? loaded
                : within(fmt::format("Device::load: {} for {}", module, artifact.architecture),
                         loaded.error());
}

Result<Module> Loader::install(SubmitQueue& home, const BoundContext& bound, Code code) {
  if (has_compiler || !code.image.empty()) {
    CUACTOR_TRY(check_image(code));
  }
  Result<std::unique_ptr<DeviceModule>> on_device =
      LibraryCall::run([&] { return bound.context->load(code); });
  CUACTOR_TRY(on_device);
  std::string().swap(code.image);
  auto module = std::make_shared<LoadedModule>(
      LoadedModule{std::move(code), std::move(*on_device), home.share(), bound.generation});
  ++live_modules_;
  const LoadedModule* address = module.get();
  return Module({address, [this, module = std::move(module)](const LoadedModule* /*last*/) mutable {
                   // With the device gone, so are this loader and all that could be stalled.
                   if (const std::shared_ptr<SubmitQueue> stream = module->home.lock()) {
                     unload(*stream, std::move(module));
                   }
                 }});
}

// Elsewhere, since the last owner is often a stream's actor, and unloading waits for every kernel.
void Loader::unload(SubmitQueue& home, std::shared_ptr<LoadedModule> module) {
  home.services().offload(
      [this, module = std::move(module)](const Result<BoundContext>& bound) mutable {
        if (bound) {
          module.reset();
        } else if (fork_guard_.is_inherited()) {
          keep_for_good(std::move(module));
        } else {
          const std::scoped_lock lock(mutex_);
          retired_.push_back(std::move(module));
        }
        --live_modules_;
      });
}

}  // namespace cuactor::detail
