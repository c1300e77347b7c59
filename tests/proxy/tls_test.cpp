// TLS on both sides, with curl and openssl as clients and nginx as the upstream.
#include <csignal>
#include <thread>

#include <gmock/gmock.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "proxy/certificates.hpp"
#include "proxy/peers.hpp"

namespace seawall::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Ending try_curl(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"curl", "-q", "--noproxy", "*", "--fail", "-sS"});
  return Process{arguments}.wait();
}

/// All that `openssl s_client` prints when it sends `request` and reads to the end.
std::string s_client(std::uint16_t port, const std::string& flags,
                     const std::string& request = "GET / HTTP/1.0\r\n\r\n") {
  return Process{
      {"sh", "-c",
       R"(printf %s "$0" | openssl s_client -ign_eof -connect )" + at(port) + " " + flags + " 2>&1",
       request}}
      .wait()
      .out;
}

class Tls : public testing::Test {
 protected:
  Tls() { ca.issue("server", "IP:127.0.0.1,DNS:localhost"); }

  /// `more` are further keys of the listener's `tls`.
  [[nodiscard]] Settings listening(const std::string& more = "") const {
    return {.listener = "tls: {" + ca.identity("server") + ", " + more + "}"};
  }

  /// "/seen" tells the SNI name, the Host, the client's subject and whether it resumed a session.
  [[nodiscard]] Nginx secure_nginx(const std::string& name = "server",
                                   const std::string& more = "") const {
    return Nginx{"ssl", "ssl_certificate " + ca.pem(name) + "; ssl_certificate_key " +
                            ca.key(name) + "; ssl_protocols TLSv1.2 TLSv1.3; location = /seen " +
                            "{ return 200 '$ssl_server_name|$http_host|$ssl_client_s_dn|" +
                            "$ssl_session_reused'; }" + more};
  }

  [[nodiscard]] static std::string reaching(const std::string& endpoints, const std::string& keys,
                                            const std::string& listener = "") {
    return "threads: 1\nlisteners: [{address: 0, routes: [{upstream: app}], " + listener +
           "}]\nupstreams: {app: {endpoints: [" + endpoints + "], " + keys + "}}\n";
  }

  [[nodiscard]] std::string trusting(const std::string& more = "") const {
    return "tls: {ca: " + ca.pem("ca") + ", " + more + "}";
  }

  static std::string https(std::uint16_t port) { return "https://" + at(port); }
  static config::Config parsed(const std::string& text) {
    return config::parse(text, "t.yaml", {});
  }

  Authority ca;
  Origin origin{response(200, "hello")};
};

TEST_F(Tls, LargeBodiesCrossBothSidesIntact) {
  const Nginx nginx = secure_nginx();
  const Program proxy{reaching(https(nginx.port()), trusting(), listening().listener)};
  const std::string bytes = noise(16'000'000);
  const std::string file = nginx.folder.write("source", bytes);
  const std::string url = https(proxy.port()) + "/copy";
  curl({"--http1.1", "--cacert", ca.pem("ca"), "-T", file, url});
  EXPECT_TRUE(curl({"--http1.1", "--cacert", ca.pem("ca"), url}) == bytes);
  EXPECT_TRUE(curl({"--http1.1", "--cacert", ca.pem("ca"), "--tls-max", "1.2", "--limit-rate",
                    "40M", url}) == bytes);
}

TEST_F(Tls, TheCertificateFollowsTheNameAndAnExactOneBeatsAWildcard) {
  ca.issue("wild", "DNS:*.shop.test");
  ca.issue("exact", "DNS:pay.shop.test");
  const Sidecar proxy{origin, listening("more_certificates: [{" + ca.identity("wild") + "}, {" +
                                        ca.identity("exact") + "}]")};
  const auto subject = [](const std::string& name) {
    return testing::ContainsRegex("subject=CN ?= ?" + name);
  };
  EXPECT_THAT(s_client(proxy.port(), "-servername www.shop.test"), subject("wild"));
  EXPECT_THAT(s_client(proxy.port(), "-servername PAY.shop.test -tls1_2"), subject("exact"));
  EXPECT_THAT(s_client(proxy.port(), "-servername other.test"), subject("server"));
  EXPECT_THAT(s_client(proxy.port(), "-servername www.shop.test -tlsextdebug"),
              HasSubstr(R"(server extension "server name")"));
  EXPECT_THAT(s_client(proxy.port(), "-noservername"), subject("server"));
}

