// The thread that carries a client's transfers on one multi handle.
#include <atomic>
#include <future>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include <seawall/curl.hpp>

#include "adapters/curl_transfer.hpp"
#include "library/background_thread.hpp"
#include "library/constructed.hpp"
#include "library/fork.hpp"
#include "library/require.hpp"

namespace seawall {

struct detail::CheckedRequest {
  std::string authority;
  CurlRequest request;
};

namespace {

using adapters::Freeing;

template <class T>
T* allocated(T* handle) {
  return handle != nullptr ? handle : throw std::bad_alloc{};
}

/// A transfer, with all that it points into.
struct Exchange {
  Exchange(std::shared_ptr<const detail::CheckedRequest> given, const Attempt& terms,
           std::function<void(CurlReply)> then)
      : checked(std::move(given)),
        endpoint(terms.endpoint()),
        traceparent(terms.traceparent()),
        attempt(terms.context(), terms.timeout(), endpoint, terms.under_pressure(), traceparent),
        done(std::move(then)) {}

  /// `classify` has no caller to throw to, so what it throws makes the attempt a local failure.
  void finish(CURLcode code) noexcept {
    on_stop.reset();
    CurlReply reply;
    try {
      reply = transfer.finish(code);
      if (const auto& classify = checked->request.classify) {
        reply.verdict = classify(reply, reply.verdict);
      }
    } catch (...) {
      reply.verdict = {.outcome = Outcome::ignored, .cause = "classifying the reply threw"};
    }
    done(std::move(reply));
  }

  std::shared_ptr<const detail::CheckedRequest> checked;
  std::string endpoint;
  std::string traceparent;
  Attempt attempt;
  std::function<void(CurlReply)> done;
  std::unique_ptr<CURL, Freeing<curl_easy_cleanup>> handle{allocated(curl_easy_init())};
  adapters::Transfer transfer{handle.get(), checked->request, attempt};
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
};

/// `add` and `close` are thread-safe. Only the thread in `run` touches a transfer that has begun.
class MultiLoop {
 public:
  explicit MultiLoop(int max_transfers) : room_(max_transfers) {
    // Otherwise libcurl closes idle connections whenever few transfers are under way.
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(max_transfers));
  }

  void add(std::unique_ptr<Exchange> exchange) {
    exchange->on_stop.emplace(exchange->attempt.context().stop, [this] {
      if (!process_.inherited()) {
        stop_requested_ = true;
        curl_multi_wakeup(multi_.get());
      }
    });
    std::unique_lock lock{mutex_};
    if (room_ == 0) {
      lock.unlock();
      exchange->done({.code = CURLE_ABORTED_BY_CALLBACK,
                      .verdict = {.outcome = Outcome::not_sent,
                                  .reason = Reason::bulkhead_full,
                                  .cause = "the CurlClient has max_transfers under way"}});
      return;
    }
    arrived_.push_back(std::move(exchange));
    --room_;
    curl_multi_wakeup(multi_.get());
  }

  void close() {
    closed_ = true;
    curl_multi_wakeup(multi_.get());
  }

  void run() {
    // libcurl shortens the wait to its next timeout, and `curl_multi_wakeup` ends it.
    constexpr int longest_wait_ms = 60'000;
    for (bool closed = false; !closed;) {
      curl_multi_poll(multi_.get(), nullptr, 0, longest_wait_ms, nullptr);
      closed = closed_;
      const bool stops = stop_requested_.exchange(false);
      begin_arrived();
      if (stops || closed) {
        end_stopped(closed);
      }
      int running = 0;
      curl_multi_perform(multi_.get(), &running);
      end_completed();
    }
  }

 private:
  void begin_arrived() {
    std::unique_lock lock{mutex_};
    auto arrived = std::exchange(arrived_, {});
    lock.unlock();
    for (auto& exchange : arrived) {
      CURL* handle = exchange->handle.get();
      const bool stopped = exchange->attempt.context().stop.stop_requested();
      under_way_.emplace(handle, std::move(exchange));
      if (stopped) {
        end(handle, CURLE_ABORTED_BY_CALLBACK);
      } else if (curl_multi_add_handle(multi_.get(), handle) != CURLM_OK) {
        end(handle, CURLE_FAILED_INIT);
      }
    }
  }

