# What the steps share. Each step has its own shell and scratch directory.

scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$scratch"' EXIT
tools=$CARGO_TARGET_DIR/ci-tools
python=$tools/python/bin/python

install_python_tools() {
    [ -x "$python" ] || python3 -m venv "$tools/python"
    "$python" -m pip install --quiet --disable-pip-version-check -r .ci/requirements.txt
}

free_port() {
    "$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

wait_for_port() {
    timeout 60 bash -c "until (: </dev/tcp/127.0.0.1/$1) 2>/dev/null; do sleep 0.2; done"
}

install_node_tools() {
    npm install --prefix tests/node --no-package-lock --no-audit --no-fund --ignore-scripts
}

# Serves on a free loopback port, and puts the URL in the variable named $1.
start_ministack() {
    local port
    port=$(free_port)
    BIND_HOST=127.0.0.1 GATEWAY_PORT=$port "$tools/python/bin/ministack" >"$scratch/ministack.log" 2>&1 &
    wait_for_port "$port"
    export "$1=http://127.0.0.1:$port"
}

example() {
    cargo run --quiet --example "$1" -- "${@:2}"
}

# Prints its input, and fails unless that has each argument as part of a line.
expect_lines() {
    local output line
    output=$(cat)
    echo "$output"
    for line in "$@"; do
        grep -qF -- "$line" <<<"$output" || { echo "missing: $line" >&2; return 1; }
    done
}

expect_status() {
    local status=0
    "${@:2}" || status=$?
    [ "$status" = "$1" ] || { echo "expected status $1, got $status: ${*:2}" >&2; return 1; }
}
