#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <hiredis.h>
#include <poll.h>
#include <sys/socket.h>

#include "store/component.hpp"
#include "store/deadline.hpp"
#include "store/redis.hpp"

namespace seawall::store {
namespace {

using Handle = std::unique_ptr<redisContext, void (*)(redisContext*)>;
using RawReply = std::unique_ptr<redisReply, void (*)(void*)>;

std::string encode(const RedisCommand& command) {
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* encoded = nullptr;
  const auto size =
      redisFormatCommandArgv(&encoded, static_cast<int>(words.size()), words.data(), sizes.data());
  const std::unique_ptr<char, void (*)(char*)> owned{encoded, redisFreeCommand};
  if (size < 0) {
    throw std::bad_alloc{};
  }
  return {encoded, static_cast<std::size_t>(size)};
}

RedisReply decode(const redisReply& raw) {
  RedisReply reply{.integer = raw.integer};
  if (raw.str != nullptr) {
    reply.text.assign(raw.str, raw.len);
  }
  for (const redisReply* element : std::span{raw.element, raw.elements}) {
    reply.elements.push_back(decode(*element));
  }
  return reply;
}

/// Redis answers with an error also while it starts, fails over or is short of something.
Cause cause_of(std::string_view error) {
  constexpr std::array passing{"LOADING ",    "BUSY ",    "READONLY ", "MASTERDOWN ",
                               "NOREPLICAS ", "MISCONF ", "OOM ",      "ERR max number of clients"};
  const auto matches = [&](const char* start) { return error.starts_with(start); };
  return std::ranges::any_of(passing, matches) ? Cause::unavailable : Cause::refused;
}

class Hiredis final : public Redis {
 public:
  explicit Hiredis(Handle handle) : handle_(std::move(handle)) {}

  [[nodiscard]] bool usable() noexcept override { return in_step_ && !readable(handle_->fd); }

  Answer<std::vector<RedisReply>> run(std::span<const RedisCommand> commands,
                                      TimePoint deadline) override {
    std::string request;
    for (const RedisCommand& command : commands) {
      request += encode(command);
    }
    in_step_ = false;
    if (const auto sent = send_all(request, deadline); !sent) {
      return sent.error();
    }
    std::vector<RedisReply> replies;
    while (replies.size() < commands.size()) {
      const auto raw = receive(deadline);
      if (!raw) {
        return raw.error();
      }
      replies.push_back(decode(**raw));
      if ((*raw)->type == REDIS_REPLY_ERROR) {
        return Failure{cause_of(replies.back().text), replies.back().text};
      }
    }
    in_step_ = true;
    return replies;
  }

 private:
  /// Not left to hiredis, whose writes raise SIGPIPE in the application.
  Answer<void> send_all(std::string_view request, TimePoint deadline) {
    for (std::size_t done = 0; done < request.size();) {
      const Cause cause = done == 0 ? Cause::unavailable : Cause::unknown;
      if (!wait_for(handle_->fd, POLLOUT, deadline)) {
        return Failure{cause, "the command could not be sent before the deadline"};
      }
      const auto sent = send(handle_->fd, &request[done], request.size() - done, MSG_NOSIGNAL);
      if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        return Failure{cause, std::generic_category().message(errno)};
      }
      done += std::max<ssize_t>(sent, 0);
    }
    return {};
  }

  Answer<RawReply> receive(TimePoint deadline) {
    void* reply = nullptr;
    while (redisGetReplyFromReader(handle_.get(), &reply) == REDIS_OK) {
      if (reply != nullptr) {
        return RawReply{static_cast<redisReply*>(reply), freeReplyObject};
      }
      if (!wait_for(handle_->fd, POLLIN, deadline)) {
        return Failure{Cause::unknown, "no answer came before the deadline"};
      }
      if (redisBufferRead(handle_.get()) != REDIS_OK) {
        break;
      }
    }
    return Failure{Cause::unknown, handle_->errstr};
  }

  Handle handle_;
  /// Whether every command that was sent has had its reply.
  bool in_step_ = true;
};

Answer<std::unique_ptr<Redis>> connect(const Url& url, TimePoint deadline) {
  const auto password = password_for(url);
  if (!password) {
    return password.error();
  }
  const Host& host = url.hosts.front();
  Handle handle{redisConnectNonBlock(host.name.c_str(), host.port), redisFree};
  if (!handle || handle->err != 0) {
    return Failure{Cause::unavailable, handle ? handle->errstr : "out of memory"};
  }
  fcntl(handle->fd, F_SETFD, FD_CLOEXEC);

  std::vector<RedisCommand> greeting;
  if (!password->empty()) {
    greeting.push_back(url.user.empty() ? RedisCommand{"AUTH", *password}
                                        : RedisCommand{"AUTH", url.user, *password});
  }
  if (!url.path.empty()) {
    greeting.push_back({"SELECT", url.path});
  }
  std::unique_ptr<Redis> connection = std::make_unique<Hiredis>(std::move(handle));
  const auto greeted = connection->run(greeting, deadline);
  if (greeted) {
    return connection;
  }
  if (greeted.error().cause == Cause::refused) {
    // The server's own words can quote the command, and so the password.
    return Failure{Cause::refused, "the user, the password or the database number was refused"};
  }
  return Failure{Cause::unavailable, greeted.error().message};
}

}  // namespace

extern "C" const Component<Redis> seawall_redis{connect};

}  // namespace seawall::store
