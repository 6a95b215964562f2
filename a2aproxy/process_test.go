//go:build unix

package a2aproxy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/internal/client"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

// The tests in this package's outside view run the registry as a process of its
// own, to kill it, fill its disk, or measure it. That process is the test binary.

const childVariable = "A2APROXY_TEST_CHILD"

// role is what a child process is to be.
type role struct {
	Registry server.Config
	// PlainProxyTo makes it a bare reverse proxy, to compare with.
	PlainProxyTo string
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
	if r.PlainProxyTo != "" {
		proxy := httputil.NewSingleHostReverseProxy(orPanic(url.Parse(r.PlainProxyTo)))
		proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1024}
		go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the process
			// Without this, a quick reply can close the request's body under the transport.
			orPanic(0, http.NewResponseController(w).EnableFullDuplex())
			proxy.ServeHTTP(w, r)
		}))
	} else {
		go orPanic(server.Open(context.Background(), r.Registry, listener)).Run(context.Background()) //nolint:errcheck // likewise
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var size uint64
		var path string
		if n, _ := fmt.Sscanf(lines.Text(), "limit files to %d", &size); n == 1 {
			var limit syscall.Rlimit
			orPanic(0, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
			limit.Cur = min(size, limit.Max)
			orPanic(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		} else if n, _ := fmt.Sscanf(lines.Text(), "profile to %s", &path); n == 1 {
			orPanic(0, pprof.StartCPUProfile(orPanic(os.Create(path))))
		} else if lines.Text() == "stop profiling" {
			pprof.StopCPUProfile()
		}
		var usage syscall.Rusage
		orPanic(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		fmt.Println(usage.Utime.Nano()+usage.Stime.Nano(), peakMemory())
	}
}

// peakMemory is in KiB, and 0 except on Linux. Getrusage would count the parent's.
func peakMemory() (size int64) {
	status, _ := os.ReadFile("/proc/self/status")
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(line, &size)
	return size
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

// tell gives the process an order, and returns the CPU time and the most memory
// that it has used.
func (c *child) tell(order string) (cpu time.Duration, memory int64) {
	fmt.Fprintln(c.orders, order)
	_, err := fmt.Fscanln(c.answers, &cpu, &memory)
	testkit.Must(c.t, err)
	return cpu, memory
}

func (c *child) admin() *client.Client { return client.New(c.URL, testkit.AdminToken) }

// register publishes a signed card for an endpoint, and returns the agent's id.
func (c *child) register(endpoint string, streaming bool) string {
	publisher := testkit.NewPublisher(c.t, "Echo", "Repeat a message")
	publisher.Card.SupportedInterfaces = []*a2a.AgentInterface{a2a.NewAgentInterface(endpoint, a2a.TransportProtocolJSONRPC)}
	publisher.Card.Capabilities.Streaming = streaming
	publisher.Publish(c.t)
	return (&testkit.Registry{Admin: c.admin()}).Add(c.t, publisher.URL).ID
}
