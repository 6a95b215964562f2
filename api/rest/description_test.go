package rest_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"a2aregistry/internal/problem"
	"a2aregistry/internal/testkit"
)

func TestRequestsAreTakenAndRefusedAsDescribed(t *testing.T) {
	admin := testkit.Start(t).Admin
	var description json.RawMessage
	testkit.Must(t, admin.Get(t.Context(), "/openapi.json", &description))
	if limit := gjson.GetBytes(description, "components.schemas.SearchRequest.properties.limit.type").Raw; limit != `["integer","null"]` {
		t.Errorf("an optional field is described as %s", limit)
	}
	for _, test := range []struct {
		path, body string
		refused    bool
	}{
		{"/v1/search", `{"limit":5.0,"offset":null,"filter":null}`, false},
		{"/v1/delegate", `{"text":"a","dryRun":true,"historyLength":1e1}`, false},
		{"/v1/delegate", `{"text":"a","dryRun":true,"historyLength":1.5}`, true},
		{"/v1/search?q=&tag=a&tag=b", "", false},
		{"/v1/search?q=a&q=b", "", true},
		{"/v1/tokens?all", "", true},
		{"/v1/audit?until=", "", true},
	} {
		err := admin.Get(t.Context(), test.path, nil)
		if test.body != "" {
			err = admin.Post(t.Context(), test.path, []byte(test.body), nil)
		}
		refusal, _ := errors.AsType[*problem.Problem](err)
		if test.refused != (err != nil) || refusal != nil && refusal.Status != http.StatusUnprocessableEntity {
			t.Errorf("%s %s gave %v", test.path, test.body, err)
		}
	}
}
