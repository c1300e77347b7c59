seawall_tests(settings USES seawall::settings)