TEST_F(Tls, AlpnPrefersHttp2AndOldOrForeignProtocolsAreRefused) {
  const Sidecar proxy{origin, {.listener = listening().listener, .limits = "idle_timeout: 300ms"}};
  EXPECT_THAT(s_client(proxy.port(), "-alpn http/1.1"), HasSubstr("ALPN protocol: http/1.1"));
  EXPECT_THAT(s_client(proxy.port(), "-alpn http/1.1,h2"), HasSubstr("ALPN protocol: h2"));
  EXPECT_THAT(s_client(proxy.port(), "-alpn imap"), HasSubstr("no application protocol"));
  EXPECT_THAT(s_client(proxy.port(), "-tls1_1 -cipher DEFAULT@SECLEVEL=0"),
              HasSubstr("alert protocol version"));
}

TEST_F(Tls, AClientResumesItsSessionAndIsToldOfTheEnd) {
  const Sidecar proxy{origin, listening()};
  const std::string first = s_client(proxy.port(), "-sess_out " + ca.file("session"));
  EXPECT_THAT(first, HasSubstr("New, TLSv1.3"));
  EXPECT_THAT(first, HasSubstr("hello"));
  EXPECT_THAT(first, Not(HasSubstr("unexpected eof")));
  EXPECT_THAT(s_client(proxy.port(), "-sess_in " + ca.file("session")), HasSubstr("Reused, TLS"));
}

TEST_F(Tls, OnlyAClientWithACertificateFromTheAuthorityIsServed) {
  const Authority other;
  ca.issue("client");
  other.issue("client");
  const Program proxy{yaml({origin.port()}, listening("client_ca: " + ca.pem("ca")))};
  const auto ask = [&](const Authority* issuer) {
    std::vector<std::string> arguments{"--http1.1", "--cacert", ca.pem("ca"), https(proxy.port())};
    if (issuer != nullptr) {
      arguments.insert(arguments.end(),
                       {"--cert", issuer->pem("client"), "--key", issuer->key("client")});
    }
    return try_curl(arguments).out;
  };
  EXPECT_EQ(ask(nullptr), "");
  EXPECT_THAT(proxy.await("TLS handshake with client"), HasSubstr("did not return a certificate"));
  EXPECT_EQ(ask(&other), "");
  EXPECT_EQ(ask(&ca), "hello");
  EXPECT_EQ(origin.count(), 1);
}

TEST_F(Tls, AHandshakeThatStallsIsCutOffAndLogged) {
  const Program proxy{
      yaml({origin.port()}, {.listener = listening().listener, .limits = "head_timeout: 50ms"})};
  Wire wire{proxy.port()};
  wire.send("\x16\x03\x01");
  EXPECT_TRUE(wire.ends());
  proxy.await("TLS handshake with client 127.0.0.1 failed: the peer did not finish it in time");
}

TEST_F(Tls, CleartextOnATlsListenerIsLoggedAsSuch) {
  const Program proxy{yaml({origin.port()}, listening())};
  EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 0);
  proxy.await("the peer does not speak TLS");
}

TEST_F(Tls, TheUpstreamLearnsTheSchemeAndOnlyATrustedPeerMayClaimAnother) {
  const std::string claim = get("/", "X-Forwarded-Proto: https\r\n");
  s_client(Sidecar{origin, listening()}.port(), "");
  Sidecar{origin}.ask(get());
  Sidecar{origin}.ask(claim);
  Sidecar{origin, {.listener = "trusted_peers: []"}}.ask(claim);
  std::vector<std::string> schemes;
  for (const Message& each : origin.requests()) {
    schemes.push_back(each.field("X-Forwarded-Proto"));
  }
  EXPECT_THAT(schemes, testing::ElementsAre("https", "http", "https", "http"));
}

TEST_F(Tls, SniAndHostFollowTheEndpointsNameUnlessTheFileSaysOtherwise) {
  ca.issue("many", "IP:127.0.0.1,DNS:localhost,DNS:api.test,DNS:edge.test");
  const Nginx nginx = secure_nginx("many");
  const std::string named = "localhost:" + std::to_string(nginx.port());
  const auto ask = [&](const std::string& endpoint, const std::string& keys) {
    const Program proxy{reaching(endpoint, keys)};
    return Wire{proxy.port()}.ask("GET /seen HTTP/1.1\r\nHost: caller\r\n\r\n").body;
  };
  EXPECT_EQ(ask("https://" + named, trusting()), "localhost|" + named + "||.");
  EXPECT_EQ(ask(https(nginx.port()), trusting()), "|caller||.");
  EXPECT_EQ(ask(https(nginx.port()), "host: api.test, " + trusting()), "api.test|api.test||.");
  EXPECT_EQ(ask(https(nginx.port()), trusting("server_name: edge.test")), "edge.test|caller||.");
}

