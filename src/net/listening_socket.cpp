#include "net/listening_socket.hpp"

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

namespace seawall::net {
namespace {

/// 0 unless there is a socket at `path`.
ino_t socket_inode(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/// A process that was killed leaves its socket's file behind.
void remove_if_stale(const Address& address) {
  const Descriptor probe{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (socket_inode(address.path()) != 0 &&
      connect(probe.number(), address.raw(), Address::raw_size) != 0 && errno == ECONNREFUSED) {
    unlink(address.path().c_str());
  }
}

/// Accepted sockets inherit it.
bool set_no_delay(int socket) {
  constexpr int on = 1;
  return setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0;
}

bool prepare(int socket, const Address& address) {
  constexpr int on = 1;
  constexpr int no = 0;
  if (address.is_file()) {
    remove_if_stale(address);
    return true;
  }
  // "::" takes IPv4 too, whatever the system's default.
  return setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
         set_no_delay(socket) &&
         (address.family() != AF_INET6 ||
          setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no) == 0);
}

/// Empty for any other kind of address.
std::string abstract_name(const Address& address) {
  const char* path = reinterpret_cast<const sockaddr_un*>(address.raw())->sun_path;
  return address.is_file() && path[0] == '\0' ? path + 1 : "";
}

[[noreturn]] void fail_to_listen(const Address& address) {
  const int error = errno;
  const std::string name = abstract_name(address);
  throw std::system_error(error, std::generic_category(),
                          "cannot listen on " + (name.empty() ? address.text() : '@' + name));
}

}  // namespace

Address unix_address(std::string name) {
  if (name.starts_with('@')) {
    name.front() = '\0';
  }
  return Address::of_file(name);
}

socklen_t size_of(const Address& address) {
  const std::size_t name = abstract_name(address).size();
  return name == 0 ? Address::raw_size
                   : static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name);
}

std::string canonical_name(const Address& address) {
  if (!address.is_file()) {
    return address.text();
  }
  if (const std::string name = abstract_name(address); !name.empty()) {
    return '@' + name;
  }
  std::error_code error;
  const auto path =
      std::filesystem::weakly_canonical(std::filesystem::absolute(address.path(), error), error);
  return error ? address.text() : "unix:" + path.string();
}

ListeningSocket::ListeningSocket(const Address& address, std::optional<mode_t> mode, int type)
    : socket_(::socket(address.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const int number = socket_.number();
  socklen_t size = Address::raw_size;
  const bool listening =
      socket_ && prepare(number, address) && bind(number, address.raw(), size_of(address)) == 0 &&
      (!mode || address.path().empty() || chmod(address.path().c_str(), *mode) == 0) &&
      listen(number, backlog) == 0 && getsockname(number, address_.raw(), &size) == 0;
  if (!listening) {
    fail_to_listen(address);
  }
  inode_ = socket_inode(address.path());
}

ListeningSocket::ListeningSocket(Descriptor inherited, const Address& address)
    : socket_(std::move(inherited)),
      address_(address),
      inode_(socket_inode(address.path())),
      shared_(true) {
  const int number = socket_.number();
  if (fcntl(number, F_SETFL, O_NONBLOCK) != 0 || fcntl(number, F_SETFD, FD_CLOEXEC) != 0 ||
      !(address.is_file() || set_no_delay(number))) {
    fail_to_listen(address);
  }
}

ListeningSocket::~ListeningSocket() {
  if (!shared_ && has_file()) {
    unlink(address_.path().c_str());
  }
}

bool ListeningSocket::reachable() const { return address_.path().empty() || has_file(); }

void ListeningSocket::set_mode(mode_t mode) const {
  if (has_file()) {
    chmod(address_.path().c_str(), mode);
  }
}

// Another process may have put its own in the same place.
bool ListeningSocket::has_file() const {
  return inode_ != 0 && socket_inode(address_.path()) == inode_;
}

}  // namespace seawall::net
