package sample

import (
	"fmt"
	"math/rand/v2"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func diceAgent() agent {
	roll := func(t *turn) { t.reply(a2a.NewTextPart(fmt.Sprintf("You rolled a %d.", 1+rand.IntN(6)))) }
	return agent{work: roll, card: a2a.AgentCard{
		Name:              "Dice",
		Description:       "Rolls a die. Its publisher has not signed this card.",
		Provider:          &a2a.AgentProvider{Org: "Sample Games"},
		DefaultInputModes: []string{textType}, DefaultOutputModes: []string{textType},
		Skills: []a2a.AgentSkill{{
			ID: "roll", Name: "Roll a die", Description: "Picks a random number from 1 to 6.",
			Tags: []string{"dice", "random"}, Examples: []string{"Roll a die"},
		}},
	}}
}
