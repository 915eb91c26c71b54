# The sub-workflow has an engine of its own, which lives and ends with this job.
SLUICE_HOME=$(mktemp -d /tmp/sluice-sub.XXXXXXXX)
export SLUICE_HOME SLUICE_LISTEN=127.0.0.1:0
finish() {
  set +e
  trap : TERM INT HUP
  kill $(jobs -p)
  wait
  sluice cancel sub
  timeout 3 sluice wait sub
  sluice stop
  rm -rf "$SLUICE_HOME"
}
trap 'finish >/dev/null 2>&1; echo "The sub-workflow and its engine have ended."' EXIT
trap 'exit 143' TERM INT HUP
echo "state_dir = '$SLUICE_HOME'" >"$SLUICE_HOME/config.toml"
sluice run "$1" --name sub --site local --cores "$SLUICE_CORES" &
wait $!
