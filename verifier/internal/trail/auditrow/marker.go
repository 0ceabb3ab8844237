package auditrow

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A call id is idTag and 22 hex digits, of which the first six are the run's.
// Its trace id is traceTag and the same digits, and so ends in the random ones
// that samplers look at.
const (
	idTag    = "mv"
	traceTag = "6d76000000"
)

// NewPrefix returns the start of all call ids of one run.
func NewPrefix() string { return idTag + randomHex(3) }

// NewID returns a call id. All have one length, so none lies inside another.
func NewID(prefix string) string { return prefix + randomHex(8) }

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	_, _ = rand.Read(b) // never fails
	return hex.EncodeToString(b)
}

// Traceparent returns a sampled W3C trace context whose trace id carries the call id.
func Traceparent(id string) string {
	return "00-" + traceTag + id[len(idTag):] + "-" + id[len(id)-16:] + "-01"
}

// CallIDs returns the run's call ids that a marker contains, as they are or as
// trace ids. Stores also write those in upper case, or as UUIDs.
func CallIDs(run *history.Run, marker string) []string {
	if len(run.CallPrefix) < len(idTag) || len(marker) < run.CallIDLength {
		return nil
	}
	if ids := find(marker, run.CallPrefix, run.CallIDLength); ids != nil {
		return ids
	}
	digits := strings.ToLower(strings.ReplaceAll(marker, "-", ""))
	ids := find(digits, traceTag+run.CallPrefix[len(idTag):], len(traceTag)+run.CallIDLength-len(idTag))
	for i, trace := range ids {
		ids[i] = idTag + trace[len(traceTag):]
	}
	return ids
}

func find(text, prefix string, length int) (found []string) {
	for {
		at := strings.Index(text, prefix)
		if at < 0 || len(text)-at < length {
			return found
		}
		if word := text[at : at+length]; !slices.Contains(found, word) {
			found = append(found, word)
		}
		text = text[at+len(prefix):]
	}
}
