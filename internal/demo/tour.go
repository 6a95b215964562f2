package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/demo/sample"
)

// tour is the story that the demo tells. Each step checks what it claims.
type tour struct {
	Config
	dir   string
	sites *sample.Sites
	admin *client.Client

	// agents holds the id of each sample agent, by its site.
	agents map[string]string
}

func (t *tour) give(ctx context.Context) error {
	t.say("A registry is running at %s, beside a few sample agents.", t.admin.Server)
	for i, step := range []struct {
		title string
		show  func(context.Context) error
	}{
		{"Register publishers. A card that its domain signed goes live; an unsigned one waits for an admin.", t.register},
		{"A forged card is refused. This one has the lunch agent's signature, and another endpoint.", t.refuseForgery},
		{"Search by skill, in English or Korean.", t.search},
		{"Delegate: the registry picks the agent and tracks the task through its pauses.", t.orderLunch},
		{"Follow up in the same context.", t.followUp},
		{"Chain agents: one task's artifact is the next one's input.", t.chain},
	} {
		t.heading("%d. %s", i+1, step.title)
		if err := step.show(ctx); err != nil {
			return fmt.Errorf("step %d of the demo: %w", i+1, errors.Join(ctx.Err(), err))
		}
	}
	return nil
}

func (t *tour) register(ctx context.Context) error {
	signed := []string{t.sites.Lunch, t.sites.Research, t.sites.Writer, t.sites.Units}
	if err := t.run(ctx, nil, slices.Concat([]string{"add"}, signed, []string{t.sites.Dice})...); err != nil {
		return err
	}
	for _, site := range signed {
		if err := t.expect(ctx, site, "verified", "active"); err != nil {
			return err
		}
	}
	if err := t.expect(ctx, t.sites.Dice, "unsigned", "pending"); err != nil {
		return err
	}
	return t.run(ctx, nil, "agents", "list")
}

func (t *tour) refuseForgery(ctx context.Context) error {
	if err := t.run(ctx, nil, "add", t.sites.Forged); err != nil {
		return err
	}
	if err := t.expect(ctx, t.sites.Forged, "invalid", "blocked"); err != nil {
		return err
	}
	t.say("\nNo admin can approve it, no search finds it, and no call reaches it:")
	const notFound = 4
	return t.runExpecting(ctx, notFound, nil, "send", "--agent", t.agents[t.sites.Forged], "Order lunch")
}

func (t *tour) search(ctx context.Context) error {
	return errors.Join(t.run(ctx, nil, "search", "food for a team"), t.run(ctx, nil, "search", "점심 주문"))
}

func (t *tour) orderLunch(ctx context.Context) error {
	return t.run(ctx, []string{"One of us is allergic to peanuts", "yes"}, "send", "Order lunch for 6 people")
}

func (t *tour) followUp(ctx context.Context) error {
	_, contextID, err := t.lastTask(ctx)
	if err != nil {
		return err
	}
	return t.run(ctx, nil, "send", "--context", contextID, "2명 추가해 주세요")
}

func (t *tour) chain(ctx context.Context) error {
	if err := t.run(ctx, nil, "send", "Research signed agent cards"); err != nil {
		return err
	}
	taskID, _, err := t.lastTask(ctx)
	if err != nil {
		return err
	}
	return t.run(ctx, nil, "send", "--input", taskID, "Write a briefing from these findings")
}

// expect notes the id of a site's agent, and checks how the registry judged it.
func (t *tour) expect(ctx context.Context, site, verdict, state string) error {
	var domain rest.DomainDetail // registering again only reads what is there
	if err := t.admin.Post(ctx, "/v1/domains?wait=true", map[string]string{"domain": site}, &domain); err != nil {
		return err
	}
	if len(domain.Agents) != 1 || string(domain.Agents[0].Verdict) != verdict || string(domain.Agents[0].State) != state {
		return fmt.Errorf("%s should have one agent that is %s and %s", site, verdict, state)
	}
	if t.agents == nil {
		t.agents = map[string]string{}
	}
	t.agents[site] = domain.Agents[0].ID
	return nil
}

func (t *tour) lastTask(ctx context.Context) (taskID, contextID string, err error) {
	var page rest.TaskPage
	if err := t.admin.Get(ctx, "/v1/tasks?limit=1", &page); err != nil {
		return "", "", err
	}
	if len(page.Tasks) == 0 {
		return "", "", errors.New("the registry lists no task")
	}
	return page.Tasks[0].ID, page.Tasks[0].ContextID, nil
}

// invite says what to try while the demo stays up.
func (t *tour) invite(signInLink string) {
	t.heading("Your turn. In a browser (the link signs you in, once):")
	t.say("  %s", signInLink)
	t.heading("Or in another terminal:")
	t.say("  export REGISTRY_SERVER=%s REGISTRY_TOKEN=%s", t.admin.Server, t.admin.Token)
	for _, args := range [][]string{
		{"send", "팀 점심 5명 주문해 주세요"},
		{"send", "Convert 10 km to miles"},
		{"search", "--input-field", "findings"},
		{"tasks"},
		{"review"},
		{"agents", "show", t.agents[t.sites.Lunch]},
	} {
		t.say("  %s", commandLine(t.Program, args))
	}
	t.say(`  curl -H "Authorization: Bearer $REGISTRY_TOKEN" $REGISTRY_SERVER/v1/delegate -d '{"text": "Research the A2A protocol"}'`)
	t.say("\nAny A2A client can call %[1]s/a2a with that token, and %[1]s/openapi.json describes the API.", t.admin.Server)
	t.say("Ctrl-C stops the demo and deletes its data.")
}
