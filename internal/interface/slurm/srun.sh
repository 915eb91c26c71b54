#!/bin/bash -p
# srun for a job that Sluice has packed into a pilot: a step of the pilot, on the
# job's own node, CPUs and GPUs. (-p keeps the job's shell options and BASH_ENV out.)

refuse() {
  echo "srun: error: $1. Sluice packed this job into a pilot; ${2:-submit it with --pack never}." >&2
  exit 1
}

# within WHAT ASKED HELD
within() {
  [[ $2 =~ ^[0-9]{1,9}$ ]] || refuse "'$2' is not a number of $1" "correct the option"
  ((10#$2 <= $3)) || refuse "this asks for $2 $1 and the job has $3" "ask for more in the workflow"
}

real=
while read -r candidate; do
  command -p grep -qs SLUICE_PILOT_JOB "$candidate" || { real=$candidate && break; }
done < <(type -ap srun)
[[ $real ]] || refuse "Slurm's srun is not on the PATH" "put it there"

# A batch job that the packed job submitted has an allocation of its own.
[[ ${SLURM_JOB_ID:-$SLUICE_PILOT_JOB} == "$SLUICE_PILOT_JOB" ]] || exec "$real" "$@"
[[ $SLUICE_PILOT_JOB && $SLUICE_PILOT_NODE && $SLUICE_CORES ]] || refuse "the job's SLUICE_* variables are gone" "keep them"

declare -A long=(
  [A]=account [B]=extra-node-info [C]=constraint [D]=chdir [F]=nodefile [G]=gpus [J]=job-name [L]=licenses [M]=clusters
  [N]=nodes [S]=core-spec [T]=threads [W]=wait [b]=begin [c]=cpus-per-task [d]=dependency [e]=error [i]=input
  [m]=distribution [n]=ntasks [o]=output [p]=partition [q]=qos [r]=relative [t]=time [w]=nodelist [x]=exclude
  [E]=preserve-env [V]=version [Z]=no-allocate [h]=help
)
# The long options whose value may be the next word.
valued=" account acctg-freq bb bbf begin chdir cluster-constraint clusters comment constraint container core-spec
  cores-per-socket cpu-bind cpu_bind cpu-freq cpus-per-gpu cpus-per-task deadline dependency distribution epilog error exclude
  export extra-node-info gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint input
  job-name jobid licenses mail-type mail-user mem mem-bind mem-per-cpu mem-per-gpu mincpus mpi msg-timeout network nodefile
  nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition profile prolog
  qos relative reservation signal slurmd-debug sockets-per-node task-epilog task-prolog tasks-per-node thread-spec threads
  threads-per-core time time-min tmp tres-bind tres-per-task wait wckey "
takes_value() { [[ $1 && $valued == *[[:space:]]"$1"[[:space:]]* ]]; }

tasks=1 cpus=${SRUN_CPUS_PER_TASK:-} gpus=0 gpus_each=0 passed=()

# option NAME VALUE WORDS...: what the job's share decides is noted or dropped.
option() {
  case $1 in
    ntasks | ntasks-per-node | tasks-per-node) tasks=$2 ;;
    cpus-per-task) cpus=$2 ;;
    nodes) within nodes "${2%%-*}" 1 ;;
    gpus | gpus-per-node) gpus=${2##*:} ;;
    gpus-per-task) gpus_each=${2##*:} ;;
    gres) if [[ $2 =~ gpu(:[^,]*)?:([0-9]+)(,|$) ]]; then gpus=${BASH_REMATCH[2]}; elif [[ $2 == *gpu* ]]; then gpus=1; fi ;;
    nodelist) [[ $2 == "$SLUICE_PILOT_NODE" || $2 == "${HOSTNAME%%.*}" || $2 == "$HOSTNAME" ]] || refuse "the job has only the node $SLUICE_PILOT_NODE" ;;
    jobid | clusters | no-allocate | het-group | multi-prog | nodefile) refuse "--$1 cannot be kept within the job's share" ;;
    help | usage | version) exec "$real" "--$1" ;;
    exact | exclusive | exclude | relative | preserve-env | bcast | hint | mincpus | extra-node-info | mem | mem-* | cpu[-_]bind | \
      cpus-per-* | gpu-bind | tres-* | *-per-core | *-per-socket | *-per-gpu | sockets-per-node) ;;
    *) passed+=("${@:3}") ;;
  esac
}

while [[ $1 == -?* ]]; do
  word=$1 && shift
  case $word in
    --) break ;;
    --*=*) name=${word%%=*} && option "${name#--}" "${word#*=}" "$word" ;;
    --*) if takes_value "${word#--}"; then option "${word#--}" "$1" "$word" "$1"; shift; else option "${word#--}" "" "$word"; fi ;;
    -[IKk]*) passed+=("$word") ;; # the rest of the word is an optional value
    *)
      letter=${word:1:1} rest=${word:2} name=${long[${word:1:1}]:-}
      if takes_value "$name"; then
        [[ $rest ]] || { rest=$1 && shift; }
        option "$name" "$rest" "-$letter" "$rest"
      else
        option "$name" "" "-$letter"
        [[ -z $rest ]] || set -- "-$rest" "$@"
      fi
      ;;
  esac
done
(($#)) || refuse "no command was given" "name one"
for word; do [[ $word != : ]] || refuse "a step of several components cannot be kept within the job's share"; done

within tasks "$tasks" "$SLUICE_CORES"
((tasks = 10#$tasks)) || refuse "0 is not a number of tasks" "correct the option"
within "CPUs for each task" "${cpus:=$((SLUICE_CORES / tasks))}" "$SLUICE_CORES"
within CPUs $((tasks * 10#$cpus)) "$SLUICE_CORES"
within GPUs "$gpus" "$SLUICE_GPUS"
within "GPUs for each task" "$gpus_each" "$SLUICE_GPUS"
within GPUs $((tasks * 10#$gpus_each)) "$SLUICE_GPUS"

# Slurm does not know which CPUs and GPUs are this job's. So the step is given all
# of the pilot's on this node, and each task narrows them down before it starts.
narrow=(/usr/bin/env "SLURM_CPUS_PER_TASK=$cpus" "SLURM_CPUS_ON_NODE=$SLUICE_CORES" "SLUICE_ATTEMPT_KEY=$SLUICE_ATTEMPT_KEY")
for name in {CUDA,ROCR,HIP}_VISIBLE_DEVICES GPU_DEVICE_ORDINAL; do
  [[ -z ${!name+set} ]] || narrow+=("$name=${!name}")
done
while read -r key own_cpus && [[ $key != Cpus_allowed_list: ]]; do :; done </proc/$$/status
narrow+=("$(command -pv taskset)" --cpu-list "$own_cpus")

unset SRUN_CPUS_PER_TASK SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_CLUSTERS
# --jobid, like the variable, makes srun fail where it would have made an allocation.
SLURM_JOB_ID=$SLUICE_PILOT_JOB exec "$real" "${passed[@]}" --jobid="$SLUICE_PILOT_JOB" --overlap --nodes=1 --nodelist="$SLUICE_PILOT_NODE" \
  --ntasks="$tasks" ${SLUICE_MEMORY_MB:+"--mem=${SLUICE_MEMORY_MB}M"} "${narrow[@]}" "$@"
