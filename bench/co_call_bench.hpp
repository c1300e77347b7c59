// What `co_call` costs, as a multiple of the coroutine that it guards.
#pragma once

/// Measures and prints each row. Answers whether all meet their target.
[[nodiscard]] bool print_co_call_figures();
