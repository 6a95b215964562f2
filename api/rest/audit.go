package rest

import (
	"context"
	"net/http"
	"time"

	"a2aregistry/auth"
	"a2aregistry/catalog"
)

// AuditPaging is the part of an input that pages through audit entries.
type AuditPaging struct {
	Cursor int64 `query:"cursor" minimum:"0"`
	Limit  int   `query:"limit" minimum:"1" maximum:"1000" default:"50"`
}

// AuditFilter is the part of an input that selects audit entries.
type AuditFilter struct {
	Actor   string    `query:"actor"`
	Action  string    `query:"action" maxLength:"100" doc:"An action such as agent.block, or a noun such as agent."`
	Subject string    `query:"subject" doc:"The id of what was acted on."`
	Since   time.Time `query:"since" doc:"Inclusive."`
	Until   time.Time `query:"until" doc:"Exclusive."`
}

func (f AuditFilter) query(cursor int64, limit int) catalog.AuditQuery {
	return catalog.AuditQuery{Actor: f.Actor, Action: f.Action, Subject: f.Subject, Since: f.Since, Until: f.Until, Cursor: cursor, Limit: limit}
}

// Audit registers the routes that read the audit log, and has it record the
// API's refusals of callers who are no admins.
func Audit(api *API, log *catalog.Catalog) {
	api.forbidden = log.RefuseBecause
	const tag, jsonLines, csv = "Audit", "application/x-ndjson", "text/csv"

	type listInput struct {
		AuditFilter
		AuditPaging
	}
	handle(api, route{
		ID: "listAudit", Method: http.MethodGet, Path: "/v1/audit", Tag: tag, Admin: true,
		Summary: "Read the audit log, newest first",
	}, func(ctx context.Context, _ auth.Caller, in *listInput) (catalog.AuditPage, error) {
		return log.Audit(ctx, in.query(in.Cursor, in.Limit))
	})

	type exportInput struct {
		AuditFilter
		Format string `query:"format" enum:"jsonl,csv" default:"jsonl"`
		After  int64  `query:"after" minimum:"0" doc:"Start after the entry with this id."`
	}
	handleRaw(api, route{
		ID: "exportAudit", Method: http.MethodGet, Path: "/v1/audit/export", Tag: tag, Admin: true,
		Summary: "Export the audit log, oldest first", Description: "No cell of the CSV is run as a formula by a spreadsheet.",
		Produces: map[string]any{jsonLines: "", csv: ""},
	}, func(ctx context.Context, _ auth.Caller, in *exportInput, w http.ResponseWriter) error {
		mediaType, export := jsonLines, log.ExportJSONLines
		if in.Format == "csv" {
			mediaType, export = csv+"; charset=utf-8", log.ExportCSV
		}
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Content-Disposition", `attachment; filename="audit.`+in.Format+`"`)
		return export(ctx, in.query(in.After, 0), w)
	})
}
