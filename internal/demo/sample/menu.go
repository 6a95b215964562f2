package sample

import (
	"slices"
	"strings"
)

// phrase is the same words in both of the lunch agent's languages.
type phrase struct{ english, korean string }

func (p phrase) in(korean bool) string {
	if korean {
		return p.korean
	}
	return p.english
}

var allergens = []phrase{
	{"peanut", "땅콩"}, {"shrimp", "새우"}, {"shellfish", "갑각류"}, {"egg", "달걀"},
	{"milk", "우유"}, {"wheat", "밀가루"}, {"gluten", "글루텐"}, {"soy", "대두"}, {"sesame", "참깨"},
}

type dish struct {
	name     phrase
	won      int
	contains []string
}

// menu is in order of preference, and its last dish suits everyone.
var menu = []dish{
	{phrase{"Pad thai", "팟타이"}, 12000, []string{"peanut", "shrimp", "shellfish", "egg", "soy"}},
	{phrase{"Bibimbap", "비빔밥"}, 10000, []string{"egg", "soy", "sesame", "wheat", "gluten"}},
	{phrase{"Samgyetang", "삼계탕"}, 16000, nil},
}

func safeDish(allergies []string) dish {
	return menu[slices.IndexFunc(menu, func(d dish) bool {
		return !slices.ContainsFunc(d.contains, func(allergen string) bool { return slices.Contains(allergies, allergen) })
	})]
}

// allergensIn returns the English names of the allergens that text mentions.
func allergensIn(text string) []string {
	var found []string
	for _, allergen := range allergens {
		if strings.Contains(strings.ToLower(text), allergen.english) || strings.Contains(text, allergen.korean) {
			found = append(found, allergen.english)
		}
	}
	return found
}

func allergenNames(allergies []string, korean bool) []string {
	var names []string
	for _, allergen := range allergens {
		if slices.Contains(allergies, allergen.english) {
			names = append(names, allergen.in(korean))
		}
	}
	return names
}
