// A lease in etcd is a key that is tied to one of etcd's own leases, here called its timer. The
// token is the revision that created the key. etcd's lock and election services are not used: in
// 3.4 they can report a lock whose lease has expired.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "store/etcd/gateway.hpp"
#include "store/lease/engine.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace etcd {
namespace {

std::string value_of(const LeaseClaim& claim) { return claim.acquire_id + '\n' + claim.owner; }

std::string owner_in(const Message& entry) {
  const std::string value = entry["value"].bytes();
  return value.substr(value.find('\n') + 1);
}

Message first_of(const Message& list) {
  const auto elements = list.elements();
  return elements.empty() ? Message{} : elements.front();
}

Json one_key(std::string_view key) { return {{"key", base64(key)}}; }

Json keys_under(std::string prefix) {
  Json range = one_key(prefix);
  ++prefix.back();
  range["range_end"] = base64(prefix);
  return range;
}

/// The gateway's 64-bit numbers are strings.
Json timer_id(std::int64_t id) { return {{"ID", std::to_string(id)}}; }

Json created_at(const std::string& key, std::int64_t revision) {
  return {{"target", "CREATE"}, {"key", key}, {"create_revision", std::to_string(revision)}};
}

Json only_operation(const char* name, const Json& request) {
  return Json::array({Json{{name, request}}});
}

class EtcdLeases final : public LeaseEngine {
 public:
  explicit EtcdLeases(const Backend& backend) : gateway_(backend) {
    std::string root = backend.url().path;
    root.erase(root.find_last_not_of('/') + 1);
    root = '/' + (root.empty() ? "seawall" : root);
    leases_ = root + "/leases/";
    jobs_ = root + "/jobs/";
  }

  Answer<Grant> acquire(const LeaseClaim& claim, TimePoint deadline) override {
    const auto found = range(one_key(leases_ + claim.name), deadline);
    SEAWALL_RETURN_IF_FAILED(found);
    const auto entry = first_of((*found)["kvs"]);
    return entry.present() ? recognise(claim, entry, deadline) : create(claim, deadline);
  }

  Answer<bool> renew(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    const auto ttl = extend(claim, grant, deadline);
    return ttl ? Answer<bool>{*ttl > Duration::zero()} : ttl.error();
  }

  Answer<bool> release(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    const std::string key = base64(leases_ + claim.name);
    const Json same_claim{{"target", "VALUE"}, {"key", key}, {"value", base64(value_of(claim))}};
    const Json request{{"compare", Json::array({created_at(key, grant.token), same_claim})},
                       {"success", only_operation("request_delete_range", {{"key", key}})}};
    const auto reply = call("kv/txn", request, Change::once, deadline);
    // The timer, which now holds no key, is left to run out.
    return reply ? Answer<bool>{(*reply)["succeeded"].present()} : reply.error();
  }

  Answer<std::vector<Holder>> holders(std::string_view name, TimePoint deadline) override {
    Json request = name.empty() ? keys_under(leases_) : one_key(leases_ + std::string{name});
    request["limit"] = std::to_string(most_holders_listed);
    const auto found = range(request, deadline);
    SEAWALL_RETURN_IF_FAILED(found);
    std::vector<Holder> all;
    for (const Message& entry : (*found)["kvs"].elements()) {
      const auto timer =
          call("lease/timetolive", timer_id(entry["lease"].number()), Change::none, deadline);
      SEAWALL_RETURN_IF_FAILED(timer);
      all.push_back({entry["key"].bytes().erase(0, leases_.size()), owner_in(entry),
                     entry["create_revision"].number(),
                     std::chrono::seconds{std::max<std::int64_t>((*timer)["TTL"].number(), 0)}});
    }
    return all;
  }

  Answer<bool> is_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    const auto found = range(one_key(jobs_of(name) + std::string{job}), deadline);
    return found ? Answer<bool>{(*found)["kvs"].present()} : found.error();
  }

