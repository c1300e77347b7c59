// The proxy's ties to its stores, each on a thread of its own so that no event loop waits.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string_view>

#include "config/config.hpp"
#include "config/fleets.hpp"
#include "store/idempotency/key_batch_writer.hpp"

namespace seawall::proxy {

/// Opens only what the configuration uses. One thread at a time may open and close, while any
/// number use what is open.
class Stores {
 public:
  /// Memory that one keyed request holds, out of what they all may.
  class Share {
   public:
    explicit Share(Stores& stores) : stores_(stores) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { stores_.held_ -= size_; }

    /// False if that is more than there is.
    [[nodiscard]] bool grow(std::size_t size);

   private:
    Stores& stores_;
    std::size_t size_ = 0;
  };

  /// `warn` is given a line when a store is lost, and when it is back.
  explicit Stores(std::function<void(std::string_view)> warn) : warn_(std::move(warn)) {}
  Stores(const Stores&) = delete;
  Stores& operator=(const Stores&) = delete;
  /// Warns of each key that it leaves unsettled.
  ~Stores();

  /// Opens what `config` needs and is not open yet, and makes its rules share the fleet-wide limits
  /// that are. Throws `std::runtime_error` if it moves a store that holds keys, or names one that
  /// refuses to write them.
  void open(config::Config& config);
  /// Lets go of the fleet-wide limits that `config` does not have.
  void close_unused(const config::Config& config);

  /// Only if a route has `idempotency`.
  [[nodiscard]] store::KeyBatchWriter& keys() { return *keys_; }
  /// Whether no keyed request is under way, and nothing is owed to the store.
  [[nodiscard]] bool keys_settled() const { return !keys_ || keys_->idle(); }

 private:
  std::function<void(std::string_view)> warn_;
  std::atomic<std::size_t> held_ = 0;
  std::string keys_url_;
  std::unique_ptr<store::KeyBatchWriter> keys_;
  config::Fleets fleets_{warn_};
};

}  // namespace seawall::proxy
