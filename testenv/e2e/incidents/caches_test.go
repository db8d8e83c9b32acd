//go:build guest

package incidents

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	redisPort, memcachedPort = "127.0.0.1:6379", "127.0.0.1:11211"
	redisServer              = "redis-server --dir /run --save '' "
	valueSize                = 128 << 10
)

// client talks to a cache on the guest's loopback.
type client struct {
	*trial
	conn    net.Conn
	replies *bufio.Reader
}

// connect gives a client that does nothing if the server was killed first.
func (r *trial) connect(address string) client {
	c := client{trial: r}
	if r.until("the server", func() bool { c.conn, _ = net.Dial("tcp", address); return c.conn != nil }) {
		c.replies = bufio.NewReader(c.conn)
		r.Cleanup(func() { _ = c.conn.Close() })
	}
	return c
}

// send returns the first line of the reply, or "" once the server has been killed.
func (c client) send(request string) string {
	if c.replies == nil {
		return ""
	}
	_, _ = c.conn.Write([]byte(request))
	reply, err := c.replies.ReadString('\n')
	if err != nil && !c.killed() {
		c.Fatal(err)
	}
	return reply
}

// fill stores some MiB at 8 MiB a second at most.
func (c client) fill(size int, set func(key int) string) {
	began := time.Now()
	for key := 0; key < size*scene.MiB/valueSize && c.send(set(key)) != ""; key++ {
		time.Sleep(time.Until(began.Add(time.Duration(key) * time.Second / 64)))
	}
}

var value = strings.Repeat("x", valueSize-64)

func redisSet(key int) string {
	return fmt.Sprintf("*3\r\n$3\r\nSET\r\n$8\r\nk%07d\r\n$%d\r\n%s\r\n", key, len(value), value)
}

func memcachedSet(key int) string {
	return fmt.Sprintf("set k%d 0 0 %d\r\n%s\r\n", key, len(value), value)
}

func fillMemcached(r *trial) {
	r.start("", "memcached -u app -l 127.0.0.1 -m {-m}")
	r.connect(memcachedPort).fill(120, memcachedSet)
}

func TestRedis(t *testing.T) {
	setUp(t, "redis-server --version").try(t, incident{
		name: "redis", settings: settings{"limit": "80Mi", "maxmemory": "0"},
		load: func(r *trial) {
			r.start("", redisServer+"--maxmemory {maxmemory}")
			r.connect(redisPort).fill(120, redisSet)
		},
		cause: "cache_setting", changes: "maxmemory", never: "leak",
	}, incident{
		name: "redis save", settings: settings{"limit": "80Mi"}, load: saveUnderWrites,
		cause: "copy_on_write", changes: "limit", never: "leak|use less", shows: `(?s)set-property.*redis-rdb-bgsave`,
	})
}

func saveUnderWrites(r *trial) {
	const size = 48
	// The delay, in microseconds for each key, stands for a slow disk.
	server := r.start("", redisServer+"--rdb-key-save-delay 30000")
	c := r.connect(redisPort)
	c.fill(size, redisSet)
	c.send("BGSAVE\r\n")
	c.fill(size, func(key int) string {
		return fmt.Sprintf("*4\r\n$8\r\nSETRANGE\r\n$8\r\nk%07d\r\n$1\r\n0\r\n$%d\r\n%s\r\n", key, len(value), value)
	})
	r.until("the save", func() bool { return strings.Contains(server.Stdout(), "saving terminated with success") })
}

func TestMemcached(t *testing.T) {
	d := setUp(t, "memcached --version")
	d.try(t, incident{
		name: "memcached", settings: settings{"limit": "80Mi", "-m": "128"}, load: fillMemcached,
		cause: "cache_setting", changes: "-m", never: "leak",
	})
	t.Run("memcached that fits", func(t *testing.T) {
		r := newTrial(t, "memcached that fits", settings{"limit": "80Mi", "-m": "64"})
		r.start("", "memcached -u app -l 127.0.0.1 -m {-m}")
		// Slow growth gives the daemon time to warn.
		r.connect(memcachedPort).fill(72, func(key int) string { time.Sleep(50 * time.Millisecond); return memcachedSet(key) })
		if r.killed() {
			t.Error("it was killed")
		}
		d.expect(t, incident{name: "memcached that fits", cause: "heap", says: "should level off", never: "leak", shows: `own\s+cap`}, want{"kind": "warning", "workload.cgroup": r.Path})
	})
}
