// A connection on a loop, with its buffers, its backpressure and, if it has any, its TLS.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "net/address.hpp"
#include "net/connect_failure.hpp"
#include "net/loop.hpp"
#include "net/tls.hpp"

namespace seawall::net {

class TlsSession;

/// The owner is called only from the loop, never from inside a call that it made itself. A closed
/// socket must live on until the loop next runs its tasks.
class Socket final : private Watcher {
 public:
  class Owner {
   public:
    /// Returns how many bytes it used. The rest are offered again: at once if it used some,
    /// otherwise when more have come.
    virtual std::size_t on_bytes(std::string_view bytes) = 0;
    /// All input has been offered. `error` is an `errno`, or 0 for an orderly end. Under TLS an
    /// end is orderly only if the peer announced it, since anybody can forge the other kind.
    virtual void on_input_end(int error) = 0;
    /// The socket is no longer `congested`.
    virtual void on_drained() = 0;
    /// The peer has closed while reading is paused.
    virtual void on_hang_up() {}

   protected:
    ~Owner() = default;
  };

  Socket(Loop& loop, Owner& owner);
  ~Socket();

  /// A failure of any of these comes through `on_input_end`. With `tls`, the socket is `connected`
  /// only after the handshake, which `on_drained` announces and which the owner must bound in time.
  void adopt(Descriptor descriptor, std::shared_ptr<const TlsServer> tls = {});
  /// `fallback`, if it is set, is tried when `address` cannot be connected to.
  void connect(const Address& address, const std::optional<Address>& fallback = {},
               std::shared_ptr<const TlsClient> tls = {}, Alpn alpn = Alpn::http1);
  /// Goes on with the connection of `other`, which is left closed. `unread` is offered first: it
  /// is what `on_bytes` has not used if this is called from there, and else `other.unread()`.
  void take_over(Socket& other, std::string_view unread);

  /// Queues small pieces. What is queued in one turn of the loop leaves in one system call. Once
  /// the peer is gone, output is dropped, and reading tells what happened.
  template <class... Parts>
  void queue(const Parts&... parts) {
    output_.append(parts...);
    service_.schedule();
  }
  /// The same for a piece of any size. A large one is copied only if the kernel has no room.
  void write(std::string_view bytes);
  /// Hands the kernel what is queued without waiting for the end of the turn, and then `more`.
  void flush(std::string_view more = {});

  /// For an owner that has waited too long to be `connected`: logs what stalled.
  void report_timeout();

  void pause(bool paused);
  /// For a protocol that has flow control of its own. Otherwise the allowance bounds each read.
  void read_freely() noexcept { reads_freely_ = true; }
  /// Ends the output, which must have been flushed.
  void shut_down();
  void close() noexcept;
  /// Closes without TLS's close_notify, so that the peer can tell that data may be missing.
  void cut() noexcept;
  /// Closes so that the peer sees an error, and so that no port lingers in TIME_WAIT.
  void reset() noexcept;

  [[nodiscard]] bool connected() const noexcept { return connected_; }
  /// Still connecting, or the peer is not keeping up. Writing more only fills memory.
  [[nodiscard]] bool congested() const noexcept { return !writable_ || !connected_; }
  [[nodiscard]] bool paused() const noexcept { return paused_; }
  [[nodiscard]] bool flushed() const noexcept;
  /// A write has failed, so the peer takes no more.
  [[nodiscard]] bool broken() const noexcept { return broken_; }
  /// The peer has done more than to stop sending: nothing can reach it now.
  [[nodiscard]] bool severed() const noexcept { return severed_ || broken_; }
  [[nodiscard]] bool has_input() const noexcept { return readable_ || !input_.empty(); }
  [[nodiscard]] std::string_view unread() const noexcept { return input_.view(); }
  /// The owner's bytes, and only those that the peer may have read.
  [[nodiscard]] std::uint64_t bytes_sent() const noexcept { return bytes_sent_; }
  /// How many of the bytes that left the peer's kernel has not acknowledged.
  [[nodiscard]] std::uint64_t bytes_unacknowledged() const noexcept;
  /// "IP:PORT" with no brackets, or "unix:PID". Empty once the socket is closed.
  [[nodiscard]] std::string local_address() const;
  [[nodiscard]] bool secure() const noexcept { return tls_ != nullptr; }
  /// Whether the handshake settled on HTTP/2.
  [[nodiscard]] bool chose_http2() const noexcept;
  /// For `on_input_end`: what `error` means, if it is that no connection came about.
  [[nodiscard]] std::optional<ConnectFailure> failure_to_connect(int error) const noexcept;
  /// When a byte last moved, or reading was resumed.
  [[nodiscard]] TimePoint active_at() const noexcept { return active_at_; }

 private:
  struct Dialled {
    Address address;
    std::optional<Address> fallback;
    /// Why `address` failed, once the fallback is being tried.
    int error = 0;
  };

  void on_events(std::uint32_t events) override;
  [[nodiscard]] bool dial(const Address& address);
  [[nodiscard]] bool dial_fallback(int& error);
  void fail_to_open(int error) noexcept;
  void serve();
  std::size_t send(Buffer& queue, std::string_view more);
  void send_records();
  void receive();
  void read_once();
  void deliver(std::string_view bytes);
  void decrypt(std::string_view records, std::span<char> space);
  void end_input(int error);
  void log_handshake_failure();
  void log_connect_failure(int error);
  [[nodiscard]] std::size_t offer(std::string_view bytes);
  [[nodiscard]] bool reading() const noexcept { return descriptor_ && !paused_; }

  Loop& loop_;
  Owner& owner_;
  std::unique_ptr<TlsSession> tls_;
  /// Whom it is connecting to, until the transport is up or has failed.
  std::unique_ptr<Dialled> dialled_;
  Descriptor descriptor_;
  int open_error_ = 0;
  Buffer input_;
  Buffer output_;
  Task service_;
  TimePoint active_at_;
  std::uint64_t bytes_sent_ = 0;
  /// The transport is up; `connected_` waits for TLS as well.
  bool reached_ = false;
  bool connected_ = false;
  bool readable_ = false;
  bool writable_ = false;
  bool paused_ = false;
  bool reads_freely_ = false;
  bool hung_up_ = false;
  bool severed_ = false;
  bool broken_ = false;
  bool shutting_down_ = false;
};

}  // namespace seawall::net