  Answer<void> mark_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    const auto put =
        call("kv/put", one_key(jobs_of(name) + std::string{job}), Change::repeatable, deadline);
    SEAWALL_RETURN_IF_FAILED(put);
    // Deletes up to two old jobs, so a failure here is made up for after the next job.
    Json request = keys_under(jobs_of(name));
    request.update(Json{{"sort_target", "CREATE"}, {"sort_order", "ASCEND"}, {"limit", "2"}});
    const auto oldest = range(request, deadline);
    auto excess = oldest ? (*oldest)["count"].number() - most_jobs_remembered : 0;
    for (const Message& entry : oldest ? (*oldest)["kvs"].elements() : std::vector<Message>{}) {
      if (excess-- > 0) {
        (void)call("kv/deleterange", one_key(entry["key"].bytes()), Change::repeatable, deadline);
      }
    }
    return {};
  }

  Answer<std::vector<std::string>> done_jobs(std::string_view name, TimePoint deadline) override {
    const std::string prefix = jobs_of(name);
    Json request = keys_under(prefix);
    request.update(Json{{"sort_target", "CREATE"}, {"sort_order", "DESCEND"}});
    const auto found = range(request, deadline);
    SEAWALL_RETURN_IF_FAILED(found);
    std::vector<std::string> jobs;
    for (const Message& entry : (*found)["kvs"].elements()) {
      jobs.push_back(entry["key"].bytes().erase(0, prefix.size()));
    }
    return jobs;
  }

  Answer<bool> forget(std::string_view name, std::string_view job, TimePoint deadline) override {
    const auto reply =
        call("kv/deleterange", one_key(jobs_of(name) + std::string{job}), Change::once, deadline);
    return reply ? Answer<bool>{(*reply)["deleted"].number() > 0} : reply.error();
  }

 private:
  [[nodiscard]] std::string jobs_of(std::string_view name) const {
    return jobs_ + std::string{name} + '\n';
  }

  Answer<Message> call(std::string_view path, const Json& request, Change change,
                       TimePoint deadline) {
    return gateway_.call(path, request.dump(), change, deadline);
  }

  /// Linearizable, so only a member in touch with a majority answers.
  Answer<Message> range(const Json& request, TimePoint deadline) {
    return call("kv/range", request, Change::none, deadline);
  }

  Answer<Grant> create(const LeaseClaim& claim, TimePoint deadline) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(claim.ttl).count();
    const auto timer =
        call("lease/grant", {{"TTL", std::to_string(seconds)}}, Change::repeatable, deadline);
    if (!timer) {
      return uncommitted(timer.error());
    }
    const std::int64_t id = (*timer)["ID"].number();
    const std::string key = base64(leases_ + claim.name);
    // The put fails if the timer has run out meanwhile.
    const Json put{{"key", key}, {"value", base64(value_of(claim))}, {"lease", std::to_string(id)}};
    const Json request{{"compare", Json::array({created_at(key, 0)})},
                       {"success", only_operation("request_put", put)},
                       {"failure", only_operation("request_range", {{"key", key}})}};
    const auto reply = call("kv/txn", request, Change::repeatable, deadline);
    SEAWALL_RETURN_IF_FAILED(reply);
    if (!(*reply)["succeeded"].present()) {
      const auto found = first_of((*reply)["responses"])["response_range"];
      return recognise(claim, first_of(found["kvs"]), deadline);
    }
    return Grant{(*reply)["header"]["revision"].number(),
                 std::min<Duration>(claim.ttl, std::chrono::seconds{(*timer)["TTL"].number()}), id};
  }

  /// The key exists: it is a rival's, or that of an earlier try whose reply was lost.
  Answer<Grant> recognise(const LeaseClaim& claim, const Message& entry, TimePoint deadline) {
    if (entry["value"].bytes() != value_of(claim)) {
      return taken(claim.name, owner_in(entry));
    }
    Grant grant{.token = entry["create_revision"].number(), .handle = entry["lease"].number()};
    const auto ttl = extend(claim, grant, deadline);
    if (!ttl) {
      return Failure{Cause::unknown, ttl.error().message};
    }
    if (*ttl == Duration::zero()) {
      return Failure{Cause::unavailable, "an earlier grant of this claim has just expired"};
    }
    grant.ttl = std::min(claim.ttl, *ttl);
    return grant;
  }

  /// The new time to live, which is zero if the grant is gone.
  Answer<Duration> extend(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) {
    const auto timer =
        call("lease/keepalive", timer_id(grant.handle), Change::repeatable, deadline);
    SEAWALL_RETURN_IF_FAILED(timer);
    // A leader answers that from memory, even when it has been deposed or has revoked the timer.
    // So a majority must confirm the key, and that the leader's term was the current one.
    const auto found = range(one_key(leases_ + claim.name), deadline);
    SEAWALL_RETURN_IF_FAILED(found);
    const auto entry = first_of((*found)["kvs"]);
    if (entry["create_revision"].number() != grant.token ||
        entry["value"].bytes() != value_of(claim)) {
      return Duration::zero();
    }
    if ((*timer)["header"]["raft_term"].number() != (*found)["header"]["raft_term"].number()) {
      return Failure{Cause::unknown, "etcd changed its leader during a renewal"};
    }
    return Duration{std::chrono::seconds{std::max<std::int64_t>((*timer)["TTL"].number(), 0)}};
  }

  Gateway gateway_;
  std::string leases_;
  std::string jobs_;
};

std::unique_ptr<LeaseEngine> open(const Backend& backend) {
  return std::make_unique<EtcdLeases>(backend);
}

}  // namespace
}  // namespace etcd

extern "C" const EtcdComponent seawall_etcd{etcd::open};

}  // namespace seawall::store
