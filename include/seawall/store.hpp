// Everything that keeps its state in a database. Link the component of each database that is used.
#pragma once

#include <seawall/store/answer.hpp>
#include <seawall/store/fence.hpp>
#include <seawall/store/fleet_limit.hpp>
#include <seawall/store/http.hpp>
#include <seawall/store/idempotency.hpp>
#include <seawall/store/lease.hpp>
#include <seawall/store/memory.hpp>
#include <seawall/store/store.hpp>
