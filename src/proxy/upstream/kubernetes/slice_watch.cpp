#include "proxy/upstream/kubernetes/slice_watch.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "http/percent.hpp"
#include "policy/backoff.hpp"
#include "proxy/request/local_replies.hpp"
#include "store/random_id.hpp"

namespace seawall::proxy::kubernetes {
namespace {

/// The server is asked to end a watch after once or twice this. A connection that has died in
/// silence shows only then, so it is far shorter than client-go's 5 minutes.
constexpr std::chrono::seconds shortest_watch{30};
/// How late the end of a watch may be.
constexpr std::chrono::seconds watch_grace{10};
/// A quiet cluster sends no bookmarks, and a list costs the server far more than a watch.
constexpr std::chrono::minutes longest_silence{5};
constexpr std::chrono::seconds list_timeout{30};
/// A request that ends sooner is a setback, so that no answer can make the proxy ask in a loop.
constexpr std::chrono::seconds steady_watch{10};
/// The pause after a setback. The cap weighs stale replicas against a fleet's load on the server.
constexpr std::chrono::milliseconds first_pause{100};
constexpr std::chrono::seconds longest_pause{15};
constexpr int most_setbacks = 10;

constexpr int status_ok = 200;
constexpr int status_unauthorized = 401;
constexpr int status_forbidden = 403;
constexpr int status_gone = 410;

}  // namespace

SliceWatch::SliceWatch(net::Loop& loop, ApiServer server, config::ServicePort service,
                       Listener& listener, std::stop_token stop)
    : loop_(loop),
      server_(std::move(server)),
      service_(std::move(service)),
      listener_(listener),
      stop_(std::move(stop)),
      random_(store::random_id()) {
  timer_.set(loop_.now());
}

void SliceWatch::on_timer() {
  if (stream_ != nullptr) {
    fail(fmt::format("the API server at {} does not answer", server_.authority()));
    return;
  }
  try {
    send();
  } catch (const std::runtime_error& error) {
    fail(error.what());
  }
}

void SliceWatch::send() {
  sent_at_ = loop_.now();
  status_ = 0;
  if (std::exchange(renew_client_, false)) {
    client_ = server_.make_client(loop_, stop_);
  }
  namespace_ = server_.namespace_of(service_);
  const std::string authorization = "Bearer " + server_.token();
  const std::array<http::Field, 3> fields{{{"Authorization", authorization},
                                           {"Accept", "application/json"},
                                           {"User-Agent", "seawall"}}};
  const auto watch_for =
      shortest_watch + std::chrono::seconds{random_.below(shortest_watch.count())};
  const std::string path = target(watch_for);
  const std::string authority = server_.authority();
  stream_ =
      &client_->open({.method = "GET", .target = path, .authority = authority, .fields = fields},
                     *this, http::Reuse::recent);
  timer_.set(loop_.now() + (request_ == Request::list ? list_timeout : watch_for + watch_grace));
}

std::string SliceWatch::target(std::chrono::seconds watch_for) const {
  std::string path =
      fmt::format("/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices?labelSelector={}",
                  http::percent_encode(namespace_),
                  http::percent_encode("kubernetes.io/service-name=" + service_.name));
  if (request_ == Request::watch) {
    path += fmt::format("&watch=1&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                        watch_for.count(), http::percent_encode(slices_.version()));
  }
  return path;
}

void SliceWatch::on_head(const http::ResponseHead& head) {
  status_ = head.status;
  if (!head.has_body) {
    on_end({});
  } else if (request_ == Request::watch && status_ == status_ok) {
    listener_.on_watching();
  }
}

void SliceWatch::on_body(std::string_view bytes) {
  if (unread_.size() + bytes.size() > most_document_mib * 1024 * 1024) {
    fail(fmt::format("its EndpointSlices take more than the {} MiB allowed", most_document_mib));
    return;
  }
  unread_ += bytes;
  if (request_ == Request::watch && status_ == status_ok &&
      bytes.find('\n') != std::string_view::npos) {
    try {
      take_events();
    } catch (const std::runtime_error& error) {
      fail(error.what());
    }
  }
}

void SliceWatch::take_events() {
  using Kind = EndpointSlices::Event::Kind;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos;
       start = end + 1) {
    const auto event = slices_.take_event(std::string_view{unread_}.substr(start, end - start));
    if (event.kind == Kind::error) {
      take_refusal(event.status);
      return;
    }
    heard_at_ = loop_.now();
    if (event.kind == Kind::change) {
      changed_ = true;
      telling_.schedule();
    }
  }
  unread_.erase(0, start);
}

void SliceWatch::on_end(http::Fields /*trailers*/) {
  stream_ = nullptr;
  if (status_ != status_ok) {
    take_refusal({status_, read_status(unread_).message});
  } else if (request_ == Request::watch) {
    const bool goes_on = unread_.empty() && loop_.now() - heard_at_ < longest_silence;
    send_later(goes_on ? Request::watch : Request::list);
  } else {
    try {
      slices_.take_list(unread_);
    } catch (const std::runtime_error& error) {
      fail(error.what());
      return;
    }
    end_request();
    heard_at_ = loop_.now();
    changed_ = true;
    tell_listener();
    request_ = Request::watch;
    timer_.set(loop_.now());
  }
}

void SliceWatch::on_failure(http::StreamError why) {
  stream_ = nullptr;
  fail(fmt::format("the API server at {} cannot be reached: {}", server_.authority(),
                   problem_of({.reason = Reason::failed}, why).error));
}

void SliceWatch::take_refusal(const Status& status) {
  if (status.code == status_gone && request_ == Request::watch) {
    send_later(Request::list);  // The version is older than the server's history.
  } else if (status.code == status_unauthorized) {
    fail(fmt::format("401: the API server does not accept the token in {}", server_.token_file()));
  } else if (status.code == status_forbidden) {
    fail(fmt::format(
        "403: the service account needs a Role in namespace {} that allows list and watch on "
        "endpointslices in discovery.k8s.io; the API server says: {}",
        namespace_, status.message));
  } else {
    fail(fmt::format("{}: the API server says: {}", status.code, status.message));
  }
}

void SliceWatch::fail(const std::string& cause) {
  renew_client_ = true;
  send_later(Request::list);
  tell_listener();
  listener_.on_trouble(cause);
}

void SliceWatch::end_request() {
  if (stream_ != nullptr) {
    std::exchange(stream_, nullptr)->abort();
  }
  unread_.clear();
  unread_.shrink_to_fit();
}

void SliceWatch::send_later(Request request) {
  end_request();
  const bool went_well =
      request_ == Request::watch && status_ == status_ok && loop_.now() - sent_at_ >= steady_watch;
  setbacks_ = went_well ? 0 : std::min(setbacks_ + 1, most_setbacks);
  request_ = request;
  timer_.set(loop_.now() + engine::backoff(first_pause, longest_pause, setbacks_, random_));
}

void SliceWatch::tell_listener() {
  if (std::exchange(changed_, false)) {
    listener_.on_slices(slices_);
  }
}

}  // namespace seawall::proxy::kubernetes
