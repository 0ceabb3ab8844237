# Shared by the start scripts that bring up a system for init. Such a script runs until it is stopped.
# It works in the folder that is its argument, and writes the file env there once the system is ready.
# Without an argument it only installs.
set -euo pipefail
scenarios=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# enter makes the folder the working one, and has the script's children end with it.
enter() {
  [ -n "${1:-}" ] || exit 0
  cd "$1"
  export HOME=$PWD
  trap 'kill -9 $(jobs -p) 2>/dev/null' EXIT
  trap exit TERM INT
}

# await repeats a command until it works.
await() {
  for _ in $(seq 240); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.25
  done
  "$@"
}

# ready publishes NAME=VALUE lines, and waits.
ready() {
  printf '%s\n' "$@" >env.new
  mv env.new env
  wait
}
