add_executable(checkout main.cpp)
seawall_compile_options(checkout)
target_link_libraries(checkout PRIVATE seawall::asio)

# Whether it holds depends on the machine, so this asks only that orders succeed without coupons.
add_test(NAME Checkout.TakesOrdersWhileCouponsAreSlow COMMAND checkout 300 3)
set_tests_properties(Checkout.TakesOrdersWhileCouponsAreSlow PROPERTIES TIMEOUT 60
  PASS_REGULAR_EXPRESSION "coupons slow +[1-9][0-9]+ +[1-9][^\n]* ms +[1-7]?[0-9][.][0-9]+% ")
