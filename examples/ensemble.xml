<?xml version="1.0"?>
<!-- An ensemble forecast that can spare a few members: the third always blows up,
     and the run succeeds. With enough=31 it falls back on the climate instead. -->
<workflow name="ensemble" stall-after="10m">
  <param name="members" value="31"/>
  <param name="enough" value="28"/>
  <defaults memory="100M" walltime="2m"/>

  <!-- Stands in for a data feed, which would not be part of the workflow. -->
  <job id="feed">
    <command>mkdir -p scratch; echo 15 > scratch/observed</command>
  </job>

  <foreach var="m" range="1..${members}">
    <job id="member-${m}" deadline="+1h">
      <when><file path="scratch/observed" min-size="1B"/></when>
      <hung><file path="scratch/progress-${m}" min-age="1m"/></hung>
      <command>
        touch "scratch/progress-$m"
        test "$m" != 3
        awk -v m="$m" '{ print $1 + m / 10 }' scratch/observed > "scratch/forecast-$m"
      </command>
    </job>
  </foreach>

  <job id="mean">
    <when>
      <ended jobs="member-*"/>
      <succeeded jobs="member-*" at-least="${enough}"/>
    </when>
    <command>awk '{ sum += $1 } END { print NR " members, mean " sum / NR }' scratch/forecast-*</command>
  </job>

  <job id="climate">
    <when>
      <ended jobs="mean"/>
      <not><succeeded jobs="mean"/></not>
    </when>
    <command>echo "too few members; the climate's mean is 14"</command>
  </job>

  <job id="clean">
    <when><ended jobs="member-* mean climate"/></when>
    <command>rm -r scratch</command>
  </job>
</workflow>
