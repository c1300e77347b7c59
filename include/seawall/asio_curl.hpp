// The requests of a `CurlClient`, for coroutines.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <seawall/asio.hpp>
#include <seawall/curl.hpp>

namespace seawall {

namespace detail {

/// Takes a reply from the client's thread to a coroutine on a strand. The coroutine waits on a
/// timer, so that its execution context can cancel or destroy it as it would any other.
class ReplyWait {
 public:
  explicit ReplyWait(const boost::asio::any_io_executor& strand)
      : timer_(strand, TimePoint::max()) {
    mailbox_->timer = &timer_;
  }
  ReplyWait(const ReplyWait&) = delete;
  ReplyWait& operator=(const ReplyWait&) = delete;
  ~ReplyWait() {
    const std::lock_guard lock{mailbox_->mutex};
    mailbox_->timer = nullptr;
  }

  void start(const CurlFunction& function, const Attempt& attempt) {
    function.start(attempt, [mailbox = mailbox_](CurlReply reply) {
      const std::lock_guard lock{mailbox->mutex};
      if (mailbox->timer != nullptr) {
        mailbox->reply = std::move(reply);
        boost::asio::post(mailbox->timer->get_executor(), [mailbox] {
          if (mailbox->timer != nullptr) {
            mailbox->timer->cancel();
          }
        });
      }
    });
  }

  [[nodiscard]] boost::asio::steady_timer& timer() noexcept { return timer_; }

  [[nodiscard]] CurlReply take() {
    const std::lock_guard lock{mailbox_->mutex};
    return std::move(mailbox_->reply);
  }

 private:
  struct Mailbox {
    std::mutex mutex;
    /// Null once the coroutine has gone. Only the strand changes it.
    boost::asio::steady_timer* timer = nullptr;
    CurlReply reply{.code = CURLE_ABORTED_BY_CALLBACK, .verdict = {.outcome = Outcome::ignored}};
  };

  boost::asio::steady_timer timer_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
};

}  // namespace detail

/// One request on a `CurlClient`, as the function of `co_call`, `async_call` or a `CoFanOut`. It
/// blocks no thread, and owns all that it uses. A cancelled attempt ends its transfer at once.
class CoCurlFunction {
 public:
  explicit CoCurlFunction(CurlFunction function) noexcept : function_(std::move(function)) {}

  [[nodiscard]] boost::asio::awaitable<CurlReply> operator()(const Attempt& attempt) const {
    return send(function_, attempt);
  }

 private:
  static boost::asio::awaitable<CurlReply> send(CurlFunction function, const Attempt& attempt) {
    detail::ReplyWait wait{co_await boost::asio::this_coro::executor};
    wait.start(function, attempt);
    co_await wait.timer().async_wait(boost::asio::as_tuple(boost::asio::use_awaitable));
    co_return wait.take();
  }

  CurlFunction function_;
};

/// `client.request(request)` for a coroutine.
[[nodiscard]] inline CoCurlFunction co_request(const CurlClient& client, CurlRequest request) {
  return CoCurlFunction{client.request(std::move(request))};
}

}  // namespace seawall
