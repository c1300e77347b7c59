// The real program, and the real peers that it is tested among.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "proxy/sidecar.hpp"
#include "support/process.hpp"

namespace seawall::test {

inline std::string at(std::uint16_t port) { return "127.0.0.1:" + std::to_string(port); }

/// Serves and accepts files under `folder`. "/name" is its own port.
class Nginx {
 public:
  /// `parameters` end its `listen` directive, and `directives` join it in the `server` block.
  explicit Nginx(const std::string& parameters = "", const std::string& directives = "")
      : process_({"/usr/sbin/nginx", "-e", "stderr", "-p", folder.path(), "-c",
                  configure(parameters + ";" + directives)}) {
    EXPECT_TRUE(eventually([this] { return Wire{port()}.open(); }));
  }

  [[nodiscard]] std::uint16_t port() const { return reserved_.port(); }
  void signal(int number) const { process_.signal(number); }

  Folder folder;

 private:
  [[nodiscard]] std::string configure(const std::string& rest) const {
    return folder.write("nginx.conf", R"(
        daemon off; master_process off; pid pid; error_log stderr crit; events {}
        http {
          access_log off; client_max_body_size 0; client_body_temp_path .; proxy_temp_path .;
          fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
          server {
            root .; dav_methods PUT; gzip on; gzip_types *;
            location = /name { return 200 $server_port; }
            listen 127.0.0.1:)" + std::to_string(port()) +
                                          " " + rest + " } }");
  }

  ReservedPort reserved_;
  Process process_;
};

class Program {
 public:
  /// `prelude` is run by the shell that then becomes the proxy.
  explicit Program(const std::string& configuration, const std::string& prelude = "true",
                   const std::string& flags = "")
      : process_({"sh", "-c", prelude + R"( && exec "$0" proxy --config "$1" )" + flags,
                  SEAWALL_PROGRAM, folder_.write("seawall.yaml", configuration)}) {
    std::string line = process_.next_error_line();
    for (; !line.empty() && line.find("listening on") == std::string::npos;
         line = process_.next_error_line()) {
      early_.push_back(line);
    }
    EXPECT_NE(line, "") << testing::PrintToString(early_);
    port_ = static_cast<std::uint16_t>(std::stoi(line.substr(line.rfind(':') + 1)));
  }

  /// The next line of the log that has `words`.
  std::string await(const std::string& words) const {
    std::string line = next_line();
    while (!line.empty() && line.find(words) == std::string::npos) {
      line = next_line();
    }
    EXPECT_NE(line, "") << "the log never said: " << words;
    return line;
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::string url(const std::string& path) const {
    return "http://127.0.0.1:" + std::to_string(port_) + path;
  }
  /// Holds "seawall.yaml".
  [[nodiscard]] const Folder& folder() const { return folder_; }
  /// Offers it another file, and waits until the log has `words`.
  std::string reload(const std::string& configuration,
                     const std::string& words = "reloaded") const {
    folder_.write("seawall.yaml", configuration);
    process_.signal(SIGHUP);
    return await(words);
  }
  Process& process() { return process_; }

 private:
  std::string next_line() const {
    if (early_.empty()) {
      return process_.next_error_line();
    }
    std::string line = std::move(early_.front());
    early_.pop_front();
    return line;
  }

  /// What was logged before the proxy said that it listens.
  mutable std::deque<std::string> early_;
  Folder folder_;
  Process process_;
  std::uint16_t port_ = 0;
};

inline std::string curl(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"curl", "-q", "--noproxy", "*", "--fail", "-sS"});
  const Ending ending = Process{arguments}.wait();
  EXPECT_EQ(ending.status, 0) << ending.err;
  return ending.out;
}

}  // namespace seawall::test