TEST_F(Tls, ANewConnectionToTheUpstreamResumesTheLastSession) {
  const Nginx nginx = secure_nginx("server", "keepalive_timeout 0;");
  const Program proxy{reaching(https(nginx.port()), trusting())};
  EXPECT_THAT(Wire{proxy.port()}.ask(get("/seen")).body, testing::EndsWith("|."));
  EXPECT_THAT(Wire{proxy.port()}.ask(get("/seen")).body, testing::EndsWith("|r"));
}

TEST_F(Tls, AFailedHandshakeWithTheUpstreamIsNotSentAndItsCauseIsLogged) {
  const Nginx nginx = secure_nginx();
  const Nginx cleartext;
  const Nginx unwilling = secure_nginx("server", "ssl_reject_handshake on;");
  const Origin silent{hang};
  const auto expect = [](std::uint16_t port, const std::string& keys, const std::string& error,
                         const std::string& cause) {
    const Program proxy{reaching(https(port), "retry: off, " + keys)};
    const Message answer = Wire{proxy.port()}.ask(request("POST", "/seen", "pay"));
    EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=" + error);
    EXPECT_EQ(answer.field("Seawall-Outcome"), "not-sent");
    EXPECT_THAT(proxy.await("TLS handshake with"), HasSubstr(at(port) + " failed: " + cause));
  };
  expect(nginx.port(), "", "tls_certificate_error", "unable to get local issuer certificate");
  expect(nginx.port(), trusting("server_name: other.test"), "tls_certificate_error",
         "hostname mismatch");
  expect(cleartext.port(), trusting(), "tls_protocol_error", "the peer does not speak TLS");
  expect(unwilling.port(), trusting(), "tls_alert_received", "tlsv1 unrecognized name");
  expect(silent.port(), "connect_timeout: 200ms, " + trusting(), "connection_timeout",
         "the peer did not finish it in time");
}

TEST_F(Tls, APostGoesToAnotherReplicaWhenOneHasTheWrongCertificate) {
  ca.issue("wrong", "IP:127.0.0.9");
  const Nginx wrong = secure_nginx("wrong");
  const Nginx right = secure_nginx();
  const Program proxy{reaching(https(wrong.port()) + ", " + https(right.port()), trusting())};
  for (int i = 0; i < 30; ++i) {
    EXPECT_EQ(Wire{proxy.port()}.ask(request("POST", "/name", "pay")).body,
              std::to_string(right.port()));
  }
  proxy.await("IP address mismatch");
}

TEST_F(Tls, VerificationGoesByTheSystemsAuthoritiesOrCanBeSwitchedOff) {
  const Nginx nginx = secure_nginx();
  const Program by_system{reaching(https(nginx.port()), ""),
                          "export SSL_CERT_FILE=" + ca.pem("ca")};
  const Program blind{reaching(https(nginx.port()), "tls: {verify: off}")};
  EXPECT_EQ(Wire{by_system.port()}.ask(get("/seen")).status(), 200);
  EXPECT_EQ(Wire{blind.port()}.ask(get("/seen")).status(), 200);
}

TEST_F(Tls, TheProxyShowsItsOwnCertificateToAnUpstreamThatAsks) {
  ca.issue("sidecar");
  const Nginx nginx =
      secure_nginx("server", "ssl_verify_client on; ssl_client_certificate " + ca.pem("ca") + ";");
  const Program proxy{reaching(https(nginx.port()), trusting(ca.identity("sidecar")))};
  EXPECT_THAT(Wire{proxy.port()}.ask(get("/seen")).body, HasSubstr("|CN=sidecar|"));
}

// In TLS 1.3 the refusal comes only after the request has been written.
TEST_F(Tls, ARequestIsNotSentIfTheUpstreamRejectsTheProxysCertificate) {
  const Sidecar strict{origin, listening("client_ca: " + ca.pem("ca"))};
  const Program proxy{reaching(https(strict.port()), "retry: off, " + trusting())};
  const Message answer = Wire{proxy.port()}.ask(request("POST", "/", "pay"));
  EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=tls_alert_received");
  EXPECT_EQ(answer.field("Seawall-Outcome"), "not-sent");
}

