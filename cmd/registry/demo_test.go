package main

import (
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"strings"
	"testing"

	"a2aregistry/internal/testkit"
)

func TestTheDemoTellsTheWholeStoryAndLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	// The default port is now taken, by this test or by someone else.
	if taken, err := net.Listen("tcp", strings.TrimPrefix(defaultServer, "http://")); err == nil {
		defer taken.Close()
	}
	got := runCLI(t, map[string]string{"REGISTRY_TOKEN": "for another registry"}, "", "demo", "--exit").want(t, 0,
		"blocked  invalid", "[input-required] Lunch for 6", "Left out: peanut", "The order is placed", "비빔밥 8인분", "# Signed agent cards")
	if left, _ := os.ReadDir(dir); len(left) > 0 || got.stderr != "" {
		t.Errorf("it left %v, and warned:\n%s", left, got.stderr)
	}
}

func TestWhatTheDemoSuggestsWorksWhileItStaysUp(t *testing.T) {
	demo := startCLI(t, nil, nil, "demo", "--listen", "127.0.0.1:0")
	demo.await(t, "deletes its data.\n")
	_, invitation, _ := strings.Cut(demo.seen.String(), "Your turn")
	env := map[string]string{}
	for _, match := range regexp.MustCompile(`(REGISTRY_\w+)=(\S+)`).FindAllStringSubmatch(invitation, -1) {
		env[match[1]] = match[2]
	}
	tried := 0
	for line := range strings.Lines(invitation) {
		if command, ok := strings.CutPrefix(line, "  "+programName()); ok {
			args := regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(command, -1)
			for i := range args {
				args[i] = strings.Trim(args[i], `"`)
			}
			startCLI(t, env, strings.NewReader("새우\n네\n"), args...).wait().want(t, 0)
			tried++
		}
	}
	if tried == 0 {
		t.Fatalf("it suggests nothing:\n%s", invitation)
	}
	jar, _ := cookiejar.New(nil)
	page, err := (&http.Client{Jar: jar}).Get(regexp.MustCompile(`\S+/sign-in/link\S+`).FindString(invitation))
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	if page.StatusCode != http.StatusOK || page.Request.URL.Path != "/" {
		t.Errorf("the sign-in link led to %s, with %s", page.Request.URL, page.Status)
	}

	talk := func(answers string, args ...string) outcome {
		return startCLI(t, env, strings.NewReader(answers), append([]string{"send"}, args...)...).wait()
	}
	talk("참깨\n글쎄\n아니요\n", "팀 점심 3명 주문").want(t, exitFailed, "팟타이 3인분, 36000원", "제외한 재료: 참깨", "네 또는 아니요", "[canceled]")
	talk("none\nalso egg\nyes\n", "Order lunch for 2").want(t, 0, "2 × Pad thai", "2 × Samgyetang")
	talk("tasks\n", "Research a topic").want(t, 0, "these topics only", "The life of an A2A task")
	talk("Ship on Friday\n", "Write a briefing").want(t, 0, "- Ship on Friday")
	talk("", "Convert 5 kg to miles").want(t, 0, "Ask as in")
	talk("", "Roll a die").want(t, exitNotFound)
	runCLI(t, env, `{"value": 10, "fromUnit": "km", "toUnit": "miles"}`, "send", "--payload", "-").want(t, 0, "10 km is 6.21371 miles")

	demo.interrupt()
	demo.wait().want(t, 0)
	testkit.Eventually(t, "the registry to be gone", func() bool { return runCLI(t, env, "", "whoami").code == exitUnavailable })
}
