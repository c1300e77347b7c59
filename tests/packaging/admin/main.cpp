// Makes a call through a guard of seawall.yaml, and has curl fetch the metrics and the live page.
#include <cstdlib>
#include <string>

#include <seawall/admin_listener.hpp>

int main() {
  const seawall::Settings settings{"seawall.yaml"};
  const seawall::AdminListener admin{settings};
  settings.guard("stock").call([] {}).value();
  const std::string command =
      "curl -q --noproxy '*' -fsS " + admin.url() + "/metrics " + admin.url() + "/";
  return std::system(command.c_str()) == 0 ? 0 : 1;  // NOLINT: the command is the test's own.
}
