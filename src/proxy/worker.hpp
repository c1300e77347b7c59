// One of the threads that serve requests.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "http/server.hpp"
#include "proxy/access_log.hpp"
#include "proxy/ceilings.hpp"
#include "proxy/doors.hpp"
#include "proxy/exchange.hpp"
#include "proxy/keyed_exchange.hpp"
#include "proxy/strain.hpp"

namespace seawall::proxy {

/// What all workers use, whatever the topology.
struct Commons {
  Stores& stores;
  Ceilings& ceilings;
  LineWriter& access_log;
};

/// A connection stays with one worker for life. Other threads may use `loop` and `strain`.
class Worker {
 public:
  Worker(const std::shared_ptr<Topology>& topology, const Commons& commons, unsigned number);

  [[nodiscard]] http::Loop& loop() noexcept { return loop_; }
  [[nodiscard]] const Strain& strain() const noexcept { return strain_; }

  /// New requests go by `topology`. Connections that it would not have accepted as they are drain.
  void adopt(const std::shared_ptr<Topology>& topology);

  /// The arrival's listener is one of the topology's.
  void serve(Arrival arrival, const Seat& seat);

  /// Lets the connections of these listeners end, for a shutdown.
  void drain(Direction direction);

  /// Makes room, because connections, descriptors or memory are running out.
  void close_idle();

 private:
  struct Entrance;

  /// Those of a listener's connections that have a seat, or those that have not.
  struct Room final : http::Service {
    Room(Entrance& owner, const http::Limits& limits)
        : entrance(owner), server(owner.worker.loop_, limits) {}

    void on_request(http::ServerStream& stream) override { entrance.worker.route(stream, *this); }
    void on_bad_request(http::ServerStream& stream, int status, std::string_view why) override;

    Entrance& entrance;
    http::Server server;
  };

  /// The connections of one listener.
  struct Entrance {
    Entrance(Worker& owner, const http::Limits& limits);

    /// WebSockets have `patience` to end in; see `Server::drain` for `grace`.
    void drain(Duration grace, Duration patience);

    [[nodiscard]] std::shared_ptr<Route> hold(Route& route) const { return {topology, &route}; }

    Worker& worker;
    /// The last that had these connections' listener.
    std::shared_ptr<Topology> topology;
    Listener* listener = nullptr;
    const Ticket ticket = make_ticket();
    Room seated;
    Room standing;
  };

  void route(http::ServerStream& client, const Room& room);
  /// Null if a request may go on.
  [[nodiscard]] const Problem* ceiling_in_way(const Room& room) const;
  [[nodiscard]] bool idle() const { return exchanges_.empty() && keyed_.empty(); }
  /// Null unless there is an access log.
  [[nodiscard]] LoggedStream* make_logged_stream();
  void keep_pulse();
  void sweep();
  template <class Visit>
  void for_each_entrance(Visit visit);

  http::Loop loop_;
  Commons commons_;
  Strain strain_;
  http::Roster<LoggedStream> logged_;
  /// On every topology that is still in use here.
  std::vector<std::shared_ptr<Topology>> handles_;
  /// Before the exchanges, which refer to what these own.
  http::Roster<KeyedExchange> keyed_{loop_};
  http::Roster<Exchange> exchanges_;
  Lane lane_;
  /// By the listener's key.
  std::map<std::string, std::unique_ptr<Entrance>> entrances_;
  std::vector<std::unique_ptr<Entrance>> closing_;
  /// Runs while requests are under way, so that the loop can tell when it was held up asleep.
  http::Timer pulse_;
  http::Timer sweep_;
  std::string target_;
};

}  // namespace seawall::proxy
