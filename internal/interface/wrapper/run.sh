# Repeats a write for ten minutes, in case the disk is full.
sluice_persist() {
  local try
  for ((try = 0; try < 120; try++)); do
    "$@" && return
    [[ -d $sluice_folder/spool ]] && ((sluice_terminated == 0)) || return
    command -p sleep 5
  done
  return 1
}

# Publishes a record by renaming, so that the engine sees all of it or none.
sluice_record() {
  local spool=$sluice_folder/spool name=$sluice_attempt.$1
  echo "1 $sluice_me ${HOSTNAME%% *} $sluice_started ${*:2}" >"$spool/.$name" && command -p mv "$spool/.$name" "$spool/$name"
}

# Whoever creates this file runs the attempt; any other copy does nothing.
sluice_claim() {
  local claim=$sluice_folder/claims/$sluice_attempt
  if (set -C && : >"$claim"); then
    exec 4>>"$claim"
    command -p flock -w 5 4 # until this script ends, if the file system has locks
    echo "$sluice_me" >&4
    return 0
  fi
  [[ -e $claim ]] || return
  if [[ $(<"$claim") == "$sluice_me" ]]; then
    # The job has been started again. Its first start may yet end well, and that record
    # is read before this one. A dead node's lock may never go.
    command -p flock -w 600 4 4>>"$claim"
    sluice_persist sluice_record requeued
  fi
  exit 0
}

sluice_paused() {
  local job=${sluice_attempt#*.} first last
  [[ -e $sluice_folder/paused && ! -e $sluice_folder/claims/$sluice_attempt ]] || return
  while read -r first last && ((first <= ${job%.*})); do
    ((last < ${job%.*})) || return 0
  done <"$sluice_folder/paused"
  return 1
}

sluice_me="$sluice_token $sluice_id ${sluice_element:--}"
sluice_terminated=0
trap 'sluice_terminated=1' TERM
trap : USR1 USR2
sluice_started=$(command -p date +%s%N)
sluice_paused && sluice_record "declined.$sluice_token" && exit 0
sluice_persist sluice_claim || exit 97
if [[ ! -d $sluice_dir || ! -x $sluice_dir ]]; then
  sluice_persist sluice_record homeless
  exit 1
fi
if [[ $sluice_own && ! -r $sluice_folder/environment ]]; then
  sluice_persist sluice_record bare
  exit 1
fi
sluice_persist sluice_record started

# A pipe, because a command that opens /dev/stderr would empty a file.
[[ -d ${sluice_log%/*} ]] || command -p mkdir -p "${sluice_log%/*}"
exec 3> >(exec 4>&- && trap '' TERM USR1 USR2 && command -p cat >>"$sluice_log" || command -p cat)
sluice_logger=$!
(
  umask "$sluice_umask"
  [[ -z $sluice_own ]] || sluice_load_context || exit 97
  builtin cd -- "$sluice_dir" || exit
  ((sluice_terminated == 0)) || exit 143
  set -- "${sluice_command[@]}" # out of the reach of the user's variables
  export "${sluice_variables[@]}"
  exec "$@"
) </dev/null >&3 2>&3 3>&- 4>&-
sluice_code=$?
exec 3>&-
# A filter in the background, such as tee, gets a moment to finish.
for sluice_pause in 0.002 0.01 0.05 0.2 0.75 2; do
  kill -0 "$sluice_logger" || break
  command -p sleep "$sluice_pause"
done

# A command that was told to stop has not succeeded, whatever it says.
((sluice_terminated == 0)) || sluice_code=143
[[ -s $sluice_log ]] || command -p rm -f "$sluice_log"
[[ -d $sluice_folder/spool ]] || command -p mkdir -p "$sluice_folder/spool" # someone has tidied up
sluice_persist sluice_record ended "$(command -p date +%s%N)" "$sluice_code" "$(sluice_oom_kills /proc/self/cgroup /sys/fs/cgroup)"
exit "$sluice_code"
