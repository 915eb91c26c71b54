<?xml version="1.0"?>
<!-- Included by samples.xml: what would differ from one cluster to the next. -->
<workflow>
  <defaults cores="1" memory="100M" walltime="2m" retries="2" retry-delay="5s"/>
  <env name="LC_ALL" value="C"/>
</workflow>
