<?xml version="1.0"?>
<!-- Sweeps the logistic map over its rate and starting point, at most four jobs
     at once, and tabulates the Lyapunov exponents: above zero is chaos. -->
<workflow name="sweep">
  <param name="steps" value="100000"/>
  <defaults memory="100M" walltime="1m" retries="1"/>

  <group name="points" max-jobs="4">
    <foreach var="rate" values="2.5 3.2 3.5 3.7 3.9">
      <foreach var="start" range="10..40" step="10">
        <job id="point-${rate}-${start}">
          <command><![CDATA[
            mkdir -p points
            awk -v r="$rate" -v x="0.$start" -v n="$steps" 'BEGIN {
              for (i = 0; i < n; i++) { x = r * x * (1 - x); sum += log((r - 2 * r * x) ^ 2 + 1e-30) / 2 }
              print r, sum / n
            }' > "points/$rate-$start"
          ]]></command>
        </job>
      </foreach>
    </foreach>
  </group>

  <job id="table" after="points">
    <command>
      cat points/* | awk '{ sum[$1] += $2; n[$1]++ } END { for (r in sum) printf "%s %.1f\n", r, sum[r] / n[r] }' | sort
    </command>
  </job>
</workflow>
