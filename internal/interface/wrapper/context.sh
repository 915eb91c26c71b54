# Tells whether a variable is set and belongs to the batch job, and not to the login or the run.
sluice_is_own() {
  [[ $1 == @($sluice_own|TMPDIR|KRB5CCNAME|*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL) && $sluice_given == *" $1 "* ]]
}

sluice_inherit() { sluice_is_own "$1" || export "$1=$2"; }

# Puts the run's environment in the place of the login's.
sluice_load_context() {
  local sluice_name sluice_given=' '
  for sluice_name in $(compgen -e); do
    sluice_given+="$sluice_name "
    sluice_is_own "$sluice_name" || export -n "$sluice_name"
  done
  for sluice_name in $(compgen -A function); do export -fn -- "$sluice_name"; done
  . "$sluice_folder/environment" 2>/dev/null # an error would quote a value
}