  void end_stopped(bool all) {
    for (auto next = under_way_.begin(); next != under_way_.end();) {
      const auto& [handle, exchange] = *next++;
      if (all || exchange->attempt.context().stop.stop_requested()) {
        end(handle, CURLE_ABORTED_BY_CALLBACK);
      }
    }
  }

  void end_completed() {
    for (int left = 0; const CURLMsg* message = curl_multi_info_read(multi_.get(), &left);) {
      if (message->msg == CURLMSG_DONE) {
        end(message->easy_handle, message->data.result);
      }
    }
  }

  void end(CURL* handle, CURLcode code) {
    const auto exchange = std::move(under_way_.extract(handle).mapped());
    curl_multi_remove_handle(multi_.get(), handle);
    {
      const std::lock_guard lock{mutex_};
      ++room_;
    }
    exchange->finish(code);
  }

  std::unique_ptr<CURLM, Freeing<curl_multi_cleanup>> multi_{allocated(curl_multi_init())};
  library::OwningProcess process_;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> stop_requested_ = false;
  std::mutex mutex_;
  int room_;
  std::vector<std::unique_ptr<Exchange>> arrived_;
  std::unordered_map<CURL*, std::unique_ptr<Exchange>> under_way_;
};

/// A client's loop and its thread in one process.
class MultiThread {
 public:
  explicit MultiThread(int max_transfers)
      : loop_(std::make_shared<MultiLoop>(max_transfers)),
        thread_(library::background_thread([loop = loop_] { loop->run(); })) {}
  MultiThread(const MultiThread&) = delete;
  MultiThread& operator=(const MultiThread&) = delete;

  ~MultiThread() {
    loop_->close();
    // A callback may have held the last handle to its own client.
    if (thread_.get_id() == std::this_thread::get_id()) {
      thread_.detach();
    }
  }

  [[nodiscard]] MultiLoop& loop() const noexcept { return *loop_; }

 private:
  std::shared_ptr<MultiLoop> loop_;
  std::jthread thread_;
};

}  // namespace

struct detail::CurlClientState {
  explicit CurlClientState(CurlClientOptions given)
      : options(std::move(given)),
        thread([this] { return std::make_unique<MultiThread>(options.max_transfers); }) {}

  CurlClientOptions options;
  library::PerProcess<MultiThread> thread;
};

CurlClient::CurlClient(const CurlClientOptions& options) {
  library::require(options.max_transfers >= 1 && options.max_transfers <= 100'000, "max_transfers",
                   "must be from 1 to 100000");
  [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  state_ = std::make_shared<detail::CurlClientState>(options);
}

CurlFunction CurlClient::request(CurlRequest request) const {
  CurlFunction function;
  function.client_ = library::constructed(state_, "CurlClient");
  function.request_ = std::make_shared<detail::CheckedRequest>(detail::CheckedRequest{
      .authority = adapters::checked_authority(request), .request = std::move(request)});
  return function;
}

void CurlFunction::start(const Attempt& attempt, std::function<void(CurlReply)> done) const {
  auto exchange = std::make_unique<Exchange>(request_, attempt, std::move(done));
  curl_easy_setopt(exchange->handle.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  // libcurl would otherwise pass the headers to the body's callback, if `prepare` set `HEADERDATA`.
  const curl_write_callback skip = [](char*, std::size_t, std::size_t size, void*) { return size; };
  curl_easy_setopt(exchange->handle.get(), CURLOPT_HEADERFUNCTION, skip);
  if (client_->options.prepare) {
    client_->options.prepare(exchange->handle.get());
  }
  exchange->transfer.prepare(request_->authority);
  client_->thread.get().loop().add(std::move(exchange));
}

CurlReply CurlFunction::operator()(const Attempt& attempt) const {
  const auto promise = std::make_shared<std::promise<CurlReply>>();
  auto reply = promise->get_future();
  start(attempt, [promise](CurlReply ended) { promise->set_value(std::move(ended)); });
  return reply.get();
}

}  // namespace seawall
