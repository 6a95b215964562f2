package outbound

import (
	"net/url"
	"testing"
)

func TestEverySpellingOfAnOriginIsOne(t *testing.T) {
	for address, want := range map[string]string{
		"https://Acme.com.:443/a":       "https://acme.com",
		"https://BÜCHER.example":        "https://xn--bcher-kva.example",
		"https://xn--acme-.com":         "https://xn--acme-.com",
		"http://my_agent.corp:443":      "http://my_agent.corp:443",
		"https://r3---cdn.example:":     "https://r3---cdn.example",
		"http://[::FFFF:127.0.0.1]:80":  "http://127.0.0.1",
		"https://[2001:DB8:0::1]:8443/": "https://[2001:db8::1]:8443",
	} {
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if got := Origin(u); got != want {
			t.Errorf("%s has the origin %s, want %s", address, got, want)
		}
	}
}