/// Serves one request, but first asks for new keys, in the way that `version` has for it.
/// No program does that without reading the replies.
void pester_and_answer(int listener, const Authority& ca, int version, int times) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  const std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  SSL_CTX_set_max_proto_version(context.get(), version);
  SSL_CTX_use_certificate_chain_file(context.get(), ca.pem("server").c_str());
  SSL_CTX_use_PrivateKey_file(context.get(), ca.key("server").c_str(), SSL_FILETYPE_PEM);
  const std::shared_ptr<SSL> owner{SSL_new(context.get()), SSL_free};
  SSL* ssl = owner.get();
  const int connection = accept(listener, nullptr, nullptr);
  BIO* wire = BIO_new_socket(connection, BIO_CLOSE);
  SSL_set_bio(ssl, wire, wire);
  std::array<char, 4096> input{};
  ASSERT_EQ(SSL_accept(ssl), 1);
  ASSERT_GT(SSL_read(ssl, input.data(), input.size()), 0);
  for (int i = 0; i < times; ++i) {
    version == TLS1_2_VERSION ? SSL_renegotiate(ssl)
                              : SSL_key_update(ssl, SSL_KEY_UPDATE_REQUESTED);
    SSL_do_handshake(ssl);
  }
  const std::string answer = response(200, "hello", "Connection: close\r\n");
  SSL_write(ssl, answer.data(), static_cast<int>(answer.size()));
  while (recv(connection, input.data(), input.size(), 0) > 0) {
  }
}

TEST_F(Tls, APeerCannotPileUpRepliesByAskingForNewKeys) {
  for (const auto& [version, times, status] : {std::tuple{TLS1_2_VERSION, 11'000, 502},
                                               {TLS1_3_VERSION, 11'000, 502},
                                               {TLS1_3_VERSION, 100, 200}}) {
    const ReservedPort upstream;
    ASSERT_EQ(listen(upstream.socket(), 1), 0);
    const Program proxy{reaching(https(upstream.port()), "retry: off, " + trusting())};
    const std::jthread server{pester_and_answer, upstream.socket(), std::cref(ca), version, times};
    EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), status);
  }
}

TEST_F(Tls, HealthChecksSpeakTlsAndFailOnABadCertificate) {
  ca.issue("wrong", "IP:127.0.0.9");
  const Nginx wrong = secure_nginx("wrong");
  const Nginx right = secure_nginx("server", "access_log checks;");
  const Program proxy{reaching(https(wrong.port()) + ", " + https(right.port()),
                               "health: {path: /name, interval: 50ms}, " + trusting())};
  proxy.await("replica " + at(wrong.port()) + " taken out");
  EXPECT_TRUE(eventually([&] {
    std::string line;
    std::getline(std::ifstream{right.folder.path() + "/checks"}, line);
    return line.find("seawall-health") != std::string::npos;
  }));
}

TEST_F(Tls, AReloadReadsTheCertificatesOfBothSidesAgain) {
  const Nginx nginx = secure_nginx();
  const Authority other;
  const std::string believed = ca.file("believed.pem");
  std::filesystem::copy_file(other.pem("ca"), believed);
  const std::string text = reaching(https(nginx.port()), "tls: {ca: " + believed + "}, retry: off",
                                    listening().listener);
  proxy::Proxy proxy{parsed(text)};
  const std::string ask = "GET /name HTTP/1.0\r\n\r\n";
  const std::string flags = "-verify_hostname renewed.test -CAfile " + ca.pem("ca");
  const std::string before = s_client(proxy.ports().front(), flags, ask);
  EXPECT_THAT(before, HasSubstr("hostname mismatch"));
  EXPECT_THAT(before, HasSubstr("tls_certificate_error"));

  ca.issue("server", "DNS:renewed.test");
  std::filesystem::copy_file(ca.pem("ca"), believed,
                             std::filesystem::copy_options::overwrite_existing);
  proxy.reload(parsed(text));
  const std::string after = s_client(proxy.ports().front(), flags, ask);
  EXPECT_THAT(after, HasSubstr("Verification: OK"));
  EXPECT_THAT(after, HasSubstr("200 OK"));
}

