package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// maxLinks bounds the fetches that one schema can cause.
const maxLinks = 16

// Links lists the HTTP documents that a schema refers to and does not contain.
// Relative references start from location, the URL that served the schema.
func Links(raw []byte, location string) []string {
	doc, err := parse(raw, location)
	if err != nil {
		return nil
	}
	return doc.links()
}

// Bundle returns a schema that contains the documents which raw links to, and
// those that they link to, so that nothing need be fetched to use it. It asks
// fetch once for each. A document that cannot be had stays a link and gets a
// warning. A schema without links comes back as it is.
func Bundle(raw []byte, location string, fetch func(url string) ([]byte, error)) (json.RawMessage, []string) {
	doc, err := parse(raw, location)
	if err != nil {
		return raw, nil // Warnings reports it.
	}
	queue := doc.links()
	if len(queue) == 0 {
		return raw, nil
	}
	var warnings []string
	linked, size := map[string]any{}, len(raw)
	for i := 0; i < len(queue); i++ {
		if i == maxLinks {
			warnings = append(warnings, fmt.Sprintf("the schema links to more than the limit of %d documents", maxLinks))
			break
		}
		resource, links, err := fetchResource(queue[i], fetch)
		if err == nil && size+len(resource) > MaxBytes {
			err = fmt.Errorf("it takes the schema past the limit of %d KiB", MaxBytes>>10)
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the linked schema %s is left out: %v", clip(queue[i]), err))
			continue
		}
		linked[queue[i]], size = resource, size+len(resource)
		for _, link := range links {
			if _, contained := doc.targets[link]; !contained {
				queue = union(queue, link)
			}
		}
	}
	if len(linked) == 0 {
		return raw, warnings
	}
	// The wrapper makes a compound document, in which each resource keeps its
	// own dialect and base URL. Its keywords mean the same in every draft.
	linked[location] = doc.asResource(location)
	bundle, err := json.Marshal(map[string]any{"allOf": []any{map[string]any{"$ref": location}}, "definitions": linked})
	if err == nil {
		_, err = parse(bundle, location) // Together they may pass a limit.
	}
	if err != nil {
		return raw, append(warnings, "the linked schemas are left out: "+err.Error())
	}
	return bundle, warnings
}

// Documents lists the other documents that a schema from [Bundle] depends on:
// those that were put into it, and those that it still links to.
func Documents(bundle []byte, location string) []string {
	var wrapper struct {
		AllOf []struct {
			Ref string `json:"$ref"`
		} `json:"allOf"`
		Definitions map[string]json.RawMessage `json:"definitions"`
	}
	documents := Links(bundle, location)
	if json.Unmarshal(bundle, &wrapper) != nil || len(wrapper.AllOf) != 1 || wrapper.Definitions[wrapper.AllOf[0].Ref] == nil {
		return documents // It is no wrapper.
	}
	delete(wrapper.Definitions, wrapper.AllOf[0].Ref)
	return append(documents, slices.Sorted(maps.Keys(wrapper.Definitions))...)
}

func fetchResource(link string, fetch func(url string) ([]byte, error)) (json.RawMessage, []string, error) {
	raw, err := fetch(link)
	if err != nil {
		return nil, nil, err
	}
	doc, err := parse(raw, link)
	if err != nil {
		return nil, nil, err
	}
	if _, ok := doc.root.(map[string]any); !ok {
		return nil, nil, errors.New("it is not a JSON object")
	}
	resource, err := json.Marshal(doc.asResource(link))
	return resource, doc.links(), err
}

func (d *document) links() []string {
	var links []string
	for _, ref := range d.refs {
		link := withoutFragment(ref.url)
		_, contained := d.targets[link]
		if !contained && !isMetaschema(ref.url) && (ref.url.Scheme == "https" || ref.url.Scheme == "http") {
			links = append(links, link)
		}
	}
	slices.Sort(links)
	return slices.Compact(links)
}

// isMetaschema reports whether the validator has its own copy of the document.
func isMetaschema(u *url.URL) bool { return u.Host == "json-schema.org" }

// asResource names the document, which must be an object, by the URL under
// which others refer to it, whatever it calls itself.
func (d *document) asResource(location string) map[string]any {
	root := d.root.(map[string]any)
	for _, ref := range d.refs {
		target := ref.url.String()
		if resource, ok := d.targets[withoutFragment(ref.url)].(map[string]any); ok && address(resource) == address(root) {
			target = location + "#" + ref.url.EscapedFragment()
		}
		ref.node["$ref"] = target
	}
	for id, target := range d.targets {
		if resource, ok := target.(map[string]any); ok && !strings.Contains(id, "#") {
			resource["$id"] = id // It was relative to the old name.
		}
	}
	// Before draft 2019-09, $ref hides its siblings, $id among them.
	if ref, ok := root["$ref"]; ok {
		parts, _ := root["allOf"].([]any)
		root["allOf"] = append(parts, map[string]any{"$ref": ref})
		delete(root, "$ref")
	}
	root["$id"] = location
	if dialect, _ := root["$schema"].(string); strings.Contains(dialect, "draft-04") {
		root["id"] = location
	}
	return root
}
