package binding

import (
	"net/http"
	"strings"

	"a2aregistry/internal/sse"
	"a2aregistry/wire"
)

// stream answers with server-sent events, or with err if that is set.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, f format, call *wire.Call, request wire.Request, err error) {
	out := sse.New(w, s.heartbeat)
	defer out.Stop()
	if err == nil {
		err = s.pump(r.Context(), call, request, func(events []wire.Event) error {
			out.Header(func(header http.Header) { f.version.SetExtensions(header, call.Activated) })
			return gone(out.Send(func(batch sse.Batch) {
				for i := range events {
					f.event(batch, events[i].ID, f.wrap(&events[i]))
				}
			}))
		})
	}
	if err == nil {
		return
	}
	failure := s.public(r.Context(), err)
	// 0.3 clients that ask for a stream can read nothing else with a 200.
	wantsEvent := f.version == wire.V03 && f.status(failure) == http.StatusOK && accepts(r, sse.MediaType)
	if opened := out.Stop(); !opened && !wantsEvent {
		f.writeError(w, failure)
		return
	}
	_ = out.Send(func(batch sse.Batch) { f.event(batch, "", f.wrapError(failure)) }) // there is no one else to tell
}

// accepts reads every Accept header: the Python SDK sends "*/*" in one, and what it wants in another.
func accepts(r *http.Request, mediaType string) bool {
	return strings.Contains(strings.Join(r.Header.Values("Accept"), ","), mediaType)
}

func (f format) event(batch sse.Batch, id string, value wire.Value) {
	f.version.Borrow(value, func(pieces [][]byte) { batch.Event("", id, pieces...) })
}