TEST_F(Tls, AReloadKeepsTheConnectionsToAnUpstreamUnlessItsTlsHasChanged) {
  ca.issue("sidecar");
  const Nginx nginx =
      secure_nginx("server", "location = /uses { return 200 $connection_requests; }");
  const auto file = [&](const std::string& more) {
    return parsed(reaching(https(nginx.port()), trusting(more)));
  };
  proxy::Proxy proxy{file("")};
  Wire wire{proxy.ports().front()};
  EXPECT_EQ(wire.ask(get("/uses")).body, "1");
  proxy.reload(file(""));
  EXPECT_EQ(wire.ask(get("/uses")).body, "2");
  proxy.reload(file(ca.identity("sidecar")));
  EXPECT_EQ(wire.ask(get("/uses")).body, "1");
}

TEST_F(Tls, OneExpiredCertificateIsLoggedAndDoesNotStopTheOthers) {
  ASSERT_EQ(Process({"faketime", "2020-01-01", "openssl", "req", "-x509", "-key", ca.key("server"),
                     "-subj", "/CN=old", "-out", ca.pem("old")})
                .wait()
                .status,
            0);
  const Program proxy{
      yaml({origin.port()}, listening("more_certificates: {certificate: " + ca.pem("old") +
                                      ", key: " + ca.key("server") + "}"))};
  proxy.await(R"(the certificate "/CN=old" expired on)");
  EXPECT_EQ(curl({"--cacert", ca.pem("ca"), "--http1.1", https(proxy.port())}), "hello");
}

TEST_F(Tls, ACleartextConnectionDoesNotOutliveItsListenersChangeToTls) {
  proxy::Proxy proxy{parsed(yaml({origin.port()}, {}))};
  Wire wire{proxy.ports().front()};
  EXPECT_EQ(wire.ask(get()).field("Connection"), "");
  proxy.reload(parsed(yaml({origin.port()}, listening())));
  EXPECT_EQ(wire.ask(get()).field("Connection"), "close");
}

TEST_F(Tls, CheckSaysWhatIsWrongWithACertificateOrAKey) {
  const auto make = [this](const std::string& command) {
    EXPECT_EQ((Process{{"sh", "-c", R"(cd "$0" && )" + command, ca.folder.path()}}.wait().status),
              0);
  };
  const auto check = [this](const std::string& certificate, const std::string& key) {
    const Settings settings{.listener =
                                "tls: {certificate: " + certificate + ", key: " + key + "}"};
    const std::string file = ca.folder.write("seawall.yaml", yaml({origin.port()}, settings));
    const Ending ending = Process{{SEAWALL_PROGRAM, "check", file}}.wait();
    return ending.status == 0 ? "ok" : ending.err;
  };
  make(R"(openssl pkey -in server.key -aes128 -passout pass:secret -out locked.key &&
          openssl x509 -in server.pem -outform der -out binary.der &&
          head -c 300 server.pem > short.pem &&
          cat server.pem server.key | iconv -t UTF-16 > wide.pem &&
          (cat server.key; printf '\n\357\273\277'; cat server.pem) > marked.pem &&
          (head -c -1 server.pem; cat ca.pem server.key) > joined.pem &&
          faketime 2020-01-01 openssl req -x509 -key server.key -subj /CN=old -out old.pem &&
          openssl req -x509 -newkey rsa:1024 -noenc -subj /CN=weak -out weak.pem -keyout weak.key &&
          (printf '\357\273\277'; cat server.key server.pem ca.pem | sed 's/$/\r/') > windows.pem)");
  EXPECT_EQ(check("server.pem", "server.key"), "ok");
  for (const char* saved : {"windows.pem", "wide.pem", "marked.pem", "joined.pem"}) {
    EXPECT_EQ(check(saved, saved), "ok");
  }
  EXPECT_THAT(check("absent.pem", "server.key"), HasSubstr("cannot be read: No such file"));
  EXPECT_THAT(check("server.key", "server.pem"), HasSubstr("holds no certificate"));
  EXPECT_THAT(check("binary.der", "server.key"), HasSubstr("it must be PEM"));
  EXPECT_THAT(check("short.pem", "server.key"), HasSubstr("damaged or cut short"));
  EXPECT_THAT(check("old.pem", "server.key"), HasSubstr("expired on 2020-01-3"));
  EXPECT_THAT(check("weak.pem", "weak.key"), HasSubstr("key too small"));
  EXPECT_THAT(check("server.pem", "ca.key"),
              HasSubstr(R"(not the key of the certificate "/CN=server")"));
  EXPECT_THAT(check("server.pem", "locked.key"), HasSubstr("locked by a passphrase"));
}

}  // namespace
}  // namespace seawall::test
