//go:build unix

package a2aproxy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"a2aregistry/internal/client"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

// The tests in this package's outside view run the registry as a process of its
// own, to kill it or fill its disk. That process is the test binary.

const childVariable = "A2APROXY_TEST_CHILD"

// role is what a child process is to be.
type role struct {
	Registry server.Config
}

func TestMain(m *testing.M) {
	if text := os.Getenv(childVariable); text != "" {
		runChild(text)
		return
	}
	os.Exit(m.Run())
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// runChild serves, and obeys lines from its parent until that goes away.
func runChild(text string) {
	var r role
	orPanic(0, json.Unmarshal([]byte(text), &r))
	listener := orPanic(net.FileListener(os.NewFile(3, "listener")))
	go orPanic(server.Open(context.Background(), r.Registry, listener)).Run(context.Background()) //nolint:errcheck // it ends with the process
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var size uint64
		if n, _ := fmt.Sscanf(lines.Text(), "limit files to %d", &size); n == 1 {
			var limit syscall.Rlimit
			orPanic(0, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
			limit.Cur = min(size, limit.Max)
			orPanic(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		}
		fmt.Println()
	}
}

// child is a process on a listener that outlives it.
type child struct {
	t        testing.TB
	URL      string
	role     role
	listener *os.File
	process  *exec.Cmd
	orders   io.Writer
	answers  io.Reader
}

func startChild(t testing.TB, r role) *child {
	listener := orPanic(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	c := &child{t: t, URL: "http://" + listener.Addr().String(), role: r, listener: orPanic(listener.(*net.TCPListener).File())}
	c.start()
	t.Cleanup(func() {
		c.kill()
		c.listener.Close()
	})
	return c
}

func (c *child) start() {
	c.process = exec.Command(os.Args[0])
	c.process.Env = append(os.Environ(), childVariable+"="+string(orPanic(json.Marshal(c.role)))) //nolint:staticcheck // the settings that JSON cannot hold are nil
	c.process.ExtraFiles, c.process.Stderr = []*os.File{c.listener}, os.Stderr
	c.orders, c.answers = orPanic(c.process.StdinPipe()), orPanic(c.process.StdoutPipe())
	testkit.Must(c.t, c.process.Start())
	c.tell("")
}

func (c *child) kill() {
	_ = c.process.Process.Kill()
	_ = c.process.Wait()
}

// tell gives the process an order, and waits until it has obeyed.
func (c *child) tell(order string) {
	fmt.Fprintln(c.orders, order)
	_, err := c.answers.Read(make([]byte, 1))
	testkit.Must(c.t, err)
}

func (c *child) admin() *client.Client { return client.New(c.URL, testkit.AdminToken) }
