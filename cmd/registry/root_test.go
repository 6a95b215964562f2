package main

import (
	"strings"
	"testing"
)

// outcome is what one run of the program left behind.
type outcome struct {
	code           int
	stdout, stderr string
}

// runCLI runs a command line in this process, with env as its only variables.
func runCLI(t *testing.T, env map[string]string, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr, getenv: func(name string) string { return env[name] }}
	code := a.run(t.Context(), args)
	return outcome{code, stdout.String(), stderr.String()}
}

// want fails the test unless the run exited with code and printed all the words.
func (o outcome) want(t *testing.T, code int, words ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Fatalf("exit code %d, want %d\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	for _, word := range words {
		if !strings.Contains(o.stdout+o.stderr, word) {
			t.Fatalf("the output lacks %q\n%s%s", word, o.stdout, o.stderr)
		}
	}
	return o
}

func TestMistakesInTheCommandLineExitWithUsageAndPointToHelp(t *testing.T) {
	for line, words := range map[string]string{
		"tokn":                            "Did you mean this?",
		"token crate":                     `unknown command "crate"`,
		"token create":                    "missing NAME",
		"token create a b":                `unexpected argument "b"`,
		"token create a --expires soon":   "--expires takes",
		"whoami --token “a2ar_x”":         "copy it again",
		"doctor --task-retention 0":       "cannot be 0",
		"doctor --task-retention 30":      "such as 45s, 12h or 90d",
		"doctor --drain-delay -1s":        "cannot be negative",
		"version --verbose":               "unknown flag",
		"whoami --server ftp://localhost": "no server address",
	} {
		t.Run(line, func(t *testing.T) {
			runCLI(t, nil, "", strings.Fields(line)...).want(t, exitUsage, words, "--help")
		})
	}
}
