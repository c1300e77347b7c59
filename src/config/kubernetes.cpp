#include "config/kubernetes.hpp"

#include <filesystem>

#include "config/address.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"

namespace seawall::config {
namespace {

Address parse_api_server(std::string_view text) {
  // The token is a credential, so it never travels in clear.
  if (!lower_case(trimmed(text)).starts_with("https://")) {
    throw BadValue{"must begin with https://, as in https://10.0.0.1:6443"};
  }
  return parse_server_address_in(text, {});
}

Reader into_credential_file(std::string& path) {
  return [&path](const Setting& setting) {
    const std::string name = setting.text();
    if (name.empty() || name.find("-----") != npos) {
      throw BadValue{"must be the path of a file"};
    }
    path = std::filesystem::path{setting.folder()} / name;
  };
}

}  // namespace

Reader into_kubernetes(Kubernetes& kubernetes) {
  return [&kubernetes](const Setting& setting) {
    setting.read_keys({
        {"server", into(kubernetes.server, parse_api_server)},
        {"ca", into_credential_file(kubernetes.ca)},
        {"token_file", into_credential_file(kubernetes.token_file)},
        {"namespace", into(kubernetes.namespace_name, parse_kubernetes_name)},
        refused("token", R"(expires, so it is read from a file; name that in "token_file")"),
    });
  };
}

}  // namespace seawall::config
