package binding

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"a2aregistry/wire"
)

const a2aJSON = "application/a2a+json"

// restRoutes maps a path, with * for each id, and a method to an operation.
var restRoutes = map[string]map[string]wire.Operation{
	"/message:send":   {http.MethodPost: wire.SendMessage},
	"/message:stream": {http.MethodPost: wire.SendStreamingMessage},
	"/tasks":          {http.MethodGet: wire.ListTasks},
	"/tasks/*":        {http.MethodGet: wire.GetTask},
	"/tasks/*:cancel": {http.MethodPost: wire.CancelTask},
	// The specification's text says POST, and its protobuf file says GET.
	"/tasks/*:subscribe":                 {http.MethodPost: wire.SubscribeToTask, http.MethodGet: wire.SubscribeToTask},
	"/tasks/*/pushNotificationConfigs":   {http.MethodPost: wire.CreatePushConfig, http.MethodGet: wire.ListPushConfigs},
	"/tasks/*/pushNotificationConfigs/*": {http.MethodGet: wire.GetPushConfig, http.MethodDelete: wire.DeletePushConfig},
	"/extendedAgentCard":                 {http.MethodGet: wire.GetExtendedCard},
}

// restPath is a path taken apart.
type restPath struct {
	pattern          string
	taskID, configID string
}

func parseRESTPath(escaped string) restPath {
	below, ok := strings.CutPrefix(escaped, "/tasks/")
	if !ok {
		return restPath{pattern: unescape(escaped)}
	}
	segments := strings.Split(below, "/")
	path := restPath{taskID: segments[0]}
	segments[0] = "*"
	for _, verb := range [...]string{":cancel", ":subscribe"} {
		if id, ok := strings.CutSuffix(path.taskID, verb); ok {
			path.taskID, segments[0] = id, "*"+verb
			break
		}
	}
	if len(segments) > 2 {
		path.configID, segments[2] = unescape(segments[2]), "*"
	}
	path.taskID, path.pattern = unescape(path.taskID), "/tasks/"+strings.Join(segments, "/")
	return path
}

// restFormat answers with A2A's own media type only to a client that used it.
// Clients written before 1.0.1 do not know it.
func restFormat(r *http.Request) format {
	f := format{version: wire.V1}
	if accepts(r, a2aJSON) || strings.Contains(r.Header.Get("Content-Type"), a2aJSON) {
		f.contentType = a2aJSON
	}
	return f
}

func (s *Server) serveREST(w http.ResponseWriter, r *http.Request, agent, escapedPath string) {
	f, path := restFormat(r), parseRESTPath(escapedPath)
	methods := restRoutes[path.pattern]
	op, ok := methods[r.Method]
	switch {
	case methods == nil:
		f.writeError(w, wire.Errorf(wire.NotFound, "A2A 1.0 has no such path; send a message with POST /message:send"))
	case !ok:
		f.writeError(w, methodNotAllowed(w, strings.Join(slices.Sorted(maps.Keys(methods)), ", ")))
	default:
		request := op.NewRequest()
		s.answer(w, r, f, agent, op, request, cmp.Or(requireV1(r), readREST(r, path, request)))
	}
}

// readREST fills a request from the body or the query, and then from the path.
func readREST(r *http.Request, path restPath, request wire.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	if r.Method != http.MethodPost || len(bytes.TrimSpace(body)) == 0 {
		body = queryAsJSON(r)
	}
	if err := wire.Unmarshal(body, request); err != nil {
		return err
	}
	switch request := request.(type) {
	case *wire.GetTaskRequest:
		request.ID = path.taskID
	case *wire.TaskRequest:
		request.ID = path.taskID
	case *wire.PushConfig:
		request.TaskID = path.taskID
	case *wire.ListPushConfigsRequest:
		request.TaskID = path.taskID
	case *wire.PushConfigRequest:
		request.TaskID, request.ID = path.taskID, path.configID
	}
	return nil
}

// queryAsJSON lets one reader serve bodies and queries: it takes a number or a
// boolean as a string too.
func queryAsJSON(r *http.Request) []byte {
	members := map[string]string{}
	for name, values := range r.URL.Query() {
		if values[0] != "" {
			members[name] = values[0]
		}
	}
	object, _ := json.Marshal(members) // strings always marshal
	return object
}
