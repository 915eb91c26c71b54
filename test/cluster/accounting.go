package cluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// AccountingUnavailable says why this host cannot run a cluster with accounting, or returns nil.
func AccountingUnavailable() error {
	if out, err := exec.Command("unshare", "--net", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("making a network namespace: %w: %s", err, out)
	}
	return cmp.Or(Unavailable(), installed("slurmdbd mariadb-server iproute2", "slurmdbd", "mariadbd", "ip"))
}

// StartAccounted runs a cluster with slurmdbd and MariaDB. slurmdbd listens on every
// address, so all of it lives in a network namespace that has only loopback.
func StartAccounted(dir string, extra ...string) (*Cluster, error) {
	c := newCluster("sluice", dir)
	return c.start(append(c.accountingLines(), extra...), c.startNamespace, c.startMunge, c.startDatabase, c.startAccounting)
}

// StartSibling runs a cluster named far, which shares this one's accounting.
func (c *Cluster) StartSibling(dir string, extra ...string) (*Cluster, error) {
	sibling := newCluster("far", dir)
	sibling.Prefix, sibling.mungeDir = c.Prefix, c.mungeDir
	return sibling.start(append(c.accountingLines(), extra...))
}

func (c *Cluster) accountingLines() []string {
	return []string{"AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=127.0.0.1", "AccountingStoragePass=" + c.mungeDir + "/munge.sock"}
}

func (c *Cluster) startNamespace() error {
	// With 127.0.0.1 as its only address, the C library would resolve nothing for Slurm.
	const script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && : > namespace && exec sleep infinity"
	if err := c.spawn("namespace", "unshare", "--net", "sh", "-c", script); err != nil {
		return err
	}
	c.Prefix = []string{"nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", c.daemons["namespace"].Process.Pid)}
	return c.awaitFile("namespace")
}

func (c *Cluster) startDatabase() error {
	options := []string{"--no-defaults", "--datadir=" + c.dir + "/database", "--tmpdir=" + c.dir, "--user=root",
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync", "--debug-no-sync"}
	if _, err := c.Run("mariadb-install-db", append(options, "--skip-test-db")...); err != nil {
		return err
	}
	err := c.spawn("database", "mariadbd", append(options, "--skip-grant-tables", "--bind-address=127.0.0.1", "--socket="+c.dir+"/database.sock")...)
	return cmp.Or(err, c.awaitFile("database.sock"))
}

func (c *Cluster) startAccounting() error {
	config := fmt.Sprintf("DbdHost=localhost\nSlurmUser=root\nAuthInfo=socket=%[1]s/munge.sock\nPidFile=%[1]s/accounting.pid\n"+
		"StorageType=accounting_storage/mysql\nStorageHost=127.0.0.1\nStorageUser=root\n", c.dir)
	if err := cmp.Or(os.WriteFile(filepath.Join(c.dir, "slurmdbd.conf"), []byte(config), 0o600), c.spawn("accounting", "slurmdbd", "-D")); err != nil {
		return err
	}
	return await("slurmdbd", func() bool { _, err := c.Run("sacctmgr", "--immediate", "add", "cluster", c.name); return err == nil })
}
