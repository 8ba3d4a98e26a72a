package testenv

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ClusterName is that of every ClickHouse that is started here.
const ClusterName = "main"

// A ClickHouse is real servers on loopback.
type ClickHouse struct {
	// Nodes has each shard's replicas in turn.
	Nodes  []*Node
	keeper *Node
}

// A Node is one server, whose folder outlasts its restarts.
type Node struct {
	Address, folder string
	command         []string
	process         *exec.Cmd
}

// ClickHouseLacks names what this machine would need for a cluster, or returns "".
func ClickHouseLacks(replicas int) string {
	if _, err := exec.LookPath("clickhouse-server"); err != nil {
		return "clickhouse-server"
	} else if _, err := os.Stat(zooKeeperJar); err != nil && replicas > 1 {
		return "zookeeper"
	}
	return ""
}

func freePorts(n int) (ports []int, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // it only holds the port until all are chosen
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// The user "watcher" has the password "open sesame", and may only read.
const clickHouseUsers = `<yandex><profiles><default/><reading><readonly>2</readonly></reading></profiles><quotas><default/></quotas><users>
<default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default>
<watcher><password>open sesame</password><networks><ip>127.0.0.1</ip></networks><profile>reading</profile><quota>default</quota></watcher></users></yandex>`

const clickHouseConfig = `<yandex><logger><level>warning</level><console>1</console></logger><listen_host>127.0.0.1</listen_host><tcp_port>%d</tcp_port>
<interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>%d</interserver_http_port><path>%s/</path><tmp_path>%[3]s/tmp/</tmp_path>
<users_config>%[3]s/users.xml</users_config><mark_cache_size>536870912</mark_cache_size><merge_tree><old_parts_lifetime>5</old_parts_lifetime></merge_tree>
<remote_servers><` + ClusterName + `>%[4]s</` + ClusterName + `></remote_servers>%[5]s</yandex>`

// StartClickHouse keeps the servers' files in a folder. With replicas it also starts ZooKeeper. Stop must follow, also an error.
func StartClickHouse(folder string, shards, replicas int) (*ClickHouse, error) {
	c, nodes := new(ClickHouse), shards*replicas
	ports, err := freePorts(2*nodes + 1)
	if err != nil {
		return c, err
	}
	newNode := func(name string, port int, config string, command ...string) *Node {
		n := &Node{Address: fmt.Sprint("127.0.0.1:", port), folder: filepath.Join(folder, name), command: command}
		err = errors.Join(err, os.MkdirAll(n.folder, 0o700), os.WriteFile(filepath.Join(n.folder, "config.xml"), []byte(config), 0o600), os.WriteFile(filepath.Join(n.folder, "users.xml"), []byte(clickHouseUsers), 0o600))
		return n
	}
	var layout strings.Builder
	for i := range nodes {
		fmt.Fprintf(&layout, "%s<replica><host>127.0.0.1</host><port>%d</port></replica>%s",
			map[bool]string{true: "<shard><internal_replication>true</internal_replication>"}[i%replicas == 0], ports[i], map[bool]string{true: "</shard>"}[(i+1)%replicas == 0])
	}
	var keeper string
	if port := ports[2*nodes]; replicas > 1 {
		keeper = fmt.Sprintf("<zookeeper><node><host>127.0.0.1</host><port>%d</port></node><session_timeout_ms>6000</session_timeout_ms></zookeeper>", port)
		c.keeper = newNode("keeper", port, fmt.Sprintf("dataDir=%s\nclientPort=%d\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\ntickTime=500\nforceSync=no\n", filepath.Join(folder, "keeper"), port),
			"java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", zooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", filepath.Join(folder, "keeper", "config.xml"))
		err = errors.Join(err, c.keeper.Start())
	}
	for i := range nodes {
		name := fmt.Sprint("node", i)
		own := filepath.Join(folder, name)
		c.Nodes = append(c.Nodes, newNode(name, ports[i], fmt.Sprintf(clickHouseConfig, ports[i], ports[nodes+i], own, layout.String(), keeper), "clickhouse-server", "--config-file="+own+"/config.xml"))
		err = errors.Join(err, c.Nodes[i].Start())
	}
	return c, err
}

// URL returns a database's address, with every node's.
func (c *ClickHouse) URL(database string) string {
	var hosts []string
	for _, n := range c.Nodes {
		hosts = append(hosts, n.Address)
	}
	return "clickhouse://" + strings.Join(hosts, ",") + "/" + database + "?cluster=" + ClusterName
}

// Stop kills every server.
func (c *ClickHouse) Stop() {
	for _, n := range append(c.Nodes, c.keeper) {
		if n != nil {
			n.Kill()
		}
	}
}

// Start returns once it listens.
func (n *Node) Start() error {
	log, err := os.Create(filepath.Join(n.folder, "log"))
	if err != nil {
		return err
	}
	process := exec.Command(n.command[0], n.command[1:]...)
	process.Dir, process.Stdout, process.Stderr = n.folder, log, log
	endWithUs(process)
	if err := errors.Join(process.Start(), log.Close()); err != nil {
		return err
	}
	n.process = process
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", n.Address); err == nil {
			return conn.Close()
		}
	}
	text, _ := os.ReadFile(log.Name())
	return fmt.Errorf("%s did not start: %.2000s", n.command[0], text)
}

// Kill gives it no time to finish anything.
func (n *Node) Kill() {
	if n.process != nil {
		_, _ = n.process.Process.Kill(), n.process.Wait()
		n.process = nil
	}
}
