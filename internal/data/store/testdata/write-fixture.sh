#!/bin/bash
# Usage, as root: write-fixture.sh PROGRAM FOLDER
# Has the program write a database and a backup, in namespaces that hide this machine's names.
set -euo pipefail
[[ ${FIXTURE_INSIDE-} ]] || exec unshare --mount --uts env -i FIXTURE_INSIDE=1 PATH=/usr/bin:/bin bash "$0" "$(realpath "$1")" "$(realpath "$2")"
exec 3<"$1" 4>"$2/state.db.gz" 5>"$2/backup.gz"
hostname login1
mount -t tmpfs none /srv
mkdir -p /srv/fixture/bin && cd /srv/fixture && install /dev/fd/3 bin/sluice
unset OLDPWD
export SLUICE_HOME=$PWD/home PATH=$PWD/bin:$PATH GREETING=hello
cat >flow.xml <<'XML'
<workflow>
  <param name="code" value="0"/>
  <job id="first"><command>echo $GREETING</command></job>
  <job id="second" after="first" retries="1"><command>exit $code</command></job>
  <job id="third" after="second"><command>true</command></job>
</workflow>
XML
start() { sluice submit flow.xml --site local --cores 1 --name "$@" >/dev/null && { sluice wait "$1" || true; }; }
start succeeded
start failed --set code=3
start revised --set code=3
sluice rerun revised --file flow.xml --set code=0 && sluice wait revised
start skipped --set code=3
sluice skip skipped && sluice wait skipped
for name in paused cancelled; do
  echo '<workflow><job id="gate"><command>until [ -e open ]; do sleep 0.1; done</command></job><job id="held" after="gate"><command>true</command></job></workflow>' >gated.xml
  sluice submit gated.xml --site local --cores 2 --name $name
  sluice pause $name held
done
sluice priority paused held --to 5
sluice limit paused --max-jobs 2
touch open
until sluice jobs paused gate | grep -q succeeded; do sleep 0.1; done
sluice cancel cancelled && { sluice wait cancelled || true; }
start removed
sluice rm removed
sluice backup backup
sluice stop
gzip -9n <home/state.db >&4
gzip -9n <backup >&5
