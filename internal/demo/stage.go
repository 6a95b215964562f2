package demo

import (
	"context"
	"fmt"
	"io"
	"strings"
)

// The terminal's codes for styles of text.
const (
	bold = "1"
	cyan = "36"
)

func (t *tour) say(format string, args ...any) { fmt.Fprintf(t.Out, format+"\n", args...) }

func (t *tour) heading(format string, args ...any) {
	t.say("\n%s", t.styled(bold, fmt.Sprintf(format, args...)))
}

func (t *tour) styled(style, text string) string {
	if !t.Color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// run shows a command and runs it, typing the answers when it asks.
func (t *tour) run(ctx context.Context, answers []string, args ...string) error {
	return t.runExpecting(ctx, 0, answers, args...)
}

// runExpecting is run for a command that must end with a certain exit code.
func (t *tour) runExpecting(ctx context.Context, want int, answers []string, args ...string) error {
	t.say("\n%s", t.styled(cyan, "$ "+commandLine("registry", args)))
	if code := t.Command(ctx, t.dir, &typist{tour: t, lines: answers}, args...); code != want {
		return fmt.Errorf("%s exited with %d, not %d", args[0], code, want)
	}
	return nil
}

// typist gives one line at each read, and shows it as a terminal would.
type typist struct {
	tour  *tour
	lines []string
}

func (p *typist) Read(buffer []byte) (int, error) {
	if len(p.lines) == 0 {
		return 0, io.EOF
	}
	line := p.lines[0]
	p.lines = p.lines[1:]
	p.tour.say("%s", p.tour.styled(cyan, line))
	return copy(buffer, line+"\n"), nil
}

// commandLine writes the tour's own arguments as they are typed in a shell.
func commandLine(program string, args []string) string {
	words := []string{program}
	for _, arg := range args {
		if strings.Contains(arg, " ") {
			arg = `"` + arg + `"`
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
