package audit

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/job"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
	"github.com/spoor-audit/spoor/verify"
)

// printSafe prints one line in which a store's text stays text.
func printSafe(w io.Writer, format string, args ...any) {
	term.Sayf(w, "%s", safetext.Line(fmt.Sprintf(format, args...)))
}

func printFindingsAndNotes(w io.Writer, findings []verify.Finding, notes []string) {
	for _, line := range verdict.List(findings, notes) {
		printSafe(w, "%s", line)
	}
}

func writeExport(w io.Writer, e *job.Run) {
	result := e.Journal
	printSafe(w, "origin: %s", e.Options.Trust.Origin)
	switch {
	case !result.Valid():
		printSafe(w, "chain: broken")
		printSafe(w, "first broken sequence: %d", result.FirstBroken())
		printFindingsAndNotes(w, result.Findings, result.Notes)
		for i, store := range e.Stores {
			if store.Alarm != "" {
				printSafe(w, "store %s: has an alarm for the auditor, %s", e.Options.Stores[i], store.Alarm)
			}
		}
		return
	case e.Options.Full && e.StoreErrors() == nil:
		printSafe(w, "verified: sequences 1 to %d, and every stored checkpoint", result.Last)
	case result.Covered == 0:
		printSafe(w, "verified: sequences %d to %d, with no stored checkpoint to compare", result.First, result.Last)
	case e.Start == 0:
		printSafe(w, "verified: sequences 1 to %d, and the newest stored checkpoint", result.Last)
	default:
		printSafe(w, "verified: sequences %d to %d, starting from the segment of the stored checkpoint of size %d (--full checks everything)", result.First, result.Last, e.Start)
	}
	printSafe(w, "checkpoint: size %d, root %s", e.Checkpoint.Size, e.Checkpoint.Root)
	for _, answer := range e.Witnesses {
		if answer.Err != nil {
			printSafe(w, "%v", answer.Err)
		} else {
			printSafe(w, "witness %s: cosigned", answer.Witness.Name)
		}
	}
	for i, store := range e.Stores {
		printSafe(w, "store %s: %s", e.Options.Stores[i], describeShipment(store))
		if store.Started {
			printSafe(w, "store %s: started a new history of this log; if there should have been one, as on a disk that is not mounted, a rollback would not show", e.Options.Stores[i])
		}
	}
	printFindingsAndNotes(w, nil, result.Notes)
}

func describeShipment(store export.StoreReport) string {
	var parts []string
	if store.Added {
		parts = append(parts, "added the checkpoint")
	} else if store.Name != "" {
		parts = append(parts, "has this checkpoint already")
	}
	if store.Cosignatures == 1 {
		parts = append(parts, "added 1 cosignature")
	} else if store.Cosignatures > 1 {
		parts = append(parts, fmt.Sprintf("added %d cosignatures", store.Cosignatures))
	}
	if store.Timestamps == 1 {
		parts = append(parts, "added 1 timestamp")
	} else if store.Timestamps > 1 {
		parts = append(parts, fmt.Sprintf("added %d timestamps", store.Timestamps))
	}
	if store.Unstamped != nil {
		parts = append(parts, "got no timestamp")
	}
	if store.MirroredBytes > 0 {
		parts = append(parts, fmt.Sprintf("mirrored %d bytes", store.MirroredBytes))
	}
	if store.Err != nil {
		parts = append(parts, "failed")
	} else if len(parts) == 0 {
		return "nothing was shipped"
	}
	return strings.Join(parts, ", ")
}

type exportJSON struct {
	Valid     bool             `json:"valid"`
	Origin    string           `json:"origin"`
	Size      uint64           `json:"size,omitempty"`
	Root      string           `json:"root,omitempty"`
	Verified  verify.Range     `json:"verified"`
	Full      bool             `json:"full"`
	Findings  []verify.Finding `json:"findings"`
	Stores    []shipmentJSON   `json:"stores"`
	Witnesses []witnessJSON    `json:"witnesses"`
	Shortfall string           `json:"shortfall,omitempty"`
	Notes     []string         `json:"notes"`
	Error     string           `json:"error,omitempty"`
}

type shipmentJSON struct {
	Store         string `json:"store"`
	PreviousSize  uint64 `json:"previous_size"`
	Checkpoint    string `json:"checkpoint,omitempty"`
	Added         bool   `json:"added"`
	Started       bool   `json:"started_history"`
	Alarm         string `json:"alarm,omitempty"`
	Cosignatures  int    `json:"cosignatures"`
	Timestamps    int    `json:"timestamps"`
	MirroredBytes int64  `json:"mirrored_bytes"`
	Error         string `json:"error,omitempty"`
}

type witnessJSON struct {
	Name     string `json:"name"`
	Cosigned bool   `json:"cosigned"`
	Error    string `json:"error,omitempty"`
}

// exportAsJSON takes the error that kept the run from checking or from signing, if
// any. As in verify's, "valid" is false wherever the exit code is 1 or 3.
func exportAsJSON(e *job.Run, code int, err error) exportJSON {
	if e.Report == nil {
		return exportJSON{Findings: []verify.Finding{}, Stores: []shipmentJSON{}, Witnesses: []witnessJSON{}, Notes: []string{}, Error: explainOrEmpty(err)}
	}
	result := e.Journal
	out := exportJSON{
		Valid: code == exit.OK || code == exit.Short, Origin: e.Options.Trust.Origin, Verified: verify.Range{From: result.First, Through: result.Last},
		Full: e.Options.Full, Findings: listOrEmpty(result.Findings), Witnesses: []witnessJSON{},
		Shortfall: explainOrEmpty(errors.Join(e.Shortfall, e.Unstamped())), Notes: listOrEmpty(result.Notes),
		Error: explainOrEmpty(errors.Join(append(e.StoreErrors(), err)...)),
	}
	if result.Valid() {
		out.Size, out.Root = e.Checkpoint.Size, e.Checkpoint.Root.String()
	}
	for i, s := range e.Stores {
		out.Stores = append(out.Stores, shipmentJSON{
			e.Options.Stores[i].String(), s.Previous, s.Name, s.Added, s.Started, s.Alarm, s.Cosignatures, s.Timestamps, s.MirroredBytes, explainOrEmpty(s.Err),
		})
	}
	for _, answer := range e.Witnesses {
		out.Witnesses = append(out.Witnesses, witnessJSON{answer.Witness.Name, answer.Err == nil, explainOrEmpty(answer.Err)})
	}
	return out
}

// listOrEmpty makes JSON say [] and not null.
func listOrEmpty[T any](list []T) []T { return append([]T{}, list...) }

func explainOrEmpty(err error) string {
	if err == nil {
		return ""
	}
	return hint.Explain(err)
}
