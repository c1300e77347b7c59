#include "cli/lifecycle/control_protocol.hpp"

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

#include <sys/socket.h>
#include <unistd.h>

namespace seawall::cli::control {
namespace {

/// Room for a word and a path. Anything longer is cut, and so is not understood.
constexpr std::size_t most_message_bytes = PATH_MAX + 64;

struct alignas(cmsghdr) RoomForDescriptor {
  std::array<char, CMSG_LEN(sizeof(int))> bytes{};
};

}  // namespace

void send(const net::Descriptor& connection, std::string_view text, const net::Descriptor* socket) {
  std::string bytes{text};
  iovec part{bytes.data(), bytes.size()};
  RoomForDescriptor room;
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  if (socket != nullptr) {
    message.msg_control = &room;
    message.msg_controllen = room.bytes.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = room.bytes.size();
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    const int number = socket->number();
    std::memcpy(CMSG_DATA(header), &number, sizeof number);
  }
  sendmsg(connection.number(), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<Message> receive(const net::Descriptor& connection) {
  Message result{.text = std::string(most_message_bytes, '\0')};
  iovec part{result.text.data(), result.text.size()};
  RoomForDescriptor room;
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = &room;
  message.msg_controllen = room.bytes.size();
  const ssize_t size = recvmsg(connection.number(), &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size < 0) {
    return errno == EAGAIN ? std::nullopt : std::optional{Message{}};
  }
  result.text.resize(size);
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header && header->cmsg_type == SCM_RIGHTS) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    result.socket = net::Descriptor{number};
  }
  return result;
}

bool trusts_peer(const net::Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

}  // namespace seawall::cli::control
