package catalog

import (
	"strconv"
	"testing"
	"time"

	"a2aregistry/store"
)

func (h *harness) entries(action string) []store.AuditEntry {
	return must(h.db.Read(h.t.Context()).AuditEntries(store.AuditFilter{Action: action, Limit: 1 << 20}))
}

func TestOnlyRefusalsExpireUnlessTheOperatorSaysOtherwise(t *testing.T) {
	for retention, blocks := range map[time.Duration]int{0: 2, 1000 * 24 * time.Hour: 1} {
		h := start(t, Config{AuditRetention: retention})
		aged := func(action string, days int) store.AuditEntry {
			return store.AuditEntry{At: store.At(h.now().AddDate(0, 0, -days)), Action: action}
		}
		entries := []store.AuditEntry{aged(actionRefuse, 399), aged("agent.block", 401), aged("agent.block", 3650)}
		for range expiryBatch + 1 {
			entries = append(entries, aged(actionRefuse, 401))
		}
		h.record(entries...)
		h.check(h.expireAudit(t.Context()))

		same(t, "refusals kept", len(h.entries(actionRefuse)), 1)
		same(t, "blocks kept", len(h.entries("agent.block")), blocks)
		var reported int
		for _, entry := range h.entries(actionExpire) {
			reported += must(strconv.Atoi(entry.Detail["count"]))
		}
		same(t, "deletions on record", reported, expiryBatch+1+2-blocks)
	}
}

func TestACallerRefusedWithoutEndIsCountedInFewEntries(t *testing.T) {
	h := start(t, Config{})
	const ticks, each = 200, 20
	for tick := range ticks {
		for i := range each {
			h.Refuse(caller("loop"), strconv.Itoa(tick*each+i), "SendMessage")
		}
		h.check(h.paceRefusals(t.Context()))
	}
	h.Refuse(caller("ann"), "acme.com", "SendMessage")
	h.check(h.paceRefusals(t.Context()))
	written := h.entries(actionRefuse)
	same(t, "the latest entry, which must not wait for the loop's", written[0].Actor, "ann")
	if len(written) > refusalBurst+1 {
		t.Errorf("the loop wrote %d entries", len(written)-1)
	}

	h.check(h.flushRefusals(t.Context()))
	var counted int
	for _, entry := range h.entries(actionRefuse) {
		counted += must(strconv.Atoi(entry.Detail["count"]))
	}
	same(t, "calls counted", counted, ticks*each+1)
}
