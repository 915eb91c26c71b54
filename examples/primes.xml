<?xml version="1.0"?>
<!-- Counts the primes in blocks of numbers side by side, then adds up.
     Try: sluice run primes.xml, then sluice logs primes total -->
<workflow name="primes">
  <param name="blocks" value="20"/>
  <param name="size" value="500000"/>
  <defaults walltime="2m"/>

  <job id="prepare">
    <command>rm -rf prime-counts; mkdir prime-counts</command>
  </job>

  <foreach var="block" range="1..${blocks}">
    <job id="count-${block}" after="prepare" estimate="1s">
      <command>
        seq $(((block - 1) * size + 1)) $((block * size)) | factor | awk 'NF == 2' | wc -l > "prime-counts/$block"
      </command>
    </job>
  </foreach>

  <job id="total" after="count-*" estimate="1s">
    <command>
      cat prime-counts/* | awk -v limit=$((blocks * size)) '{ n += $1 } END { print n, "primes up to", limit }'
    </command>
  </job>
</workflow>
