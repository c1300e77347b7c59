# shellcheck shell=bash disable=SC2034
# What the other scripts share: the packages that they need, and how to configure a build.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")

program_packages=(
  g++ cmake ninja-build pkg-config
  libyaml-cpp-dev libcli11-dev nlohmann-json3-dev libfmt-dev
  libsqlite3-dev libpq-dev libhiredis-dev libcurl4-openssl-dev libssl-dev
  libnghttp2-dev prometheus-cpp-dev libjs-chart.js libc-ares-dev libprotozero-dev zlib1g-dev
)
test_packages=(
  git make libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev nginx-light wrk curl
  libgrpc++-dev protobuf-compiler-grpc libprotobuf-dev dpkg-dev file libcpp-httplib-dev
  postgresql pgbouncer redis-server etcd-server faketime openssl dnsmasq-base
  nghttp2-client python3-grpcio python3-protobuf python3-websockets prometheus chromium
  umoci ca-certificates man-db systemd iproute2 python3-yaml
  gunicorn uvicorn nodejs haproxy
)
bench_packages=(python3 jq time haproxy nginx-light wrk nghttp2-client curl openssl)
# Older versions of clang-tidy search the system's headers too, and take twice as long or more.
clang_tidy=clang-tidy-22
lint_packages=(clang-format "$clang_tidy" shellcheck flake8 mypy)

# Debian 12's default Boost and clang are too old. Later releases have dropped these versions.
if grep -qs '^12\.' /etc/debian_version; then
  program_packages+=(libboost1.81-dev)
  test_packages+=(clang-16)
  fuzz_packages=(libclang-rt-16-dev procps)
else
  program_packages+=(libboost-dev)
  test_packages+=(clang)
  fuzz_packages=(libclang-rt-dev procps)
fi

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    sudo "$@"
  fi
}

# install_missing PACKAGE...
install_missing() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here, so the equivalents of these must be installed already: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='<${db:Status-Status}>' "$package" 2>&1) != *'<installed>'* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then
    return
  fi
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "There is no sudo here. As root, run: apt-get update && apt-get install ${missing[*]}"
    return 1
  fi
  echo "Installing ${missing[*]}"
  # The lists may be absent or stale. One unreachable source need not stop the installation.
  as_root apt-get update -qq </dev/null || true
  # Whether to give up a conflicting package, such as an older Boost, is for its owner to decide.
  if ! as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-remove "${missing[@]}" </dev/null; then
    echo "That failed. To see why, and to choose, run as root: apt-get install ${missing[*]}"
    return 1
  fi
}

# is_configured FOLDER: false too if it was configured for another generator, or before a move.
is_configured() {
  [[ -f $1/build.ninja ]] && grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$1/CMakeCache.txt"
}

# configure PRESET [CMAKE_ARGUMENT...], from the repository's root.
configure() {
  local preset=$1 folder=build
  shift
  if [[ $preset != release ]]; then
    folder=build-$preset
  fi
  if ! is_configured "$folder"; then
    set -- --fresh "$@"
  fi
  cmake --preset "$preset" --log-level=WARNING "$@"
}
