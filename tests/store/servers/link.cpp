#include "store/servers/link.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <system_error>
#include <vector>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "store/servers/daemon.hpp"

namespace seawall::store {
namespace {

int new_socket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

/// Calls `bind` or `connect` with a loopback address.
bool at_port(int (*call)(int, const sockaddr*, socklen_t), int socket, std::uint16_t port) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

struct Link::Pair {
  explicit Pair(int accepted) : client(accepted) {
    for (const int on = 1; const int end : {client, server}) {
      setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
  }
  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;
  ~Pair() {
    close(client);
    close(server);
  }

  int client;
  int server = new_socket();
  bool was_cut = false;
  std::string mark;
};

Link::Link(std::uint16_t target) : target_(target), port_(free_port()), listener_(new_socket()) {
  if (!at_port(bind, listener_, port_) || listen(listener_, SOMAXCONN) != 0) {
    throw std::system_error{errno, std::generic_category(), "listen"};
  }
  thread_ = std::jthread{[this](const std::stop_token& stop) { relay(stop); }};
}

Link::~Link() {
  thread_ = {};
  close(listener_);
}

void Link::cut_after(std::string text) {
  const std::lock_guard lock{mutex_};
  trigger_ = std::move(text);
}

void Link::cut_senders(std::vector<std::string> marks) {
  const std::lock_guard lock{mutex_};
  marks_cut_ = std::move(marks);
}

void Link::look_for(std::vector<std::string> marks) {
  const std::lock_guard lock{mutex_};
  marks_ = std::move(marks);
}

void Link::count_in_replies(std::string text) {
  const std::lock_guard lock{mutex_};
  counted_text_ = std::move(text);
  counted_ = 0;
}

void Link::mend() {
  cut_senders({});
  cut_ = false;
}

void Link::relay(const std::stop_token& stop) {
  std::list<Pair> pairs;
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched{{listener_, POLLIN, 0}};
    for (const Pair& pair : pairs) {
      if (!pair.was_cut) {
        watched.push_back({pair.client, POLLIN, 0});
        watched.push_back({pair.server, POLLIN, 0});
      }
    }
    poll(watched.data(), watched.size(), 10);
    pairs.remove_if([this](Pair& pair) {
      return !carry(pair, pair.client, pair.server) || !carry(pair, pair.server, pair.client);
    });
    if (watched.front().revents != 0) {
      const Pair& pair = pairs.emplace_back(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
      if (!at_port(connect, pair.server, target_)) {
        pairs.pop_back();
      }
    }
  }
}

bool Link::carry(Pair& pair, int from, int to) {
  const std::lock_guard lock{mutex_};
  const auto silent = [&] { return cut_ || std::ranges::count(marks_cut_, pair.mark) > 0; };
  if (silent()) {
    pair.was_cut = true;
    return true;
  }
  if (pair.was_cut) {
    return false;
  }
  std::array<char, 16384> buffer;
  const auto size = recv(from, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) {
    return size < 0 && errno == EAGAIN;
  }
  const std::string_view bytes{buffer.data(), static_cast<std::size_t>(size)};
  for (const std::string& mark : marks_) {
    if (from == pair.client && bytes.find(mark) != std::string::npos) {
      pair.mark = mark;
    }
  }
  if (silent()) {
    pair.was_cut = true;
    return true;
  }
  if (from == pair.client && !trigger_.empty() && bytes.find(trigger_) != std::string::npos) {
    trigger_.clear();
    cut_ = true;
  }
  if (from == pair.server && !counted_text_.empty()) {
    for (std::size_t at = 0; (at = bytes.find(counted_text_, at)) != std::string::npos; ++at) {
      ++counted_;
    }
  }
  return send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) == size;
}

}  // namespace seawall::store
