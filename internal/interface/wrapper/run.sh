# Publishes a record by renaming, so that the engine sees all of it or none.
sluice_record() {
  local name=$sluice_attempt.$1 try
  shift
  for ((try = 0; try < 120; try++)); do
    echo "1 $sluice_token $sluice_id ${sluice_element:--} ${HOSTNAME%% *} $sluice_started $*" >"$sluice_folder/spool/.$name" &&
      command -p mv "$sluice_folder/spool/.$name" "$sluice_folder/spool/$name" && return
    [[ -d $sluice_folder/spool ]] || return
    command -p sleep 5 # the disk may be full
  done
}

sluice_terminated=0
trap 'sluice_terminated=1' TERM
trap : USR1 USR2
sluice_started=$(command -p date +%s%N)

# Whoever creates this file runs the attempt; any other copy does nothing.
sluice_claim=$sluice_folder/claims/$sluice_attempt
if ! (set -C && echo "$sluice_token $sluice_id" >"$sluice_claim"); then
  [[ -s $sluice_claim ]] || exit 97
  [[ $(<"$sluice_claim") != "$sluice_token $sluice_id" ]] || sluice_record requeued
  exit 0
fi
sluice_record started

[[ -d ${sluice_log%/*} ]] || command -p mkdir -p "${sluice_log%/*}"
(
  umask "$sluice_umask"
  cd -- "$sluice_dir" || exit 126
  ((sluice_terminated == 0)) || exit 143
  export "${sluice_variables[@]}"
  exec "${sluice_command[@]}"
) </dev/null >>"$sluice_log" 2>&1
sluice_code=$?

# A command that was told to stop has not succeeded, whatever it says.
((sluice_terminated == 0)) || sluice_code=143
[[ -s $sluice_log ]] || command -p rm -f "$sluice_log"
sluice_record ended "$(command -p date +%s%N)" "$sluice_code" "$(sluice_oom_kills /proc/self/cgroup /sys/fs/cgroup)"
exit "$sluice_code"
