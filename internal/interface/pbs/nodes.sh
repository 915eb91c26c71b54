# Runs the script $2 once on each of the job's $1 nodes, with the node's number, $3 and the job's name.
sluice_on_node() {
  local said
  said=$(pbsdsh -n "$(($4 * sluice_slots))" -- /bin/bash --norc -c "$2" pilot "$4" "$3" "$SLUICE_JOB") || return
  # OpenPBS only prints how a task ended.
  [[ $said =~ exit\ status\ ([0-9]+) ]] || return 0
  echo "$said"
  return "$((BASH_REMATCH[1] > 255 ? 1 : BASH_REMATCH[1]))"
}

sluice_slots=$(($(command -p wc -l <"$PBS_NODEFILE") / $1))
sluice_tasks=()
for ((sluice_node = 0; sluice_node < $1; sluice_node++)); do
  sluice_on_node "$@" "$sluice_node" &
  sluice_tasks+=($!)
done
# One node's end must not end the others.
sluice_code=0
for sluice_task in "${sluice_tasks[@]}"; do wait "$sluice_task" || sluice_code=$?; done
exit "$sluice_code"
