#include <utility>

#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/send_options.hpp>

namespace cuactor::detail {

class SendScope::Proxy final : public QueueProxy {
 public:
  Proxy(SubmitQueue& stream, const SendOptions& options, WhenFull when_full)
      : QueueProxy(stream), options_(&options), when_full_(when_full) {}

  [[nodiscard]] bool marks_refusals() const override { return when_full_ == WhenFull::wait; }

  void enqueue(std::unique_ptr<Box> box) override {
    const std::shared_ptr<SubmitQueue> stream = share();
    box->obey(*options_, stream);
    if (when_full_ == WhenFull::wait) {
      stream->enqueue(std::move(box));
    } else if (const Result<void> offered = stream->offer(box); !offered) {
      refuse(*this, *box, offered.error());
      return;
    }
    accepted = true;
  }

  bool accepted = false;

 private:
  const SendOptions* options_;
  WhenFull when_full_;
};

SendScope::SendScope(SubmitQueue& stream, const SendOptions& options, WhenFull when_full)
    : stream_(&stream),
      proxy_(stream.recording() == nullptr ? std::make_unique<Proxy>(stream, options, when_full)
                                           : nullptr) {}

SendScope::~SendScope() = default;

SubmitQueue& SendScope::queue() const {
  return proxy_ ? *proxy_ : *stream_;
}

bool SendScope::accepted() const {
  return !proxy_ || proxy_->accepted;
}

}  // namespace cuactor::detail
