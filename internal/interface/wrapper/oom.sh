# Counts the out-of-memory kills in the job's own cgroup, if it has one.
sluice_oom_kills() {
  local kills=0 controllers path file key count
  while IFS=: read -r _ controllers path; do
    [[ $path == */step_batch* || $path =~ /(pbs[^/]*/jobid|pbspro|torque)/[0-9][^/]*$ ]] || continue
    path=${path%%/step_batch*}
    case ,$controllers, in
      ,,) set -- "$1" "$2" "$2$path/memory.events" ;;
      *,memory,*) set -- "$1" "$2" "$2/memory$path"{,/step_*{,/task_*}}/memory.oom_control ;;
      *) continue ;;
    esac
    for file in "${@:3}"; do
      [[ -r $file ]] && while read -r key count; do
        [[ $key != oom_kill ]] || kills=$((kills + count))
      done <"$file"
    done
  done <"$1"
  echo "$kills"
}
