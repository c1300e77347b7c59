find_package(OpenSSL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

seawall_layer(proxy STATIC
  SOURCES access_log.cpp ceilings.cpp clients.cpp cluster.cpp discovery.cpp doors.cpp event_log.cpp
          exchange.cpp exchange_answer.cpp exchange_grpc.cpp forwarding.cpp health.cpp
          kept_reply.cpp keyed_exchange.cpp keyed_request.cpp line_writer.cpp memory.cpp monitor.cpp
          overseer.cpp processors.cpp proxy.cpp replies.cpp router.cpp stale_cache.cpp stores.cpp
          terms.cpp topology.cpp traffic.cpp verdicts.cpp worker.cpp
  USES seawall_config seawall_engine seawall_http seawall::store)
target_link_libraries(seawall_proxy PRIVATE fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto)
