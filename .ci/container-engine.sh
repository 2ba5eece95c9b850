# A private Docker engine and a mitmproxy image for a machine that can reach no image registry.
# It touches neither the machine's own engine nor its firewall, so containers use the host's network.

engine_dir=
engine_pid=

# On success, exports the variables that send the lab to this engine.
start_engine() {
  local image=towline-ci/mitmproxy:local prefix="$PWD/.cache/mitmproxy"
  if [[ ! -d "$prefix/conda-meta" ]]; then
    echo "The image is made from a conda environment in .cache/mitmproxy, and there is none"
    return 1
  fi

  # A socket's path has to be short, which one inside the clone might not be.
  engine_dir=$(mktemp -d /tmp/towline-engine.XXXXXX)
  export DOCKER_HOST="unix://$engine_dir/docker.sock"
  PATH="$PATH:/usr/sbin" dockerd --host "$DOCKER_HOST" --pidfile "$engine_dir/pid" \
    --data-root "$engine_dir/data" --exec-root "$engine_dir/exec" \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false >"$engine_dir/log" 2>&1 &
  engine_pid=$!

  local deadline=$((SECONDS + 60))
  until docker info >/dev/null 2>&1; do
    if ! kill -0 "$engine_pid" 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 5 "$engine_dir/log"
      return 1
    fi
    sleep 0.5
  done

  image_files "$prefix" | docker import --change "ENV PATH=$prefix/bin:/bin" - "$image" >/dev/null || return 1
  timeout 60 docker run --rm --network host "$image" mitmdump --version || return 1

  export TESTCONTAINERS_HOST_OVERRIDE=127.0.0.1 TESTCONTAINERS_RYUK_DISABLED=true
  export TOWLINE_MITMPROXY_ENGINE=container TOWLINE_MITMPROXY_IMAGE=$image TOWLINE_MITMPROXY_NETWORK=host
}

# Writes a tar of the environment at its own path, a shell, and glibc, which is all that conda leaves out.
image_files() {
  local libraries
  libraries=$(dpkg --listfiles libc6 | grep -E '/lib(64)?/([^/]+/)?[^/]+\.so[.0-9]*$')
  tar --create --absolute-names --dereference --hard-dereference --transform 's,^/,,' \
    --exclude "$1/include" --exclude "$1/share" --exclude "$1/lib/terminfo" --exclude "$1/lib/python3.?" \
    "$1" /bin/sh $libraries
}

stop_engine() {
  if [[ -n "$engine_pid" ]]; then
    kill "$engine_pid" 2>/dev/null || true
    wait "$engine_pid" || true
    # With host networking, dockerd leaves this mount behind.
    umount "$engine_dir/exec/netns/default" 2>/dev/null || true
    rm -rf "$engine_dir" || true
    engine_pid=
  fi
}
