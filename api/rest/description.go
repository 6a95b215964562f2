package rest

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
)

// Description serves the OpenAPI description. It is rendered at the first
// request, when every route has been registered.
func (a *API) Description() http.Handler {
	render := sync.OnceValues(a.describe)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		document, err := render()
		if err != nil {
			a.translate(r.Context(), route{}, err).Write(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(document) // it fails only when the client has gone
	})
}

type jsonObject = map[string]any

// member returns the object at a path, or nil.
func member(value any, names ...string) jsonObject {
	object, _ := value.(jsonObject)
	if len(names) == 0 {
		return object
	}
	return member(object[names[0]], names[1:]...)
}

// describe adds to huma's description what huma does and leaves unsaid.
func (a *API) describe() ([]byte, error) {
	generated, err := a.OpenAPI().MarshalJSON()
	if err != nil {
		return nil, err
	}
	var document jsonObject
	if err := json.Unmarshal(generated, &document); err != nil {
		return nil, err
	}
	unvisited := jsonObject{}
	maps.Copy(unvisited, member(document, "components", "schemas"))
	for _, item := range member(document, "paths") {
		for _, operation := range member(item) {
			allowNulls(member(operation, "requestBody", "content", "application/json", "schema"), unvisited)
			parameters, _ := member(operation)["parameters"].([]any)
			for _, parameter := range parameters {
				// An empty value counts as a missing one.
				if schema := member(parameter, "schema"); member(parameter)["required"] == true && schema["type"] == "string" && schema["minLength"] == nil {
					schema["minLength"] = 1
				}
			}
		}
	}
	return json.Marshal(document)
}

// allowNulls says that a request may give null for any field that it may leave out.
func allowNulls(schema, unvisited jsonObject) {
	if schema == nil {
		return
	}
	if ref, ok := schema["$ref"].(string); ok {
		named := member(unvisited, path.Base(ref))
		delete(unvisited, path.Base(ref))
		allowNulls(named, unvisited)
	}
	allowNulls(member(schema, "items"), unvisited)
	required, _ := schema["required"].([]any)
	for name, value := range member(schema, "properties") {
		property := member(value)
		if allowNulls(property, unvisited); slices.Contains(required, any(name)) {
			continue
		}
		if ref, ok := property["$ref"]; ok {
			delete(property, "$ref")
			property["anyOf"] = []jsonObject{{"$ref": ref}, {"type": "null"}}
		}
		if kind, ok := property["type"].(string); ok {
			property["type"] = []string{kind, "null"}
		}
		if values, ok := property["enum"].([]any); ok {
			property["enum"] = append(values, nil)
		}
	}
}
