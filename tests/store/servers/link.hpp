// A network link between two loopback ports, which a test can break.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace seawall::store {

/// Relays TCP connections to `target`. Thread-safe.
class Link {
 public:
  explicit Link(std::uint16_t target);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// Goes silent, as when packets are dropped: nothing arrives, and nobody is told.
  void cut() { cut_ = true; }
  /// Delivers the next request that contains `text`, and is cut before its reply.
  void cut_after(std::string text);
  /// Cuts only the connections whose requests have contained one of `marks`, of those given to
  /// `look_for`. That tells apart clients that share the link.
  void cut_senders(std::vector<std::string> marks);
  void look_for(std::vector<std::string> marks);
  /// Starts to count how often `text` is in the replies.
  void count_in_replies(std::string text);
  [[nodiscard]] int counted() const { return counted_; }
  /// Carries new connections again. Those that were open during the cut are closed.
  void mend();

 private:
  struct Pair;

  void relay(const std::stop_token& stop);
  [[nodiscard]] bool carry(Pair& pair, int from, int to);

  std::uint16_t target_;
  std::uint16_t port_;
  int listener_;
  std::atomic<bool> cut_ = false;
  std::mutex mutex_;
  std::string trigger_;
  std::string counted_text_;
  std::atomic<int> counted_ = 0;
  std::vector<std::string> marks_;
  std::vector<std::string> marks_cut_;
  std::jthread thread_;
};

}  // namespace seawall::store
