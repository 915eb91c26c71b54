<?xml version="1.0"?>
<!-- A pipeline for each row of a table of made-up sequences, and one report.
     Each sample moves on as soon as its own first step has ended. -->
<workflow name="samples">
  <include file="settings.xml"/>

  <foreach csv="samples.csv">
    <job id="split-${sample}">
      <command>mkdir -p bases; echo "$sequence" | fold -w 1 > "bases/$sample"</command>
    </job>
    <job id="measure-${sample}" after="split-${sample}">
      <command><![CDATA[
        share=$(awk '/[GC]/ { n++ } END { print 100 * n / NR }' "bases/$sample")
        echo "$sample ($tissue): $share% GC" > "bases/$sample.result"
      ]]></command>
    </job>
  </foreach>

  <job id="report" after="measure-*" priority="10">
    <command>cat bases/*.result</command>
  </job>
</workflow>
