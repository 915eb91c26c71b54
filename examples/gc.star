# The share of G and C in all the samples of a table: a task counts each sample,
# and a tree of tasks adds the counts up.
workflow(memory="100M", walltime="1m")
fan_in = param("fan_in", 2)

def count(row):
    return task("count-" + row.sample, """
        mkdir -p counts
        gc=${sequence//[^GC]}
        echo "${#gc} ${#sequence}" > "$out"
    """, env=dict(row, out="counts/" + row.sample))

def add(id, parts):
    return task(id, """
        mapfile -t files <<< "$inputs"
        awk '{ gc += $1; all += $2 } END { print gc, all }' "${files[@]}" > "$out"
    """, env={"inputs": [part.env["out"] for part in parts], "out": "counts/" + id})

counts = map("counts", count, read_csv("samples/samples.csv"))
total = reduce("sum", add, counts, fan_in=fan_in)
task("report", 'read -r gc all < "$out"; echo "$gc of $all bases are G or C"', after=total, env=total.env)
