package sample

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	conversionType = "application/vnd.example.conversion+json"
	quantityType   = "application/vnd.example.quantity+json"
)

var conversionText = regexp.MustCompile(`(-?\d+(?:\.\d+)?) ?([a-z]+) (?:to|in|into) ([a-z]+)`)

// units gives each unit's size in metres or kilograms.
var units = map[string]struct {
	measures string
	size     float64
}{
	"m": {"length", 1}, "km": {"length", 1000}, "miles": {"length", 1609.344}, "feet": {"length", 0.3048},
	"kg": {"weight", 1}, "g": {"weight", 0.001}, "pounds": {"weight", 0.45359237},
}

// unitsAgent answers at once with a bare message, over HTTP+JSON.
func unitsAgent() agent {
	return agent{work: convert, binding: a2a.TransportProtocolHTTPJSON, card: a2a.AgentCard{
		Name:              "Unit Converter",
		Description:       "Converts lengths and weights.",
		Provider:          &a2a.AgentProvider{Org: "Sample Labs"},
		DefaultInputModes: []string{textType, jsonType, conversionType}, DefaultOutputModes: []string{textType, quantityType},
		Capabilities: a2a.AgentCapabilities{Extensions: withSchemas(
			schema{conversionType, []byte(`{
				"type": "object", "required": ["value", "fromUnit", "toUnit"],
				"properties": {"value": {"type": "number"}, "fromUnit": {"type": "string"}, "toUnit": {"type": "string"}}}`)},
			schema{quantityType, []byte(`{
				"type": "object", "required": ["value", "unit"],
				"properties": {"value": {"type": "number"}, "unit": {"type": "string"}}}`)},
		)},
		Skills: []a2a.AgentSkill{{
			ID: "convert", Name: "Convert units",
			Description: "Converts a length or a weight between m, km, miles, feet, g, kg and pounds.",
			Tags:        []string{"units", "conversion"},
			Examples:    []string{"Convert 10 km to miles"},
		}},
	}}
}

func convert(t *turn) {
	var asked struct {
		Value            float64
		FromUnit, ToUnit string
	}
	if match := conversionText.FindStringSubmatch(strings.ToLower(t.text())); !t.data(&asked) && match != nil {
		asked.Value, _ = strconv.ParseFloat(match[1], 64) // too large a number is infinite
		asked.FromUnit, asked.ToUnit = match[2], match[3]
	}
	from, to := units[asked.FromUnit], units[asked.ToUnit]
	value := asked.Value * from.size / to.size
	if from.measures == "" || from.measures != to.measures || math.IsInf(value, 0) {
		t.reply(a2a.NewTextPart(`Ask as in "10 km to miles". I know m, km, miles and feet, and g, kg and pounds.`))
		return
	}
	t.reply(
		a2a.NewTextPart(fmt.Sprintf("%g %s is %.6g %s", asked.Value, asked.FromUnit, value, asked.ToUnit)),
		dataPart(quantityType, map[string]any{"value": value, "unit": asked.ToUnit}),
	)
}
