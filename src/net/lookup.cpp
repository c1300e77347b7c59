#include "net/lookup.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include <ares.h>
#include <poll.h>

#include "net/address.hpp"

namespace seawall::net {
namespace {

using std::chrono::steady_clock;

/// How often c-ares gets to repeat its queries, and a request to stop is noticed.
constexpr int poll_ms = 10;
/// Each try waits twice as long as the one before, so together they outlast the timeout.
constexpr int tries = 4;
constexpr int first_try_share = 8;
/// How long IPv4 addresses wait for the IPv6 ones, which some servers never give (RFC 8305).
constexpr std::chrono::milliseconds resolution_delay{50};

/// The absolute names that `name` may stand for, in the order of resolv.conf's search.
std::deque<std::string> search_list(ares_channel channel, const std::string& name) {
  std::deque<std::string> names;
  ares_options options{};
  int mask = 0;
  if (!name.ends_with('.') && ares_save_options(channel, &options, &mask) == ARES_SUCCESS) {
    for (const char* domain :
         std::span{options.domains, static_cast<std::size_t>(options.ndomains)}) {
      names.push_back(name + '.' + domain + (std::string_view{domain}.ends_with('.') ? "" : "."));
    }
    names.insert(std::ranges::count(name, '.') >= options.ndots ? names.begin() : names.end(),
                 name + '.');
  }
  ares_destroy_options(&options);
  return names;
}

/// Has a channel of its own, so it goes by /etc/resolv.conf as that is now, and by no cache.
class LookupBatch {
 public:
  LookupBatch(const LookupOptions& options, const OnLookup& on_lookup) : on_lookup_(on_lookup) {
    using std::chrono::milliseconds;
    ares_options settings{};
    settings.timeout = static_cast<int>(
        std::chrono::ceil<milliseconds>(options.timeout / first_try_share).count());
    settings.tries = tries;
    settings.sock_state_cb = on_socket;
    settings.sock_state_cb_data = this;
    status_ = ares_init_options(&channel_, &settings,
                                ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    std::string servers;
    for (const std::string& server : options.servers) {
      servers += (servers.empty() ? "" : ",") + server;
    }
    if (status_ == ARES_SUCCESS && !servers.empty()) {
      status_ = ares_set_servers_ports_csv(channel_, servers.c_str());
    }
  }
  LookupBatch(const LookupBatch&) = delete;
  LookupBatch& operator=(const LookupBatch&) = delete;
  ~LookupBatch() { ares_destroy(channel_); }

  void begin(const std::string& name) {
    Query& query = queries_.emplace_back(Query{*this, name});
    if (status_ == ARES_SUCCESS) {
      ask(query);
    } else {
      end(query, {.cause = ares_strerror(status_)});
    }
  }

  [[nodiscard]] bool done() const { return std::ranges::all_of(queries_, &Query::ended); }

  void wait() {
    std::vector<pollfd> ready = sockets_;
    poll(ready.data(), ready.size(), poll_ms);
    for (const pollfd& each : ready) {
      ares_process_fd(channel_, (each.revents & ~POLLOUT) != 0 ? each.fd : ARES_SOCKET_BAD,
                      (each.revents & POLLOUT) != 0 ? each.fd : ARES_SOCKET_BAD);
    }
  }

  void end_overdue(TimePoint due) {
    const TimePoint now = steady_clock::now();
    for (Query& query : queries_) {
      if (!query.ipv4.empty() && now >= std::min(due, query.ipv4_at + resolution_delay)) {
        end(query, {.result = Lookup::Result::answered, .ips = query.ipv4});
      } else if (now >= due) {
        end(query, {.cause = "no answer came in time"});
      }
    }
  }

 private:
  struct Query {
    LookupBatch& batch;
    const std::string& name;
    /// The name, or one of its search list.
    std::string asked = name;
    int family = AF_INET;
    std::vector<std::string> ipv4{};
    TimePoint ipv4_at{};
    /// Set once a server has failed, which ends c-ares's search. As in glibc, the search goes on.
    std::string failure{};
    std::deque<std::string> unasked{};
    /// A server has said that the name is there, though with no address of the family asked for.
    bool exists = false;
    bool ended = false;
  };

  static void on_socket(void* self, ares_socket_t socket, int readable, int writable) {
    auto& sockets = static_cast<LookupBatch*>(self)->sockets_;
    std::erase_if(sockets, [socket](const pollfd& each) { return each.fd == socket; });
    if (const int events = (readable != 0 ? POLLIN : 0) | (writable != 0 ? POLLOUT : 0)) {
      sockets.push_back({.fd = socket, .events = static_cast<short>(events), .revents = 0});
    }
  }

  // One family at a time, or an answer for the one could hide a timeout for the other.
  void ask(Query& query) {
    ares_addrinfo_hints hints{};
    hints.ai_family = query.family;
    hints.ai_flags = ARES_AI_NOSORT;
    ares_getaddrinfo(channel_, std::string{query.asked}.c_str(), nullptr, &hints, on_answer,
                     &query);
  }

  static void on_answer(void* data, int status, int /*timeouts*/, ares_addrinfo* answer) {
    const std::unique_ptr<ares_addrinfo, void (*)(ares_addrinfo*)> owner{answer, ares_freeaddrinfo};
    if (status != ARES_EDESTRUCTION) {
      Query& query = *static_cast<Query*>(data);
      query.batch.take(query, status, ips_in(answer));
    }
  }

  static std::vector<std::string> ips_in(const ares_addrinfo* answer) {
    std::vector<std::string> ips;
    for (auto* node = answer != nullptr ? answer->nodes : nullptr; node != nullptr;
         node = node->ai_next) {
      Address address;
      std::memcpy(address.raw(), node->ai_addr, node->ai_addrlen);
      ips.push_back(address.ip());
    }
    std::ranges::sort(ips);
    ips.erase(std::unique(ips.begin(), ips.end()), ips.end());
    return ips;
  }

  void take(Query& query, int status, std::vector<std::string> ips) {
    using enum Lookup::Result;
    const bool exists = status == ARES_SUCCESS || status == ARES_ENODATA;
    const bool erred = !exists && status != ARES_ENOTFOUND;
    query.exists = query.exists || exists;
    if (!query.ipv4.empty()) {
      end(query, {.result = answered,
                  .ips = query.ipv4,
                  .fallback_ips = erred ? std::nullopt : std::optional{std::move(ips)}});
    } else if (!erred && std::exchange(query.family, AF_INET6) == AF_INET) {
      query.ipv4 = std::move(ips);
      query.ipv4_at = steady_clock::now();
      ask(query);
    } else if (!ips.empty() || (!erred && query.failure.empty())) {
      end(query, {.result = query.exists ? answered : no_such_name,
                  .ips = std::move(ips),
                  .fallback_ips = std::vector<std::string>{}});
    } else {
      search_on(query, status);
    }
  }

  void search_on(Query& query, int status) {
    if (query.failure.empty()) {
      query.failure = ares_strerror(status);
      query.unasked = search_list(channel_, query.name);
    }
    if (query.unasked.empty() || status == ARES_ETIMEOUT) {
      end(query, {.cause = query.failure});
      return;
    }
    query.asked = std::move(query.unasked.front());
    query.unasked.pop_front();
    query.family = AF_INET;
    ask(query);
  }

  void end(Query& query, const Lookup& lookup) {
    if (!std::exchange(query.ended, true)) {
      on_lookup_(query.name, lookup);
    }
  }

  const OnLookup& on_lookup_;
  std::deque<Query> queries_;
  std::vector<pollfd> sockets_;
  ares_channel channel_ = nullptr;
  int status_ = ARES_SUCCESS;
};

}  // namespace

void look_up(const std::vector<std::string>& names, const LookupOptions& options,
             const OnLookup& on_lookup, const std::stop_token& stop) {
  const TimePoint due = steady_clock::now() + options.timeout;
  LookupBatch batch{options, on_lookup};
  for (const std::string& name : names) {
    batch.begin(name);
  }
  while (!batch.done() && !stop.stop_requested()) {
    batch.wait();
    batch.end_overdue(due);
  }
}

}  // namespace seawall::net
